"""Encoding of runs as GRIB messages, with the centres' conventions."""

import eccodes
import numpy as np

from engine.core.fields import PlaneKey
from engine.core.units import GRAVITY

_SURFACE_PARAMETERS = {
    "msl": ("msl", 151),
    "u10": ("10u", 165),
    "v10": ("10v", 166),
    "t2m": ("2t", 167),
}
_PRESSURE_LEVEL_PARAM_IDS = {"z": 129, "t": 130, "u": 131, "v": 132, "q": 133, "w": 135}


def encode_message(
    run,
    key,
    centre="ecmf",
    edition=2,
    packing="grid_ccsds",
    west=None,
    south_first=False,
    values=None,
    **keys,
):
    """Encode the plane `key` of `run`, with `keys` overriding any ecCodes key.

    By default, ECMWF's global grids start at 180 degrees and NCEP's at 0.
    """
    grid, is_pressure_level = run.grid, key.variable not in _SURFACE_PARAMETERS
    values = np.asarray(run.read_plane(key) if values is None else values, dtype=float)
    first_lon = grid.west
    if grid.period:
        first_lon = (180 if centre == "ecmf" else 0) if west is None else west
        values = np.roll(values, -round((first_lon - grid.west) / grid.dlon), axis=1)
    lats = (grid.south, float(grid.lat[-1]))[:: 1 if south_first else -1]
    handle = eccodes.codes_grib_new_from_samples(
        f"regular_ll_{'pl' if is_pressure_level else 'sfc'}_grib{edition}"
    )
    settings = {"centre": centre}
    if centre == "kwbc":
        settings["generatingProcessIdentifier"] = 96
    elif edition == 2:
        settings |= {
            "setLocalDefinition": 1,
            "localDefinitionNumber": 1,
            "marsClass": "od",
            "marsType": "fc",
        }
    else:
        settings["marsClass"] = "od"
    if len(run.members) > 1:
        settings |= {"productDefinitionTemplateNumber": 1, "number": key.member}
    if is_pressure_level:
        settings |= {
            "paramId": _PRESSURE_LEVEL_PARAM_IDS[key.variable[0]],
            "level": int(key.variable[1:]),
        }
        if key.variable[0] == "z" and centre == "kwbc":
            settings["paramId"], values = 156, values / GRAVITY
    else:
        settings["paramId"] = (
            260074
            if (key.variable, centre) == ("msl", "kwbc")
            else _SURFACE_PARAMETERS[key.variable][1]
        )
    settings |= {
        "dataDate": int(f"{run.cycle:%Y%m%d}"),
        "dataTime": run.cycle.hour * 100,
        "step": round((key.time - run.cycle).total_seconds() / 3600),
        "Ni": grid.cols,
        "Nj": grid.rows,
        "jScansPositively": int(south_first),
        "latitudeOfFirstGridPointInDegrees": lats[0],
        "latitudeOfLastGridPointInDegrees": lats[1],
        "longitudeOfFirstGridPointInDegrees": first_lon % 360,
        "longitudeOfLastGridPointInDegrees": (first_lon + grid.dlon * (grid.cols - 1)) % 360,
        "iDirectionIncrementInDegrees": grid.dlon,
        "jDirectionIncrementInDegrees": grid.dlat,
        "bitsPerValue": 16,
    }
    for name, value in (settings | keys).items():
        eccodes.codes_set(handle, name, value)
    if edition == 2:
        eccodes.codes_set(handle, "packingType", packing)
        eccodes.codes_set(handle, "bitsPerValue", keys.get("bitsPerValue", 16))
    eccodes.codes_set_values(handle, (values if south_first else values[::-1]).ravel())
    data = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return data


def encode_messages(run, **options):
    return {key: encode_message(run, PlaneKey(*key), **options) for key in run.planes}


def encode_grib(run, **options):
    return b"".join(encode_messages(run, **options).values())


def get_short_name(variable):
    return _SURFACE_PARAMETERS[variable][0] if variable in _SURFACE_PARAMETERS else variable[0]
