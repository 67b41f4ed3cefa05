"""Generate the benchmarks' inputs, by simulation or by replicating real data.

A file that already exists is reused.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from engine.climatology.best_tracks import load_archived_storms
from engine.core.fields import Fields, PlaneKey
from engine.core.grid import Grid
from engine.core.units import KNOT_MS
from engine.utils.paths import replace_atomically
from tests.support import grib
from tests.support.storms import make_run, make_straight_storm

GLOBE = Grid(-90, 0, 0.25, 0.25, 721, 1440)
STORMS = [
    make_straight_storm(lat, lon, north, -0.7, 120, wind, id=name)
    for lat, lon, north, wind, name in (
        (15, -35, 0.4, 55, "AL092024"),
        (14, -112, 0.2, 40, "EP092024"),
        (12, 158, 0.5, 65, "WP092024"),
        (-11, 88, -0.3, 30, "SH012025"),
    )
]
PACKINGS = {
    "CCSDS": {},
    "complex": {"centre": "kwbc", "packing": "grid_complex_spatial_differencing"},
}
MEMBER_ROWS, ADECK_BYTES = 200_000, 50e6
IBTRACS_COPIES = 3  # with 3-hourly rows, this gives about the 720,000 rows of the whole archive
_IBTRACS_HEADER = (
    "SID,SEASON,NUMBER,BASIN,SUBBASIN,NAME,ISO_TIME,NATURE,LAT,LON,WMO_WIND,WMO_PRES,WMO_AGENCY,TRACK_TYPE,DIST2LAND,"
    "LANDFALL,IFLAG,USA_AGENCY,USA_ATCF_ID,USA_LAT,USA_LON,USA_RECORD,USA_STATUS,USA_WIND,USA_PRES,USA_SSHS,"
    + ",".join(f"USA_R{kt}_{side}" for kt in (34, 50, 64) for side in ("NE", "SE", "SW", "NW"))
    + "".join(f",OTHER_{number}" for number in range(136))
)


def _write_if_missing(path: Path, parts: Iterable[bytes]) -> Path:
    if not path.exists():
        with replace_atomically(path) as temporary_path, temporary_path.open("wb") as file:
            file.writelines(parts)
    return path


def make_global_run() -> Fields:
    """Return a simulated global run at 0.25 degrees."""
    return make_run(*STORMS, hours=120, grid=GLOBE)


def write_global_grib(directory: Path, packing: str, size_factor: int = 1) -> Path:
    """Write 21 steps of pressure and 10 m wind as GRIB, and return the path.

    Noise is added so that the fields are as costly to unpack as real ones. `size_factor` multiplies
    the message count by adding upper-air fields, which include the steering winds.
    """

    def iter_messages() -> Iterable[bytes]:
        run, rng = make_global_run(), np.random.default_rng(0)
        upper_air = [
            f"{name}{level}" for name in "uvtzq" for level in (850, 700, 500, 1000, 925, 300)
        ][: 3 * size_factor - 3]
        for time in run.times:
            planes = {name: run.read_plane(PlaneKey(name, time)) for name in sorted(run.variables)}
            for name in [*planes, *upper_air]:
                template = planes.get(name, planes[f"{name[0]}10" if name[0] in "uv" else "u10"])
                values = template + rng.normal(0, 3 if name == "msl" else 0.1, template.shape)
                yield grib.encode_message(
                    run, PlaneKey(name, time), values=values, bitsPerValue=12, **PACKINGS[packing]
                )

    return _write_if_missing(directory / f"{packing}-{size_factor}.grib2", iter_messages())


def make_in_memory_run(member_count: int = 1) -> Fields:
    """Return a decoded global run. Members share arrays, as 50 copies would not fit in memory."""
    run = make_global_run()
    planes = {key: run.read_plane(key) for key in run.planes}
    return replace(
        run,
        planes={
            key._replace(member=member): plane
            for key, plane in planes.items()
            for member in range(member_count)
        },
    )


def write_ibtracs_csv(directory: Path) -> Path:
    """Write the bundled archive in the size and layout of IBTrACS's CSV, and return the path."""

    def iter_rows() -> Iterable[bytes]:
        units_row = f" ,Year, , , , , , ,degrees_north,degrees_east,kts,mb{', ' * 162}"
        yield f"{_IBTRACS_HEADER}\n{units_row}\n".encode()
        for copy in range(IBTRACS_COPIES):
            for storm in load_archived_storms():
                track, year = storm.track.resample_every(3), storm.season - 48 * copy
                times = pd.DatetimeIndex(track.time - np.timedelta64(17532 * copy, "D")).astype(str)
                for time, lat, lon, wind, hpa in zip(
                    times, track.lat, track.lon, track.wind_ms / KNOT_MS, track.pressure_hpa
                ):
                    intensity = f"{wind:.0f},{hpa:.0f}".replace("nan", " ")
                    head = (
                        f"{year}{storm.id[4:]},{year},1,{storm.basin},MM,UNNAMED,{time},TS,{lat:.1f},{lon:.1f},"
                        f"{intensity}"
                    )
                    yield (
                        f"{head},atcf,main,500,500,O______________,jtwc_wp, ,{lat:.1f},{lon:.1f}, "
                        f",TS,{intensity},0{', ' * 148}\n"
                    ).encode()

    return _write_if_missing(directory / "ibtracs.csv", iter_rows())


def write_members_csv(data: Path, directory: Path) -> tuple[Path, Path]:
    """Write a Weather Lab ensemble replicated to `MEMBER_ROWS`, and its fixes, as two files."""
    text = (data / "guidance/ensembles/FNV3_2025_09_27T18_00_paired.csv").read_text()
    header, *rows = (line for line in text.splitlines(True) if not line.startswith("#"))
    years = [str(2025 - offset) for offset in range(-(-MEMBER_ROWS // len(rows)))]
    body = (re.sub(r"2025(?=-|,\d+\.0,)", year, "".join(rows)).encode() for year in years)
    starts = [row.split(",") for row in rows if ",0.0," in row and ",0 days 00:" in row]
    fixes = (
        f"{row[1][:4]}{year},{year}{row[0][4:]},{','.join(row[5:9])}\n".encode()
        for year in years
        for row in {row[1]: row for row in starts}.values()
    )
    return (
        _write_if_missing(directory / "FNV3_members.csv", [header.encode(), *body]),
        _write_if_missing(
            directory / "members-fixes.csv", [b"id,time,lat,lon,pressure_hpa,wind_kt\n", *fixes]
        ),
    )


def write_large_adeck(data: Path, directory: Path) -> Path:
    """Write Charley's a-deck, replicated over earlier years to 50 MB, and return the path."""
    text = (data / "guidance/formats/aal032004.dat").read_text()
    years = range(2004, 2004 - round(ADECK_BYTES / len(text)), -1)
    return _write_if_missing(
        directory / "large-adeck.dat",
        (text.replace(", 200408", f", {year}08").encode() for year in years),
    )


def write_ensemble_grib(directory: Path) -> Path:
    """Write a simulated regional run of 51 members to 120 h, and return the path."""
    run = make_run(STORMS[0], hours=120, members=51, drift=1)
    return _write_if_missing(
        directory / "ensemble.grib2",
        (grib.encode_message(run, key, bitsPerValue=12) for key in run.planes),
    )


def write_sites_csv(directory: Path) -> Path:
    """Write 100 sites on a grid over Florida, and return the path."""
    rows = (f"Site {n},{25 + n // 10 / 2},{-84 + n % 10 / 2},34,0.3\n".encode() for n in range(100))
    return _write_if_missing(
        directory / "sites.csv", [b"name,lat,lon,threshold_kt,chance\n", *rows]
    )
