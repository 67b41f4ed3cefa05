"""Cross-validation of the image networks against simple baselines."""

import copy
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from engine.core.units import KNOT_MS
from engine.models.centre import PRIOR_RADIUS_KM, CentreRefiner, compute_pressure_centroid
from engine.models.inputs import compute_cell_distances_km, compute_deficit_hpa
from engine.models.intensity import IntensityNetwork
from engine.models.patches import PATCH_CELLS, Frames
from engine.training.batches import crop_samples
from engine.training.networks import (
    NetworkTraining,
    compute_centre_errors_km,
    predict_centre_cells,
    predict_intensity,
)
from engine.training.presets import get_paper_test_mask
from engine.training.samples import assign_storm_folds, select_rows
from engine.training.scorecard import Score, compute_scores

BASELINE_CENTROID_SCALE_HPA = 2.0
INTENSITY_BINS_MS = {"under 33 m/s": (0, 33), "33-50 m/s": (33, 50), "over 50 m/s": (50, np.inf)}


class CrossValidationResult(NamedTuple):
    """The held-out errors, and the networks that produced them."""

    errors: pd.DataFrame  # a row for each held-out sample
    # By storm id: the networks that were trained without that storm.
    models: dict[str, tuple[CentreRefiner, IntensityNetwork]]


def cross_validate_networks(
    training: NetworkTraining, real_samples: Frames, folds: int, ablate: bool = False
) -> CrossValidationResult:
    """Cross-validate by storm or, with the paper's preset, test on its last seasons."""
    if training.preset.by_season:
        test_masks = [get_paper_test_mask(real_samples["basin"], real_samples["season"])]
    else:
        test_masks = (
            [assign_storm_folds(real_samples["storm"], folds) == fold for fold in range(folds)]
            if folds
            else []
        )
    tables = []
    paper_variants = {
        "plain_km": training.make_paper_variant(False),
        "residual_km": training.make_paper_variant(True),
    }
    models: dict[str, tuple[CentreRefiner, IntensityNetwork]] = {}
    for fold, rows in enumerate(test_masks, 1):
        if rows.any() and not rows.all():
            train = select_rows(real_samples, ~rows)
            test = select_rows(real_samples, rows)
            networks = training.tune_networks(train, f"fold{fold}")
            tables.append(_compute_errors(*networks, train, test))
            if ablate:
                tables[-1] = tables[-1].assign(**_compute_ablation_errors(networks[0], test))
                for name, variant in paper_variants.items():
                    cells = predict_centre_cells(
                        variant.tune_centre_refiner(train, f"fold{fold}"), test
                    )
                    tables[-1][name] = compute_centre_errors_km(test, cells)
            models |= dict.fromkeys(test["storm"].tolist(), networks)
    return CrossValidationResult(
        pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(), models
    )


def _compute_ablation_errors(centre: CentreRefiner, test: Frames) -> dict[str, np.ndarray]:
    """Return the refiner's errors with the core offset, and then the transformer, disabled."""
    errors = {}
    for name, attribute in (
        ("no_offset_km", "offset_factors"),
        ("no_transformer_km", "transformer_weight"),
    ):
        ablated = copy.deepcopy(centre)
        getattr(ablated, attribute).data.zero_()
        errors[name] = compute_centre_errors_km(
            test, predict_centre_cells(ablated, test), float(centre.steadying)
        )
    return errors


def _compute_baselines(samples: Frames) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each sample's grid minimum, pressure-weighted centroid and pressure deficit."""
    patches = crop_samples(samples)
    deficit = compute_deficit_hpa(torch.from_numpy(patches["now"]))
    distances_km = compute_cell_distances_km(
        torch.from_numpy(patches["centre"]),
        torch.from_numpy(patches["lat"]),
        torch.arange(PATCH_CELLS),
    )
    within_prior = distances_km <= PRIOR_RADIUS_KM
    centroid = compute_pressure_centroid(deficit, within_prior, BASELINE_CENTROID_SCALE_HPA)
    return patches["centre"], centroid.numpy(), (deficit * within_prior).amax((1, 2)).numpy()


def _compute_errors(
    centre: CentreRefiner, intensity: IntensityNetwork, train: Frames, test: Frames
) -> pd.DataFrame:
    """Return a row for each `test` sample, with the errors of the networks and the baselines."""
    raw, centroid, deficit = _compute_baselines(test)
    cells = predict_centre_cells(centre, test)
    truth = test["true_wind_ms"]
    wind, pressure = predict_intensity(intensity, test, cells).T
    without_wind = test | {
        "now": np.where(
            np.isin(np.arange(test["now"].shape[1]), (1, 2))[:, None, None], np.nan, test["now"]
        )
    }
    is_analysis = (train["lead_h"] == 0) & train["on_fix"]
    is_analysis = is_analysis if is_analysis.sum() > 2 else np.ones_like(is_analysis)
    coefficients = np.polyfit(
        np.sqrt(_compute_baselines(select_rows(train, is_analysis))[2]),
        train["true_wind_ms"][is_analysis],
        1,
    )
    return pd.DataFrame(
        {
            name: test[name]
            for name in ("storm", "model", "season", "lead_h", "on_fix", "true_wind_ms")
        }
        | {
            "grid_km": compute_centre_errors_km(test, raw),
            "centroid_km": compute_centre_errors_km(test, centroid),
            "density_km": compute_centre_errors_km(test, cells),
            "refined_km": compute_centre_errors_km(test, cells, float(centre.steadying)),
            "own_ms": test["own_wind_ms"] - truth,
            "fit_ms": np.polyval(coefficients, np.sqrt(deficit)) - truth,
            "refined_ms": wind - truth,
            "at_raw_ms": predict_intensity(intensity, test, raw)[:, 0] - truth,
            "calm_ms": predict_intensity(intensity, without_wind, cells)[:, 0] - truth,
            "own_hpa": test["now"][:, 0, 16:-16, 16:-16].min(axis=(1, 2)) / 100
            - test["true_pressure_hpa"],
            "refined_hpa": pressure - test["true_pressure_hpa"],
        }
    )


def compute_network_scores(errors: pd.DataFrame) -> list[Score]:
    """Return mean absolute errors and biases on analyses, at the best track's own fix times."""
    if errors.empty:
        return []
    rows = errors[(errors.lead_h == 0) & errors.on_fix]
    rows = rows[rows.model == rows.model.mode().iloc[0]] if len(rows) else rows
    dataset_name = rows.model.iloc[0] if len(rows) else ""
    gale_rows, rows_with_wind = rows[rows.true_wind_ms >= 33.5 * KNOT_MS], rows[rows.own_ms.notna()]
    centres = {
        "grid_km": "grid minimum",
        "centroid_km": "weighted centroid",
        "refined_km": "Eyewall",
    }
    winds = {
        "own_ms": "own 10 m wind",
        "fit_ms": "fit to the pressure deficit",
        "refined_ms": "Eyewall",
    }
    pressures = {"own_hpa": "own pressure", "refined_hpa": "Eyewall"}
    heads = {
        "grid_km": "grid minimum",
        "residual_km": "residual regression",
        "plain_km": "density",
    }
    ablations = {
        "plain_km": "the paper's refiner, with no addition",
        "refined_km": "Eyewall, with them all",
        "no_offset_km": "without the core offset",
        "density_km": "without steadying",
        "no_transformer_km": "without the transformer",
    }
    couplings = {"at_raw_ms": "read at the raw centre", "refined_ms": "read at the refined centre"}
    binning_winds_ms = {
        "it says": rows.true_wind_ms + rows.refined_ms,
        "the truth is": rows.true_wind_ms,
    }
    biases = [
        score
        for condition, wind_ms in binning_winds_ms.items()
        for name, bounds in INTENSITY_BINS_MS.items()
        for score in compute_scores(
            f"Eyewall's wind bias in {dataset_name}",
            "m/s",
            rows[wind_ms.between(*bounds, inclusive="left")],
            {"refined_ms": f"where {condition} {name}"},
            signed=True,
        )
    ]
    return [
        *compute_scores(f"Centre in {dataset_name}, 34 kt or more", "km", gale_rows, centres),
        *compute_scores(
            f"Wind in {dataset_name}",
            "m/s",
            rows,
            {name: winds[name] for name in ("fit_ms", "refined_ms")},
        ),
        *compute_scores(
            f"Wind in {dataset_name}, frames with a 10 m wind",
            "m/s",
            rows_with_wind,
            winds | {"calm_ms": "Eyewall, with the 10 m wind withheld"},
        ),
        *biases,
        *compute_scores(f"Central pressure in {dataset_name}", "hPa", rows, pressures),
        *(
            compute_scores("The refiner's parts", "km", gale_rows, ablations)
            + compute_scores("Paper's table 3: the centre", "km", gale_rows, heads)
            if "residual_km" in rows
            else []
        ),
        *compute_scores("Paper's table 4: the wind", "m/s", rows, couplings),
    ]
