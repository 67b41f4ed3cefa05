"""Verification tables, converted to display units and formatted."""

from collections.abc import Mapping

import pandas as pd

from engine.products.formatting.units import Units

_UNIT_SUFFIXES = {"m/s": "ms", "km/h": "kmh"}
# Displayed columns, each with its heading and its number of decimal places.
SCORE_COLUMNS = {
    "n": ("n", 0),
    "track_km": ("Track {distance}", 1),
    "along_bias_km": ("Ahead", 0),
    "cross_bias_km": ("Right", 0),
    "track_skill_pct": ("Skill %", 0),
    "n_wind": ("Wind n", 0),
    "wind_mae_ms": ("Wind {wind}", 2),
    "wind_bias_ms": ("Bias", 2),
    "wind_skill_pct": ("Wind skill %", 0),
    "pressure_mae_hpa": ("hPa", 1),
    "cone_coverage": ("In cone", 2),
    "band_coverage": ("In band", 2),
    "r34_mae_km": ("Gale radii", 0),
    "hurricane_brier": ("Brier, hurricane", 3),
    "rapid_brier": ("Brier, rapid", 3),
}
DIFFERENCE_COLUMNS = {
    "n": ("n", 0),
    "track_difference_km": ("Track {distance}", 1),
    "n_wind": ("Wind n", 0),
    "wind_difference_ms": ("Wind {wind}", 2),
}
_GROUP_HEADINGS = {
    "model": "Model",
    "basin": "Basin",
    "storm": "Storm",
    "strength": "Strength",
    "lead_h": "Lead h",
}


def convert_column(values: pd.Series, units: Units) -> pd.Series:
    """Convert `values` to `units` if the column's name ends in `_km` or `_ms`."""
    name = str(values.name)
    if name.endswith("_km"):
        return units.convert_distance(values)
    if name.endswith("_ms"):
        return units.convert_wind(values)
    return values


def convert_table_units(table: pd.DataFrame, units: Units) -> pd.DataFrame:
    """Convert `table` for export, with units as suffixes: `track_nmi` or `wind_mae_kt_10min`."""
    wind_suffix = _UNIT_SUFFIXES.get(units.wind_unit, units.wind_unit)
    if units.period_min != 1:
        wind_suffix += f"_{units.period_min}min"
    suffixes = {"km": units.distance_unit, "ms": wind_suffix}
    columns = {}
    for name in table:
        stem, _, suffix = str(name).rpartition("_")
        columns[f"{stem}_{suffixes[suffix]}" if suffix in suffixes else name] = convert_column(
            table[name], units
        )
    return pd.DataFrame(columns).round(
        {name: 3 for name, values in columns.items() if values.dtype.kind == "f"}
    )


def format_score_table(
    table: pd.DataFrame, column_formats: Mapping[str, tuple[str, int]], units: Units
) -> pd.DataFrame:
    """Format the group columns, each non-empty column of `column_formats` and the 95% intervals."""

    def format_column(name: str, digits: int) -> pd.Series:
        return convert_column(table[name], units).map(
            lambda value: f"{value:z.{digits}f}" if value == value else "-"
        )

    columns = {
        _GROUP_HEADINGS[name]: table[name].map("{:g}".format if name == "lead_h" else str)
        for name in map(str, table)
        if name in _GROUP_HEADINGS
    }
    for name, (heading, digits) in column_formats.items():
        if table[name].notna().any():
            columns[heading.format(distance=units.distance_unit, wind=units.wind_unit)] = (
                format_column(name, digits)
            )
    for heading, name, digits in (("Track, 95%", "track_{}_km", 0), ("Wind, 95%", "wind_{}_ms", 1)):
        low, high = (format_column(name.format(end), digits) for end in ("low", "high"))
        columns[heading] = (low + " to " + high).where(low != "-", "-")
    return pd.DataFrame(columns)


def build_ranking_table(table: pd.DataFrame, units: Units) -> pd.DataFrame:
    """Relabel a table from `compare_with_median_model`, in display units.

    Values stay numeric, so that the dashboard can sort by them.
    """
    return pd.DataFrame(
        {
            "Aid": table.model,
            "Track gain, %": table.track_gain_pct.round(),
            f"Track error, {units.distance_unit}": units.convert_distance(table.track_km).round(),
            "n": table.n,
            "Wind gain, %": table.wind_gain_pct.round(),
            f"Wind error, {units.wind_unit}": units.convert_wind(table.wind_ms).round(1),
            "Wind n": table.n_wind,
        }
    )
