"""The options that several commands share."""

import re
from pathlib import Path
from typing import Annotated

from typer import Option

from engine.exceptions import EyewallError

FieldPaths = Annotated[
    list[Path] | None,
    Option("--fields", help="GRIB, NetCDF or Zarr: a file or directory. Repeatable."),
]
FieldLocations = Annotated[
    list[str] | None,
    Option("--fields", help="A file, a directory or a Zarr store's URL. Repeatable."),
]
Tracks = Annotated[
    list[Path] | None, Option(help="Best tracks or fixes: a file or directory. Repeatable.")
]
Model = Annotated[
    str | None,
    Option(help="A run to fetch, such as aifs, ifs or gfs; `eyewall sources` lists them."),
]
Aids = Annotated[
    list[str] | None, Option("--model", help="Only this aid; CLIPER adds the baseline. Repeatable.")
]
StormName = Annotated[str | None, Option("--storm", help="A name, a name and year, or any id.")]
Cycle = Annotated[str | None, Option(help="The run's start, in UTC, as 2022-09-25T00.")]
Start = Annotated[str | None, Option(help="The first cycle, as 2024-08-20.")]
End = Annotated[str | None, Option(help="The last cycle. A date includes its whole day.")]
Hours = Annotated[int, Option(help="The forecast's length.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:1 or mps.")]
Weights = Annotated[
    Path | None, Option(help="A directory of weights from `eyewall train` or `eyewall reweight`.")
]
Output = Annotated[Path | None, Option(help="A file to write: .csv, .dat (ATCF), .geojson or .nc.")]
PlaceNames = Annotated[
    list[str] | None,
    Option("--place", help="A town, or LAT,LON, for which to give probabilities. Repeatable."),
]
Sites = Annotated[Path | None, Option(help="A CSV table of such places: name, lat, lon.")]
Outlook = Annotated[
    Path | None, Option(help="A .csv or .json file for the places' probabilities and times.")
]
HazardFile = Annotated[
    Path | None,
    Option(
        "--hazards",
        help="A .geojson or .kml file for the cone, radii and contours; or .nc for the grids.",
    ),
]
Folds = Annotated[
    int, Option(min=0, max=50, help="Folds of cross-validation by storm; 0 measures nothing.")
]
UnitsSpec = Annotated[
    str,
    Option(
        "--units",
        help=(
            "Any of: kt, m/s, km/h or mph; km, nmi or mi; 1min or 10min; and a scale: nhc, jtwc,"
            " jma, cma, hko, pagasa, imd, reunion or bom. As mph,nmi."
        ),
    ),
]
Early = Annotated[
    int,
    Option(min=0, max=24, help="Shift each run this many hours on, onto the fix, as an early aid."),
]
Consensus = Annotated[str, Option(help="Add the mean of these aids, as AVNO,UKM.")]
Workers = Annotated[
    int | None,
    Option(min=0, help="Local Dask processes; 0 uses none. By default, as the work needs."),
]
Scheduler = Annotated[
    str | None, Option(help="The address of a Dask cluster, in place of local processes.")
]


def split_commas(text: str) -> list[str]:
    """Split `text` at commas, dropping whitespace and empty items."""
    return [part.strip() for part in text.split(",") if part.strip()]


def parse_extent(text: str | None) -> list[float] | None:
    """Parse WEST,EAST,SOUTH,NORTH, as "-90,-75,20,33" or "90W,75W,20N,33N"."""
    from engine.formats.tracks.fixes import parse_degrees

    if text is None:
        return None
    try:
        parts = split_commas(text.upper())
        return [
            parse_degrees(part, hemispheres)
            for part, hemispheres in zip(parts, ("EW", "EW", "NS", "NS"), strict=True)
        ]
    except ValueError:
        raise EyewallError(
            f"'{text}' is not an extent; write WEST,EAST,SOUTH,NORTH, as -90,-75,20,33."
        ) from None


def parse_fix(text: str | None) -> list[float] | None:
    """Parse LAT,LON[,KT[,HPA]], as "25.3,-80.1,85,960" or "25.3N 80.1W 85 kt 960 hPa"."""
    from engine.formats.tracks.fixes import parse_degrees

    if text is None:
        return None
    normalized = re.sub(r"[\s°]*(?=[NSEW]\b|KT|HPA|MB)", "", text.upper().replace("−", "-"))
    try:
        lat, lon, *rest = re.split(r"\s*[,;]\s*|\s+", normalized.strip())
        if lat.endswith(("E", "W")):
            lat, lon = lon, lat
        if rest and rest[0].endswith(("HPA", "MB")):
            rest = [*(rest[1:] or [""]), rest[0]]
        intensity = (float(re.sub(r"(KTS?|HPA|MB)$", "", part) or "nan") for part in rest)
        return [parse_degrees(lat, "NS"), parse_degrees(lon, "EW"), *intensity]
    except ValueError:
        raise EyewallError(
            f"'{text}' is not a fix; write LAT,LON[,KT[,HPA]], such as 14.6,-77.2,40,1003, or"
            ' "14.6N 77.2W".'
        ) from None
