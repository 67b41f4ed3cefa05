"""Encoding of tracks as ECMWF BUFR messages."""

import eccodes
import numpy as np
import pandas as pd

MISSING = eccodes.CODES_MISSING_DOUBLE
PERTURBED, HIGH_RESOLUTION = 4, 0


def encode_bufr(label, cycle, members):
    """Encode the 6-hourly tracks `members` as one message. `label` is a storm id such as 09L."""
    step_count = round(max(track.lead_h[-1] for track in members) / 6) + 1
    handle = eccodes.codes_bufr_new_from_samples("BUFR4")
    for key, value in {
        "masterTablesVersionNumber": 35,
        "numberOfSubsets": len(members),
        "compressedData": 1,
    }.items():
        eccodes.codes_set(handle, key, value)
    eccodes.codes_set_array(handle, "inputDelayedDescriptorReplicationFactor", [step_count - 1])
    eccodes.codes_set(handle, "unexpandedDescriptors", 316082)
    eccodes.codes_set(handle, "stormIdentifier", label)
    for name in ("year", "month", "day", "hour"):
        eccodes.codes_set(handle, name, getattr(pd.Timestamp(cycle), name))
    eccodes.codes_set_array(handle, "ensembleMemberNumber", list(range(1, len(members) + 1)))
    eccodes.codes_set(
        handle, "ensembleForecastType", PERTURBED if len(members) > 1 else HIGH_RESOLUTION
    )
    for step in range(step_count):
        if step:
            eccodes.codes_set(handle, f"#{step}#timePeriod", 6 * step)
        for key, name, factor in (
            (f"#{2 * step + 2}#latitude", "lat", 1),
            (f"#{2 * step + 2}#longitude", "lon", 1),
            (f"#{step + 1}#pressureReducedToMeanSeaLevel", "pressure_hpa", 100),
            (f"#{step + 1}#windSpeedAt10M", "wind_ms", 1),
        ):
            values = [
                [*factor * getattr(member, name)[member.lead_h == 6 * step], MISSING][0]
                for member in members
            ]
            eccodes.codes_set_double_array(handle, key, np.array(values, float))
    eccodes.codes_set(handle, "pack", 1)
    message = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return message
