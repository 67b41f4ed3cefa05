"""Training examples for the blend: component arrays and verifying values."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from engine.blending.components import ComponentArrays
from engine.blending.selection import filter_near_fix
from engine.blending.weights import LEADS_H
from engine.core.forecast import Forecast
from engine.core.geodesy import EARTH_RADIUS_KM, to_cartesian_km
from engine.core.storm import Storm
from engine.evaluation.errors import get_verifying_values

# The corrected components of each blend, and the verifying storm.
type BlendCases = Sequence[tuple[Sequence[Forecast], Storm]]


class BlendExamples(NamedTuple):
    """Blends with the same number of components, and their outcomes (NaN where none verifies)."""

    components: ComponentArrays
    models: np.ndarray  # (blend, model)
    storm: np.ndarray  # (blend,)
    position_km: np.ndarray  # (blend, lead, 3)
    wind_ms: np.ndarray  # (blend, lead)

    def compute_error_km(self, position_km: np.ndarray) -> np.ndarray:
        """Return the distance from the truth to `position_km` (..., blend, lead, 3).

        Each position is first projected onto the sphere.
        """
        on_sphere = (
            EARTH_RADIUS_KM * position_km / np.linalg.norm(position_km, axis=-1, keepdims=True)
        )
        return np.linalg.norm(on_sphere - self.position_km, axis=-1)

    def select_storms(self, storms: Sequence[str]) -> BlendExamples:
        """Return the examples whose storm id is in `storms`."""
        rows = np.isin(self.storm, storms)
        return BlendExamples(
            ComponentArrays(*(array[rows] for array in self.components)),
            *(array[rows] for array in self[1:]),
        )


def build_blend_examples(blends: BlendCases) -> list[BlendExamples]:
    """Return the verifying `blends` of two or more components, grouped by component count."""
    by_count = defaultdict(list)
    for components, storm in blends:
        components = filter_near_fix(components)
        lat, lon, wind_ms = get_verifying_values(storm, components[0].cycle, LEADS_H)
        if len(components) > 1 and np.isfinite(lat[1:]).any():
            names = [component.origin.model for component in components]
            by_count[len(components)].append(
                (
                    ComponentArrays.from_forecasts(components),
                    names,
                    storm.id,
                    to_cartesian_km(lat, lon),
                    wind_ms,
                )
            )
    examples = []
    for rows in by_count.values():
        components, *other_fields = zip(*rows)
        examples.append(
            BlendExamples(
                ComponentArrays(*map(np.concatenate, zip(*components))),
                *map(np.array, other_fields),
            )
        )
    return examples
