"""Training presets for the image networks: the shipped configuration and the paper's."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from engine.core.fields import VARIABLES
from engine.exceptions import EyewallError
from engine.models.centre import CENTRE_ADDITIONS, CentreConfig
from engine.models.intensity import INTENSITY_ADDITIONS, IntensityConfig
from engine.training.loop import Schedule

FULL_TUNING_LEARNING_RATE = 3e-4  # without "centroid", real samples tune every parameter


@dataclass(frozen=True)
class TrainingPlan:
    """Pre-training on simulated samples, then fine-tuning on real ones.

    `replay_fraction` of each fine-tuning batch is still simulated.
    """

    pretraining: Schedule | None
    tuning: Schedule
    replay_fraction: float = 0.0


@dataclass(frozen=True)
class Preset:
    """The configuration and training plan of both networks."""

    name: str
    centre: CentreConfig
    intensity: IntensityConfig
    centre_plan: TrainingPlan
    intensity_plan: TrainingPlan
    simulated_count: int = 0
    # If set, real samples tune only the refiner's core offset and width, and its transformer has
    # this fixed weight.
    transformer_weight: float | None = None
    by_season: bool = False  # use the paper's split by season, not folds

    @property
    def variables(self) -> tuple[str, ...]:
        """The variables that the samples contain."""
        return self.centre.variables

    def with_additions(self, names: Collection[str]) -> Preset:
        """Return a copy with only the additions in `names`.

        Raises:
            EyewallError: If a name is unknown, or "core-offset" is named without "centroid".
        """
        if unknown := set(names) - {*CENTRE_ADDITIONS, *INTENSITY_ADDITIONS}:
            valid_names = ", ".join((*CENTRE_ADDITIONS, *INTENSITY_ADDITIONS))
            raise EyewallError(f"There is no addition '{min(unknown)}'; choose from {valid_names}.")
        if "core-offset" in names and "centroid" not in names:
            raise EyewallError("The addition 'core-offset' requires the addition 'centroid'.")
        preset = replace(
            self,
            centre=replace(
                self.centre,
                additions=tuple(addition for addition in CENTRE_ADDITIONS if addition in names),
            ),
            intensity=replace(
                self.intensity,
                additions=tuple(addition for addition in INTENSITY_ADDITIONS if addition in names),
            ),
        )
        if "centroid" in names or self.transformer_weight is None:
            return preset
        full_tuning_plan = replace(
            self.centre_plan,
            tuning=replace(self.centre_plan.tuning, learning_rate=FULL_TUNING_LEARNING_RATE),
            replay_fraction=0.5,
        )
        return replace(preset, centre_plan=full_tuning_plan, transformer_weight=None)

    def with_steps(self, steps: int) -> Preset:
        """Return a copy in which every phase has `steps` steps, for a trial run."""

        def override_steps(plan: TrainingPlan) -> TrainingPlan:
            pretraining = plan.pretraining and replace(plan.pretraining, steps=steps)
            return replace(plan, pretraining=pretraining, tuning=replace(plan.tuning, steps=steps))

        return replace(
            self,
            centre_plan=override_steps(self.centre_plan),
            intensity_plan=override_steps(self.intensity_plan),
            simulated_count=min(self.simulated_count, 8 * steps),
        )


SHIPPED_PRESET = Preset(
    "shipped",
    CentreConfig(),
    IntensityConfig(),
    TrainingPlan(Schedule(3000, 2e-3, 48), Schedule(150, 3e-2, 48)),
    TrainingPlan(Schedule(2500, 2e-3, 48), Schedule(300, 6e-4, 48), replay_fraction=0.5),
    simulated_count=24_000,
    transformer_weight=0.3,
)
PAPER_PRESET = Preset(
    "paper",
    CentreConfig(VARIABLES, width=192, depth=6, heads=6),
    IntensityConfig(VARIABLES, width=96, depth=4),
    TrainingPlan(None, Schedule(40_000, 5e-4, 128, weight_decay=0.05)),
    TrainingPlan(None, Schedule(40_000, 5e-4, 128, weight_decay=0.05)),
    by_season=True,
).with_additions(())
PAPER_SEASONS = range(2000, 2025)
PAPER_FIRST_TEST_SEASON = {"WP": 2024, "EP": 2024, "NA": 2024, "SI": 2024, "NI": 2023, "SP": 2023}


def get_preset(name: str) -> Preset:
    """Return the preset called `name`. Raise `EyewallError` if there is none."""
    for preset in (SHIPPED_PRESET, PAPER_PRESET):
        if preset.name == name:
            return preset
    raise EyewallError(f"There is no preset '{name}'; choose shipped or paper.")


def is_in_paper_dataset(basin: str, season: int) -> bool:
    """Return whether the paper's dataset includes `basin` in `season`."""
    return basin in PAPER_FIRST_TEST_SEASON and season in PAPER_SEASONS


def get_paper_test_mask(basin: np.ndarray, season: np.ndarray) -> np.ndarray:
    """Return a mask of the rows in the paper's test set (its section 4.1)."""
    return season >= np.array([PAPER_FIRST_TEST_SEASON.get(name, 0) for name in basin])
