"""Identification of a DataArray's coordinates, by name or else by CF conventions."""

import xarray as xr

from engine.formats.fields.variables import COORDINATE_ALIASES

type Axes = dict[str, str]  # coordinate names, by role in `COORDINATE_ALIASES`
_STANDARD_NAMES = {
    "time": "time",
    "cycle": "forecast_reference_time",
    "lead": "forecast_period",
    "level": "air_pressure",
    "height": "height",
    "member": "realization",
}


def find_axes(dataset: xr.Dataset, array: xr.DataArray) -> Axes:
    """Return the name of the coordinate that has each role for `array`.

    The array's own coordinates take precedence over the dataset's. Numeric suffixes, as in
    THREDDS's time1 and isobaric2, are ignored.
    """
    array_coords = [*array.dims, *array.coords]
    compatible_variables = [
        name for name in dataset.variables if {*dataset[name].dims} <= {*array.dims}
    ]
    name_by_alias = {
        str(name).lower().rstrip("0123456789"): str(name)
        for name in reversed(array_coords + compatible_variables)
    }
    axes = {}
    for role, aliases in COORDINATE_ALIASES.items():
        if name := next(
            (name_by_alias[alias] for alias in aliases if alias in name_by_alias), None
        ):
            axes[role] = name
    unassigned = [name for name in array.coords if name not in axes.values()]
    if any({"standard_name", "units", "axis"} & array[name].attrs.keys() for name in unassigned):
        axes = _find_cf_axes(array) | axes
    return axes


def _find_cf_axes(array: xr.DataArray) -> Axes:
    import cf_xarray  # noqa: F401  (registers the `cf` accessor)

    names_by_role = {
        role: array.cf.standard_names.get(name) for role, name in _STANDARD_NAMES.items()
    }
    coordinates = array.cf.coordinates
    names_by_role |= {"lat": coordinates.get("latitude"), "lon": coordinates.get("longitude")}
    names_by_role["time"] = names_by_role["time"] or array.cf.axes.get("T")
    return {role: str(names[0]) for role, names in names_by_role.items() if names}
