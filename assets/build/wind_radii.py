"""Fit the climatology of wind radii in engine/climatology/radii.py.

Run `python assets/build/wind_radii.py HURDAT2...` with the Atlantic and Pacific files.
"""

import sys

import numpy as np

from engine.core.track import TROPICAL_STATUSES
from engine.core.units import KNOT_MS, WIND_THRESHOLDS_KT
from engine.formats.tracks.read import read_storms

if __name__ == "__main__":
    tracks = [storm.track for storm in read_storms(sys.argv[1:]) if 2004 <= storm.season <= 2021]
    wind_ms, lat, radii_km, status = (
        np.concatenate([getattr(track, name) for track in tracks])
        for name in ("wind_ms", "lat", "radii_km", "status")
    )
    for threshold, radius_km in zip(WIND_THRESHOLDS_KT, np.sqrt((radii_km**2).mean(axis=2)).T):
        excess = np.log(wind_ms / KNOT_MS / threshold)
        rows = (excess >= 0) & (radius_km > 0) & np.isin(status, TROPICAL_STATUSES)
        terms = np.column_stack([excess**0, excess, excess**2, abs(lat)])[rows]
        fit = np.linalg.lstsq(terms, np.log(radius_km[rows]))[0]
        print(
            f"{threshold} kt: {fit.round(3)}, n {rows.sum()}, spread "
            f"{np.std(np.log(radius_km[rows]) - terms @ fit):.2f}"
        )
