"""Track feeds that NOAA's trackers write row by row: NCEP's, CMC's and HAFS's."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from engine.core.forecast import FULL_LENGTH_H
from engine.core.storm import ATCF_ID, Storm
from engine.core.units import get_utc_now, to_utc
from engine.exceptions import EyewallError
from engine.model_registry import get_model_info
from engine.remote.cache import get_age_s, is_revalidated
from engine.remote.feed_client import (
    DEFAULT_MAX_AGE_S,
    FeedClient,
    Validator,
    filter_errors,
    filter_successes,
    run_concurrently,
)
from engine.remote.http_client import NotPublishedError, OfflineError
from engine.remote.track_feed import HOUR, TrackFeed
from engine.remote.truncation import check_last_row

COMPLETION_MARGIN_H = 3.0  # a run may still grow this long after its typical delay
NCEP_RETENTION = pd.Timedelta(days=2)
MIN_MEMBER_FRACTION = 2 / 3  # NCEP publishes members gradually; with fewer, a run is not used
RECENT_RUN_MAX_AGE_S = 4 * DEFAULT_MAX_AGE_S
HAFS_MODELS = ("HFSA", "HFSB")
HAFS_FIRST_CYCLE = to_utc("2023-06-01")
# The letters that follow a storm's number. An ATCF id does not say which of two applies.
_BASIN_LETTERS = {"AL": "l", "EP": "e", "CP": "c", "WP": "w", "IO": "ba", "SH": "sp"}
_AID_AND_LEAD = re.compile(rb"^(?:[^,\n]*,){4} *(\w+), *(\d+),", re.MULTILINE)


class _GrowingTrackFeed(TrackFeed):
    """An ATCF file that is visible while it is written.

    A file that ends between rows looks complete. It is therefore downloaded again until the run is
    past its completion time and two downloads are identical.
    """

    is_append_only = True

    def _get_max_age_s(self, cycle: pd.Timestamp, cached_path: Path) -> float:
        run_age = get_utc_now() - cycle
        if run_age > NCEP_RETENTION:
            return math.inf
        if not is_revalidated(cached_path):
            rows = _AID_AND_LEAD.findall(cached_path.read_bytes())
            return RECENT_RUN_MAX_AGE_S if self._is_full_length(rows) else DEFAULT_MAX_AGE_S
        run_age_at_download = run_age - pd.Timedelta(seconds=round(get_age_s(cached_path)))
        max_delay = (get_model_info(self.model).delay_h + COMPLETION_MARGIN_H) * HOUR
        return math.inf if run_age_at_download > max_delay else RECENT_RUN_MAX_AGE_S

    def _is_full_length(self, rows: list[tuple[bytes, bytes]]) -> bool:
        """Return whether `rows`, each an aid and a lead, end at `FULL_LENGTH_H` or later."""
        return bool(rows) and int(rows[-1][1]) >= FULL_LENGTH_H


@dataclass(frozen=True)
class NcepTrackFeed(_GrowingTrackFeed):
    """A deterministic or ensemble-mean track from NCEP's tracker.

    NCEP deletes it after `NCEP_RETENTION`, so each download is copied to the client's archive.
    """

    aid: str

    @property
    def first_cycle(self) -> pd.Timestamp:
        """The earliest cycle that NCEP still serves."""
        return get_utc_now() - NCEP_RETENTION

    @property
    def filename(self) -> str:
        """The aid's name, such as "avno.atcf"."""
        return f"{self.aid}.atcf"

    @property
    def system(self) -> str:
        """The prefix of the feed's directories on NOMADS."""
        return self.model.lower()

    def build_urls(self, client: FeedClient, cycle: pd.Timestamp, aid: str = "") -> list[str]:
        """Return the URLs of `aid`, which defaults to the feed's own."""
        directory = f"{self.system}.{cycle:%Y%m%d/%H}/tctrack"
        return client.build_urls(
            "NCEP_TRACKS", f"{directory}/{aid or self.aid}.t{cycle:%H}z.cyclone.trackatcfunix"
        )

    def download_cycle(self, client: FeedClient, cycle: pd.Timestamp, validate: Validator) -> bytes:
        """Download and archive the file of `cycle` or, if NCEP lacks it, read the archived one."""
        archive = client.track_archive
        if archive and cycle < self.first_cycle:
            return validate(archive.read_file(cycle, self.filename))
        try:
            data = self._download_from_ncep(client, cycle, validate)
        except (NotPublishedError, OfflineError):
            if archive and archive.has_file(cycle, self.filename):
                return validate(archive.read_file(cycle, self.filename))
            raise
        if archive and data:
            try:
                archive.store_file(cycle, self.filename, data)
            except EyewallError as error:
                client.notes.append(f"{self.title} were not archived: {error}")
        return data

    def _download_from_ncep(
        self, client: FeedClient, cycle: pd.Timestamp, validate: Validator
    ) -> bytes:
        return client.download_from_mirrors(self.build_urls(client, cycle), validate)

    def _is_retained(self, client: FeedClient, cycle: pd.Timestamp) -> bool:
        archive = client.track_archive
        return cycle >= self.first_cycle or bool(archive and archive.has_file(cycle, self.filename))


class CmcTrackFeed(NcepTrackFeed):
    """The Canadian global model, which NCEP tracks at 00Z and 12Z."""

    cycle_interval_h = 12
    is_always_run = False

    @property
    def system(self) -> str:
        """The directory prefix, which it shares with its ensemble."""
        return "cmce"


@dataclass(frozen=True)
class NcepMemberFeed(NcepTrackFeed):
    """An NCEP ensemble, whose member files are cached as one. `aid` is the first member."""

    other_aids: Sequence[str]

    @property
    def title(self) -> str:
        """The feed's name in reports, distinct from that of the ensemble mean."""
        return f"{self.model} members"

    def _download_from_ncep(
        self, client: FeedClient, cycle: pd.Timestamp, validate: Validator
    ) -> bytes:
        """Download and concatenate the members, and note the first that fails.

        The first is requested alone, so that an unpublished run costs NOMADS only one request.
        """
        tasks = [
            partial(
                client.download_from_mirrors,
                self.build_urls(client, cycle, aid),
                partial(check_last_row, filename=f"{aid}.atcf"),
            )
            for aid in (self.aid, *self.other_aids)
        ]
        results = [tasks[0](), *run_concurrently(tasks[1:])]
        failures = filter_errors(results)
        errors = [error for error in failures if not isinstance(error, NotPublishedError)]
        if len(failures) > (1 - MIN_MEMBER_FRACTION) * len(results):
            raise (errors or failures)[0]
        if errors:
            client.notes.append(
                f"{len(errors)} of {len(results)} {self.title} are missing: {errors[0]}"
            )
        return validate(b"".join(data + b"\n" for data in filter_successes(results) if data))

    def _is_full_length(self, rows: list[tuple[bytes, bytes]]) -> bool:
        """Return whether every member has a row."""
        return len({aid for aid, _ in rows}) > len(self.other_aids)


@dataclass(frozen=True)
class HafsTrackFeed(_GrowingTrackFeed):
    """HAFS-A or HAFS-B for the storm whose ATCF id is `storm_id`. It is run only on request."""

    storm_id: str
    is_always_run = False

    @property
    def first_cycle(self) -> pd.Timestamp:
        """The start of its first operational season."""
        return HAFS_FIRST_CYCLE

    @property
    def filename(self) -> str:
        """The model and the storm, such as "hfsa-al092026.atcf"."""
        return f"{self.model}-{self.storm_id}.atcf".lower()

    def build_urls(self, client: FeedClient, cycle: pd.Timestamp) -> list[str]:
        """Return a URL for each basin letter that the storm may have."""
        model, number = self.model.lower(), self.storm_id[2:4]
        paths = (
            f"{model}/{cycle:%Y%m%d/%H}/{number}{letter}.{cycle:%Y%m%d%H}.{model}.trak.atcfunix"
            for letter in _BASIN_LETTERS[self.storm_id[:2]]
        )
        return client.build_urls("HAFS", *paths)


def list_hafs_feeds(storm: Storm) -> list[HafsTrackFeed]:
    """Return the HAFS feeds of `storm`, or none if it has no ATCF id."""
    for storm_id in (storm.id, *storm.aliases):
        if ATCF_ID.fullmatch(storm_id) and storm_id[:2] in _BASIN_LETTERS:
            return [HafsTrackFeed(model, storm_id) for model in HAFS_MODELS]
    return []
