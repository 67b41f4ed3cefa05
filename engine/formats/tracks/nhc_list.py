"""Reader for NHC's CurrentStorms.json: each active storm's latest position and intensity."""

import json

from engine.core.storm import ATCF_ID, Storm
from engine.core.units import KNOT_MS, to_utc
from engine.exceptions import EyewallError
from engine.formats.tracks import fixes
from engine.formats.tracks.fixes import Fix, SourceRank, TrackFileContents

SIGNATURE = '"activeStorms"'
# PC is a potential tropical cyclone, and PTC a post-tropical one.
_STATUSES = {"STD": "SD", "STS": "SS", "PC": "DB", "PTC": "EX"}


def read_nhc_list(text: str, file: str) -> TrackFileContents:
    """Parse each active storm, with the one fix of its latest advisory.

    Raises:
        EyewallError: If `text` is corrupt or has another structure.
    """
    contents = TrackFileContents()
    try:
        for entry in json.loads(text)["activeStorms"]:
            position = float(entry["latitudeNumeric"]), float(entry["longitudeNumeric"])
            intensity = (
                fixes.parse_quantity(str(entry["intensity"]), KNOT_MS),
                fixes.parse_pressure_hpa(str(entry["pressure"])),
            )
            status = _STATUSES.get(entry["classification"], entry["classification"])
            track = fixes.build_track(
                [Fix(int(to_utc(entry["lastUpdate"]).timestamp()), *position, *intensity, status)]
            )
            if ATCF_ID.fullmatch(entry["id"].upper()):
                contents.storms.append(
                    (
                        SourceRank.WORKING,
                        Storm(entry["id"].upper(), entry["name"], track, source="NHC advisory"),
                    )
                )
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise EyewallError(f"{file} is not NHC's list of storms, or is damaged.") from error
    return contents
