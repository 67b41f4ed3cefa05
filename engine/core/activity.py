"""Predicates that classify a storm as current, active or an invest."""

import re

import pandas as pd

from engine.core.storm import Storm
from engine.core.track import TROPICAL_STATUSES
from engine.core.units import get_utc_now

MAX_CURRENT_FIX_AGE = pd.Timedelta(hours=18)
_ACTIVE_STATUSES = (*TROPICAL_STATUSES, "DB", "LO", "")


def is_invest(storm: Storm) -> bool:
    """Return whether `storm` has an invest number (90 to 99) in its ATCF id."""
    return bool(re.match(r"[A-Z]{2}9\d{5}", storm.id))


def is_current(storm: Storm) -> bool:
    """Return whether `storm` has an observed fix within `MAX_CURRENT_FIX_AGE` of now.

    Invests and post-tropical systems qualify. Dissipated systems (status DS) do not.
    """
    is_recent = get_utc_now() - storm.track.stop <= MAX_CURRENT_FIX_AGE
    return is_recent and storm.fix == "observed" and storm.track.status[-1] != "DS"


def is_active(storm: Storm) -> bool:
    """Return whether `storm` is current, is not an invest, and is not extratropical."""
    return is_current(storm) and not is_invest(storm) and storm.track.status[-1] in _ACTIVE_STATUSES
