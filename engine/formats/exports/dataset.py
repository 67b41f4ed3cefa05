"""Conversion of forecasts to an xarray Dataset, indexed by model, cycle, member and lead."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import xarray as xr

from engine.core.forecast import Forecast
from engine.core.quantiles import QUANTILES
from engine.core.track import Track
from engine.core.units import WIND_THRESHOLDS_KT
from engine.exceptions import EyewallError

CENTRAL_MEMBER = -1  # labels a deterministic run or an ensemble's central track
MAX_CELLS = 20_000_000
_EXTRA_COORDS = {
    "threshold_kt": WIND_THRESHOLDS_KT,
    "quadrant": ("NE", "SE", "SW", "NW"),
    "quantile": QUANTILES,
}
# Each variable's units and extra dimensions.
_VARIABLES = {
    "lat": ("degrees_north", ()),
    "lon": ("degrees_east", ()),
    "wind_ms": ("m s-1", ()),
    "pressure_hpa": ("hPa", ()),
    "radii_km": ("km", ("threshold_kt", "quadrant")),
    "cone_km": ("km", ()),
    "wind_quantiles_ms": ("m s-1", ("quantile",)),
}


def forecast_dataset(forecasts: Forecast | Iterable[Forecast | Track]) -> xr.Dataset:
    """Combine forecasts into one xarray Dataset.

    Each stage is a separate `model` label, such as "IFS raw" and "IFS final". Member -1 is a
    deterministic run or an ensemble's central track. Winds are 1-minute means, except that a
    model's raw winds are unconverted.

    Args:
        forecasts: One forecast, or an iterable of forecasts and tracks.

    Returns:
        A Dataset with dimensions `model`, `cycle`, `member` and `lead` (hours), preceded by
        `storm` if there are several storms. Its variables are `lat`, `lon`, `wind_ms`,
        `pressure_hpa`, `radii_km`, `cone_km` and `wind_quantiles_ms`, with NaN where there is no
        value.

    Raises:
        EyewallError: If `forecasts` is empty, if two tracks have the same labels, or if the
            dataset would exceed 20 million cells.
    """
    items = [forecasts] if isinstance(forecasts, Forecast) else list(forecasts)
    tracks = [
        track
        for item in items
        for track in (item.all_tracks if isinstance(item, Forecast) else [item])
    ]
    if not tracks:
        raise EyewallError("There is no forecast to convert: `forecasts` is empty.")
    labels = pd.DataFrame(
        [
            (
                track.storm,
                track.label,
                track.base_time,
                CENTRAL_MEMBER if track.member is None else track.member,
            )
            for track in tracks
        ],
        columns=["storm", "model", "cycle", "member"],
    )
    if labels.duplicated().any():
        storm, model, cycle, _ = labels[labels.duplicated()].iloc[0]
        raise EyewallError(f"There are two {model} forecasts of {storm} from {cycle}; give one.")
    coords = {str(name): np.unique(values) for name, values in labels.items()}
    coords["lead"] = np.unique(np.concatenate([track.lead_h for track in tracks]))
    shape = tuple(map(len, coords.values()))
    if (cell_count := np.prod(shape, dtype=float)) > MAX_CELLS:
        raise EyewallError(
            f"The dataset would have {cell_count:,.0f} cells, over the limit of {MAX_CELLS:,};"
            " make one for each storm."
        )
    arrays = {
        name: np.full((*shape, *(len(_EXTRA_COORDS[dim]) for dim in extra_dims)), np.nan, "float32")
        for name, (_, extra_dims) in _VARIABLES.items()
    }
    track_indices = zip(
        *(np.searchsorted(coords[str(name)], values) for name, values in labels.items())
    )
    for track_index, track in zip(track_indices, tracks):
        for name, values in _get_track_variables(track.to_one_minute_wind()).items():
            arrays[name][(*track_index, np.searchsorted(coords["lead"], track.lead_h))] = values
    dataset = xr.Dataset(
        {
            name: ((*coords, *extra_dims), arrays[name], {"units": unit})
            for name, (unit, extra_dims) in _VARIABLES.items()
        },
        coords | {name: np.array(values) for name, values in _EXTRA_COORDS.items()},
    )
    dataset["lead"].attrs["long_name"] = "hours from the cycle"
    dataset.coords["valid_time"] = dataset.cycle + (3600 * dataset.lead).astype("timedelta64[s]")
    return dataset.squeeze("storm") if len(coords["storm"]) == 1 else dataset


def _get_track_variables(track: Track) -> dict[str, np.ndarray]:
    variables = {name: getattr(track, name) for name in _VARIABLES if hasattr(track, name)}
    if spread := track.spread:
        variables |= {"cone_km": spread.cone_km, "wind_quantiles_ms": spread.wind_ms}
    return variables
