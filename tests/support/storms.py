"""Factories of small synthetic storms, runs and guidance."""

import numpy as np
import pandas as pd

from engine.core.forecast import Forecast
from engine.core.geodesy import compute_distance_km
from engine.core.origin import Origin
from engine.core.storm import Storm
from engine.core.track import Track
from engine.core.units import HOUR, KNOT_MS, to_utc
from engine.simulation.run import simulate_run

CYCLE = to_utc("2024-09-01T00")
SURFACE_VARIABLES = ("msl", "u10", "v10")


def make_track(lat, lon, wind_ms=45.0, cycle=CYCLE, first_h=-12, **labels):
    """Return a 6-hourly track through `lat` and `lon`, starting `first_h` after `cycle`."""
    lat, lon = np.broadcast_arrays(np.array(lat, float), np.array(lon, float))
    wind = np.broadcast_to(wind_ms, lat.shape).astype(float)
    time = cycle.to_datetime64() + (first_h + 6 * np.arange(len(lat))) * HOUR
    return Track(
        time, lat, lon, wind, 1010 - (wind / 2.3) ** (1 / 0.76), np.full(len(lat), "TS"), **labels
    )


def make_straight_storm(
    lat=18.0,
    lon=-50.0,
    north=0.3,
    east=-1.0,
    hours=48,
    wind_ms=45.0,
    cycle=CYCLE,
    id="AL092024",
    name="Test",
):
    """Return a storm at `lat`, `lon` at `cycle`, moving `north` and `east` degrees per 6 h."""
    steps = np.arange(-2, hours // 6 + 1)
    return Storm(
        id,
        name,
        make_track(lat + north * steps, lon + east * steps, wind_ms, cycle),
        source="b-deck",
    )


def make_run(*storms, hours=48, cycle=CYCLE, variables=SURFACE_VARIABLES, drift=0.0, **options):
    """Return a simulated run of `storms`, which by default follows their tracks exactly."""
    return simulate_run(
        [storm.track for storm in storms], cycle, hours, variables=variables, drift=drift, **options
    )


def compute_track_error_km(track, storm):
    """Return the distance of each fix of `track` from the true position of `storm`."""
    truth = storm.track.interpolate_to(track.time)
    return compute_distance_km(track.lat, track.lon, truth.lat, truth.lon)


def make_aid(storm, model="TEST", cycle=CYCLE, wind_factor=0.6, **labels):
    """Return guidance with the true track of `storm`, and its intensity times `wind_factor`."""
    future = storm.track[storm.track.time >= cycle.to_datetime64()]
    wind, pressure = wind_factor * future.wind_ms, 1010 - wind_factor * (1010 - future.pressure_hpa)
    return Track(
        future.time,
        future.lat,
        future.lon,
        wind,
        pressure,
        storm=storm.id,
        model=model,
        cycle=cycle,
        **labels,
    )


def format_deck(track, storm_id, tech="BEST", name=""):
    """Format `track` as ATCF rows for the aid `tech`."""
    rows = []
    for time, lead, lat, lon, wind, hpa in zip(
        track.time, track.lead_h, track.lat, track.lon, track.wind_ms, track.pressure_hpa
    ):
        start, lead = (pd.Timestamp(time), 0) if tech in ("BEST", "CARQ") else (track.cycle, lead)
        position = (
            f"{abs(lat) * 10:3.0f}{'S' if lat < 0 else 'N'},"
            f" {abs(lon) * 10:4.0f}{'W' if lon < 0 else 'E'}"
        )
        prefix = f"{storm_id[:2]}, {storm_id[2:4]}, {start:%Y%m%d%H},   , {tech}, {lead:3.0f}"
        rows.append(
            f"{prefix}, {position}, {wind / KNOT_MS:3.0f}, {hpa:4.0f}, TS,{' ,' * 16}"
            f" {name.upper()},\n"
        )
    return "".join(rows)


def format_best_deck(storm):
    return format_deck(storm.track, storm.id, name=storm.name)


def write_file(directory, name, content):
    (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return directory / name


def make_raw_forecast(aid, storm):
    """Wrap the track `aid` in an uncorrected `Forecast`."""
    return Forecast(
        storm.known_at(aid.cycle), {"raw": aid}, Origin(aid.model, "guidance", aid.cycle)
    )
