"""Data directories for the dashboard's tests."""

from dataclasses import replace

import pandas as pd

from engine.core.units import KNOT_MS
from tests.support import grib
from tests.support.guidance import GULF, write_active_storm, write_gulf_guidance
from tests.support.storms import (
    CYCLE,
    format_best_deck,
    format_deck,
    make_aid,
    make_run,
    make_straight_storm,
    write_file,
)

GULF_QUERY = "storm=Gulfie&cycle=2024-09-01T06"
SHORT_GULF = make_straight_storm(23, -87, north=0.8, east=-0.3, hours=72, wind_ms=50, name="Gulfie")
DISSIPATING = make_straight_storm(
    -15, 80, -0.3, hours=12, wind_ms=15, id="SH022025", name="", cycle=CYCLE
)
DATELINE_WINDS_KT = range(40, 140, 10)
DATELINE_STORMS = [
    make_straight_storm(
        14 + index,
        -174 - index,
        wind_ms=wind_kt * KNOT_MS,
        id=f"WP1{index}2024",
        name=f"Twin{'abcdefghij'[index]}",
        cycle=CYCLE + pd.Timedelta(days=4 * index),
    )
    for index, wind_kt in enumerate(DATELINE_WINDS_KT)
]
# By storm id: names that HTML, Markdown and a spreadsheet would interpret.
MARKUP_NAMES = {"S0": "<b>x</b>", "S1": "[x](y)", "S2": "=1+1"}


def write_guidance_data(directory, run_hours=36):
    """Write Gulfie (four cycles of aids, one IFS run), the active Livey and `DISSIPATING`."""
    write_gulf_guidance(directory)
    write_active_storm(directory)
    write_file(directory, "run.grib2", grib.encode_grib(make_run(GULF, hours=run_hours, drift=1)))
    aids = [make_aid(DISSIPATING), make_aid(DISSIPATING, cycle=DISSIPATING.track.stop)]
    rows = "".join(format_deck(aid, DISSIPATING.id, "AVNO") for aid in aids)
    write_file(directory, "dissipating.dat", format_best_deck(DISSIPATING) + rows)
    return directory


def write_run_data(directory):
    """Write Gulfie with two IFS runs and one cycle of GEFS, AVNO and OFCL, and no active storm."""
    storm, aid = SHORT_GULF, make_aid(SHORT_GULF)
    write_file(directory, "b.dat", format_best_deck(storm))
    members = [
        format_deck(
            replace(aid, lon=aid.lon + (index - 6) * aid.lead_h / 200), storm.id, f"AP{index:02d}"
        )
        for index in range(12)
    ]
    official = format_deck(replace(aid, lon=aid.lon + aid.lead_h / 50), storm.id, "OFCL")
    write_file(
        directory, "a.dat", "".join([*members, format_deck(aid, storm.id, "AVNO"), official])
    )
    for hours in (0, 12):
        run = make_run(
            storm, cycle=CYCLE + pd.Timedelta(hours=hours), hours=60, drift=1, seed=hours
        )
        write_file(directory, f"run{hours}.grib2", grib.encode_grib(run))
    return directory


def write_track_only_storms(directory):
    """Write `DATELINE_STORMS`, and a storm of one fix for each of `MARKUP_NAMES`."""
    write_file(directory, "dateline.dat", "".join(map(format_best_deck, DATELINE_STORMS)))
    rows = "".join(
        f"{storm_id},{name},2020-09-0{index + 1}T00,15,{-40 - 20 * index},50\n"
        for index, (storm_id, name) in enumerate(MARKUP_NAMES.items())
    )
    write_file(directory, "markup.csv", f"id,name,time,lat,lon,wind_kt\n{rows}")
    return directory


def write_editable_storm(directory):
    """Write Edith: the decks of Gulfie, which `directory` must contain, a year earlier."""
    for name in ("a.dat", "b.dat"):
        rows = (directory / name).read_text().replace(", 20240", ", 20230")
        write_file(directory, f"edith-{name}", rows.replace("GULFIE", "EDITH"))
    return directory
