"""Utilities for tests of the live feeds."""

import os

import pandas as pd

from engine.config import load_settings
from engine.core.units import get_utc_now
from tests.support.storms import format_deck, make_aid, make_straight_storm


def publish_storm(replica, lon=-60, basin="AL"):
    """Publish the storm lists with one active storm, and return its cycle and the storm."""
    cycle = (get_utc_now() - pd.Timedelta(hours=8)).floor("6h")
    storm = make_straight_storm(
        20, lon, hours=120, cycle=cycle, id=f"{basin}02{cycle.year}", name="Nadia"
    )
    replica.publish_lists(cycle, [storm])
    return cycle, storm


def age_cache(age_s):
    """Move the modification time of every file in the download cache back by `age_s`."""
    for path in load_settings().cache_directory.rglob("*"):
        stat = path.stat()
        os.utime(path, (stat.st_atime, stat.st_mtime - age_s))


def get_statuses(client):
    """Return the feed statuses of `client` by name."""
    return {status.name: status for status in client.list_statuses()}


def format_aid(storm, cycle, aid):
    """Return the a-deck rows of a forecast of `storm` from `cycle`, as bytes."""
    return format_deck(make_aid(storm, cycle=cycle), storm.id, aid.upper()).encode()


def publish_ncep(replica, cycle, storm, system="gfs", aid="avno"):
    """Publish one file of NCEP's tracker, and return its URL path."""
    directory = f"/ncep_tracks/{system}.{cycle:%Y%m%d/%H}/tctrack"
    path = f"{directory}/{aid}.t{cycle:%H}z.cyclone.trackatcfunix"
    replica.files[path] = format_aid(storm, cycle, aid)
    return path


def publish_cmc(replica, cycle, storm):
    publish_ncep(replica, cycle, storm, "cmce", "cmc")


def publish_hafs(replica, cycle, storm, letter="l"):
    for model in ("hfsa", "hfsb"):
        filename = f"{storm.id[2:4]}{letter}.{cycle:%Y%m%d%H}.{model}.trak.atcfunix"
        replica.files[f"/hafs/{model}/{cycle:%Y%m%d/%H}/{filename}"] = format_aid(
            storm, cycle, model
        )
