"""Providers' aliases for variables, coordinates and models."""

import re

from engine.core.fields import LEVELS_HPA, RAIN, SURFACE_WIND
from engine.core.units import GRAVITY
from engine.exceptions import EyewallError
from engine.formats.unit_parsing import get_conversion_factor

# Aliases are in order of preference, for files that have several for one variable.
SURFACE_ALIASES = {
    "msl": (
        "msl prmsl mean_sea_level_pressure mslp slp psl air_pressure_at_mean_sea_level"
        " air_pressure_at_sea_level prmsl_meansealevel pressure_reduced_to_msl_msl"
        " mean_sea_level_pressure_surface mslet mslet_meansealevel mslp_eta_model_reduction_msl"
    ),
    "u10": (
        "u10 10u u10m 10m_u_component_of_wind var_10u uas ugrd_10maboveground"
        " 10_metre_u_wind_component_surface"
    ),
    "v10": (
        "v10 10v v10m 10m_v_component_of_wind var_10v vas vgrd_10maboveground"
        " 10_metre_v_wind_component_surface"
    ),
    "t2m": "t2m 2t t2 2m_temperature var_2t",
    "d2m": "d2m 2d 2m_dewpoint_temperature var_2d",
    "sp": "sp surface_pressure",
    "tcw": "tcw total_column_water",
    "tcwv": "tcwv pwat total_column_water_vapour",
    "tp": "tp total_precipitation",
    "tp6": "tp6 tp06 total_precipitation_6hr apcp",
}
PRESSURE_LEVEL_ALIASES = {
    "z": "z geopotential gh hgt geopotential_height",
    "t": "t temperature air_temperature tmp",
    "u": "u u_component_of_wind eastward_wind x_wind ugrd ua",
    "v": "v v_component_of_wind northward_wind y_wind vgrd va",
    "w": "w vertical_velocity",
    "q": "q specific_humidity",
}
GEOPOTENTIAL_HEIGHT_ALIASES = {"gh", "hgt", "geopotential_height"}
COORDINATE_ALIASES = {
    "lat": ("latitude", "lat"),
    "lon": ("longitude", "lon"),
    "level": (
        "level",
        "pressure_level",
        "isobaricinhpa",
        "plev",
        "lev",
        "isobaric",
        "air_pressure",
    ),
    "height": ("height", "height_above_ground", "heightaboveground"),
    "member": ("number", "member", "ensemble", "realization", "sample", "ensemble_member", "ens"),
    "lead": ("step", "lead_time", "prediction_timedelta", "forecast_period"),
    "cycle": ("init_time", "forecast_reference_time", "reftime"),
    "time": ("time", "valid_time", "datetime"),
}
# Each model's pattern in attributes and paths. The first match wins.
MODEL_PATTERNS = {
    "Simulated": "simulated",
    "GraphCast": r"graphcast|grap_v\d",
    "Pangu": r"pangu|pang_v\d",
    "Aurora": r"aurora|auro_v\d",
    "FourCastNet": r"fourcastnet|four_v\d|(?<![a-z])(fcn|sfno)",
    "FuXi": "fuxi",
    "FengWu": "fengwu",
    "AIFS": "aifs",
    "AIGFS": "aigfs",
    "ERA5": "era5|e5\\.oper",
    "GFS": "(?<![a-z])gfs",
    "IFS": "(?<![a-z])(ifs|hres)(?![a-z])",
}
# Models by GRIB centre and either ECMWF's MARS class or NCEP's generating process.
GRIB_MODELS = {
    ("ecmf", "od"): "IFS",
    ("ecmf", "ai"): "AIFS",
    ("ecmf", "ea"): "ERA5",
    ("kwbc", "81"): "GFS",
    ("kwbc", "96"): "GFS",
    ("kwbc", "107"): "GEFS",
    ("kwbc", "137"): "AIGFS",
}


def _invert_aliases(table: dict[str, str]) -> dict[str, tuple[str, int]]:
    return {
        alias: (name, rank)
        for name, aliases in table.items()
        for rank, alias in enumerate(aliases.split())
    }


_SURFACE_BY_ALIAS = _invert_aliases(SURFACE_ALIASES)
_PRESSURE_LEVEL_BY_ALIAS = _invert_aliases(PRESSURE_LEVEL_ALIASES)


def identify_variable(
    name: str, level_hpa: float | None = None, height_m: float | None = None
) -> tuple[str, int] | None:
    """Return the canonical variable for `name` and the rank of that alias, or None if unsupported.

    `z` without a level is orography, which is unsupported.
    """
    name = re.sub(r"_(isobaric|height_above_ground)$", "", name.lower().replace("-", "_"))
    if name in _SURFACE_BY_ALIAS:
        return _SURFACE_BY_ALIAS[name]
    if level_match := re.fullmatch(r"([a-z]+)_?(\d{3})(mb|hpa)?", name):
        name, level_hpa = level_match[1], int(level_match[2])
    if name not in _PRESSURE_LEVEL_BY_ALIAS:
        return None
    variable, rank = _PRESSURE_LEVEL_BY_ALIAS[name]
    if level_hpa in LEVELS_HPA:
        return f"{variable}{level_hpa:.0f}", rank
    height_variable = f"{variable}{height_m:g}" if height_m and not level_hpa else ""
    if height_variable not in SURFACE_WIND:
        return None
    return height_variable, len(_SURFACE_BY_ALIAS) + rank


def get_unit_factor(variable: str, name: str, units: str, file: str) -> float:
    """Return the factor from `units` to the SI unit of `variable`, called `name` in `file`.

    It is 1 for pressure, whose unit `PlaneEntry.decode` infers from its magnitude.

    Raises:
        EyewallError: If `units` is unknown or has the wrong dimension.
    """
    if variable in RAIN:
        scale_by_unit = {"m": 1.0, "kg/m**2": 0.001}
    elif variable[0] == "z":
        is_height = (
            re.sub(r"_?\d{3}.*", "", name.lower()).removesuffix("_isobaric")
            in GEOPOTENTIAL_HEIGHT_ALIASES
        )
        scale_by_unit = {"m": GRAVITY} if is_height else {"m**2/s**2": 1.0, "m": GRAVITY}
    elif variable[0] in "uv":
        scale_by_unit = {"m/s": 1.0}
    else:
        return 1.0
    for unit, scale in scale_by_unit.items():
        if factor := get_conversion_factor(unit, units) if units.strip() else 1.0:
            return factor * scale
    raise EyewallError(
        f"{name} in {file} is in '{units}', which"
        f" cannot be converted to {' or '.join(scale_by_unit)}."
    )


def match_model_name(*texts: str) -> str | None:
    """Return the model named in the first of `texts` that matches a pattern, or None."""
    matches = (
        model
        for text in texts
        for model, pattern in MODEL_PATTERNS.items()
        if re.search(pattern, text.lower())
    )
    return next(matches, None)
