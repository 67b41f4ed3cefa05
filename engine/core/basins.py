"""Ocean basin codes, and the basin of a position."""

from engine.core.geodesy import wrap_lon

BASINS = {
    "NA": "North Atlantic",
    "EP": "East Pacific",
    "WP": "West Pacific",
    "NI": "North Indian",
    "SI": "South Indian",
    "SP": "South Pacific",
    "SA": "South Atlantic",
}
ATCF_CODE_BY_BASIN = {
    "NA": "AL",
    "EP": "EP",
    "WP": "WP",
    "NI": "IO",
    "SI": "SH",
    "SP": "SH",
    "SA": "SL",
}
_BASIN_BY_ATCF_CODE = {"AL": "NA", "EP": "EP", "CP": "EP", "WP": "WP", "IO": "NI", "SL": "SA"}


def identify_basin(lat: float, lon: float, storm_id: str = "") -> str:
    """Return the `BASINS` code of an ATCF `storm_id`, or else that of `lat` and `lon`."""
    if storm_id[:2] in _BASIN_BY_ATCF_CODE:
        return _BASIN_BY_ATCF_CODE[storm_id[:2]]
    lon = float(wrap_lon(lon))
    if lat < 0:
        return "SI" if 10 <= lon < 135 else "SA" if -70 <= lon < 10 else "SP"
    if lon >= 30:
        return "NI" if lon < 100 else "WP"
    isthmus_lon = -100 if lat > 17.5 else -91 if lat > 15 else -85 if lat > 9.5 else -77
    return "EP" if lon < isthmus_lon else "NA"
