"""The merged storm list of all warning centres, ATCF decks, and the IBTrACS archive."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import pandas as pd

from engine.core.activity import MAX_CURRENT_FIX_AGE, is_active, is_current, is_invest
from engine.core.basins import BASINS
from engine.core.storm import ATCF_ID, Storm
from engine.core.units import format_age, get_utc_now
from engine.exceptions import EyewallError
from engine.formats.files import read_text
from engine.formats.tracks.fixes import TrackFileContents
from engine.formats.tracks.identity import merge_storms
from engine.remote import warning_centres
from engine.remote.feed_client import (
    FEEDS_DIRECTORY,
    Feed,
    FeedClient,
    Validator,
    filter_errors,
    filter_successes,
    run_concurrently,
)
from engine.remote.http_client import NotPublishedError, ServiceError, try_mirrors
from engine.remote.overflow import write_temporary_file
from engine.remote.truncation import check_last_row
from engine.remote.warning_centres import YEAR_OVERLAP_DAYS

AIDS_MAX_AGE_S = 20 * 60
ARCHIVE_MAX_AGE_S = 7 * 24 * 3600
MAX_FIX_AGE = pd.Timedelta(days=2)  # if no fix is newer, the feeds may be stale
MAX_FALLBACK_AGE_S = 3 * 3600  # a cached storm list that is older may lack a new storm
NHC_BASIN_CODES = ("NA", "EP")
JTWC_BASIN_CODES = ("WP", "NI", "SI", "SP")
_DECK_FEEDS = {
    "a": Feed("a-decks", is_optional=True),
    "b": Feed("b-decks", is_optional=True, is_append_only=True),
}
_IBTRACS_FEED = Feed("IBTrACS")

type _StormListFetcher = Callable[[], list[TrackFileContents]]


@dataclass
class StormFeedClient(FeedClient):
    """A feed client that merges the centres' storms. `fetch_current_storms` sets its fields."""

    current_storms: list[Storm] = field(default_factory=list)
    advisories: list[TrackFileContents] = field(default_factory=list)
    unavailable_basins: dict[str, str] = field(default_factory=dict)  # basin code -> reason

    def fetch_active_storms(self) -> list[Storm]:
        """Return the storms that are active now, in all basins."""
        return list(filter(is_active, self.fetch_current_storms()))

    def fetch_current_storms(self) -> list[Storm]:
        """Return the active storms, invests and post-tropical storms, merged with their b-decks.

        Official forecasts are fetched too, into `advisories`.

        Raises:
            ServiceError: If every storm list fails.
        """
        storm_files = _StormFileFetcher(self)
        all_contents = self._fetch_storm_lists(storm_files.fetch_list_with_files)
        storms = merge_storms([contents.storms for contents in all_contents])
        latest_fix_time = max((storm.track.stop for storm in storms), default=get_utc_now())
        if (age := get_utc_now() - latest_fix_time) > MAX_FIX_AGE:
            self.notes.append(
                f"The newest fix in the feeds is {format_age(age)} old: the tropics are quiet, or"
                " the feeds are stale."
            )
        storm_files.fetch_files(storms)
        all_contents += storm_files.collect_contents(storms)
        self.advisories = [contents for contents in all_contents if contents.guidance]
        self.current_storms = list(
            filter(is_current, merge_storms([contents.storms for contents in all_contents]))
        )
        return self.current_storms

    def _fetch_storm_lists(
        self, run_fetcher: Callable[[_StormListFetcher], list[TrackFileContents]]
    ) -> list[TrackFileContents]:
        fetchers: list[_StormListFetcher] = [
            lambda: [warning_centres.fetch_nhc_storms(self)],
            lambda: warning_centres.fetch_jtwc_bulletins(self),
            self._fetch_vitals,
            lambda: warning_centres.fetch_jma_forecasts(self),
        ]
        nhc, jtwc, vitals, jma = results = run_concurrently(
            partial(run_fetcher, fetcher) for fetcher in fetchers
        )
        nhc_entry = f"{FEEDS_DIRECTORY}/{warning_centres.NHC_LIST_ENTRY}"
        vitals_entry = f"{FEEDS_DIRECTORY}/tcvitals-{get_utc_now().year}.dat"
        if failure := self._describe_failure(nhc, nhc_entry):
            self._mark_basins_unavailable(NHC_BASIN_CODES, "NHC's list", failure)
        failure = self._describe_failure(jtwc, warning_centres.JTWC_LIST_ENTRY)
        if failure and self._describe_failure(vitals, vitals_entry):
            self._mark_basins_unavailable(
                JTWC_BASIN_CODES, "JTWC's list, and TCVitals too,", failure
            )
        elif isinstance(jtwc, EyewallError):
            self.notes.append(f"JTWC's official forecasts are missing: {jtwc}")
        if isinstance(jma, EyewallError) and "WP" not in self.unavailable_basins:
            self.notes.append(f"JMA's official forecasts are missing: {jma}")
        if not filter_successes(results):
            raise ServiceError(f"No basin's storms are known. {nhc}")
        return [
            contents for feed_contents in filter_successes(results) for contents in feed_contents
        ]

    def _describe_failure(
        self, result: list[TrackFileContents] | EyewallError, entry_name: str
    ) -> str:
        """Return why a storm list is unreliable, or "" if it is current."""
        if isinstance(result, EyewallError):
            return str(result)
        is_stale = self.fallback_ages_s.get(entry_name, 0) > MAX_FALLBACK_AGE_S
        return "only a stale cached copy is available." if is_stale else ""

    def _mark_basins_unavailable(self, basins: tuple[str, ...], feed: str, failure: str) -> None:
        *others, last = (BASINS[basin] for basin in basins)
        note = (
            f"Storms of the {', '.join(others)} and {last} are unknown, as {feed} failed: {failure}"
        )
        self.unavailable_basins |= dict.fromkeys(basins, note)
        self.notes.append(note)

    def _fetch_vitals(self) -> list[TrackFileContents]:
        """Return UCAR's TCVitals, plus NCEP's if UCAR's have no recent fix."""
        years = {get_utc_now().year, (get_utc_now() - pd.Timedelta(days=YEAR_OVERLAP_DAYS)).year}
        results = run_concurrently(
            partial(warning_centres.fetch_ucar_vitals, self, year) for year in sorted(years)
        )
        last_fix_times = [
            storm.track.stop
            for contents in filter_successes(results)
            for _, storm in contents.storms
        ]
        if not last_fix_times or get_utc_now() - max(last_fix_times) > MAX_CURRENT_FIX_AGE:
            results += run_concurrently([partial(warning_centres.fetch_ncep_vitals, self)])
        current_year_result, ncep_results = results[len(years) - 1], results[len(years) :]
        if isinstance(current_year_result, EyewallError) and not filter_successes(ncep_results):
            raise current_year_result
        return filter_successes(results)

    def fetch_deck(self, kind: str, storm: Storm | str) -> TrackFileContents:
        """Return the a-deck (guidance) or b-deck (best track) of `storm`; `kind` is "a" or "b"."""
        return self.fetch_tracks(_DECK_FEEDS[kind], *_locate_deck(self, kind, storm))

    def fetch_recent_aids(self, storm: Storm) -> TrackFileContents:
        """Return the a-deck rows since yesterday. Parsing a full a-deck can take many seconds."""
        filename, urls = _locate_deck(self, "a", storm)
        today = get_utc_now().floor("D")

        def download_recent_rows(validate: Validator) -> bytes:
            since = today - pd.Timedelta(days=1)
            return self.download_from_mirrors(
                urls,
                lambda deck: validate(_filter_rows_since(check_last_row(deck, filename), since)),
            )

        return self.fetch_tracks_with(
            _DECK_FEEDS["a"],
            f"live/{today:%Y%m%d%H}/{Path(filename).stem}.atcf",
            download_recent_rows,
            AIDS_MAX_AGE_S,
        )

    def fetch_ibtracs(self, season: int | None = None) -> TrackFileContents:
        """Return the smallest IBTrACS subset that contains `season`."""
        subset = "last3years"
        if season is not None and season < get_utc_now().year - 2:
            subset = "since1980" if season >= 1980 else "ALL"
        filename = f"IBTrACS.{subset}.v04r01.nc"
        urls = self.build_urls("IBTRACS", f"netcdf/{filename}")

        def download_with_all_retries(validate: Validator) -> bytes:  # no poll waits for it
            return try_mirrors(urls, lambda url: validate(self.http_client.get_bytes(url)))

        return self.fetch_tracks_with(
            _IBTRACS_FEED, filename, download_with_all_retries, ARCHIVE_MAX_AGE_S
        )


class _StormFileFetcher:
    """Fetches each numbered storm's b-deck and NHC forecast once, as soon as any list names it.

    A centre's files therefore never wait for another centre's list.
    """

    def __init__(self, client: StormFeedClient) -> None:
        self._client = client
        self._requested_ids: set[str] = set()
        self._results: dict[str, list[TrackFileContents | EyewallError]] = {}  # by storm id
        self._lock = threading.Lock()

    def fetch_list_with_files(self, fetch_list: _StormListFetcher) -> list[TrackFileContents]:
        """Return the result of `fetch_list`, after fetching the files of its storms."""
        all_contents = fetch_list()
        self.fetch_files(storm for contents in all_contents for _, storm in contents.storms)
        return all_contents

    def fetch_files(self, storms: Iterable[Storm]) -> None:
        """Fetch the files of those `storms` that no earlier call has requested."""
        with self._lock:
            new_storms = {
                storm.id: storm
                for storm in filter(_has_storm_files, storms)
                if storm.id not in self._requested_ids
            }
            self._requested_ids.update(new_storms)
        run_concurrently(partial(self._fetch_storm_files, storm) for storm in new_storms.values())

    def collect_contents(self, storms: Iterable[Storm]) -> list[TrackFileContents]:
        """Return the fetched files of the merged `storms`, and add a note for each failure."""
        all_contents = []
        for storm in filter(_has_storm_files, storms):
            deck, *forecasts = results = self._results[storm.id]
            if isinstance(deck, EyewallError) and not isinstance(deck, NotPublishedError):
                self._client.notes.append(f"The b-deck of {storm.title} is missing: {deck}")
            if is_active(storm) and not warning_centres.has_left_nhc_area(storm):
                self._client.notes += [
                    f"NHC's forecast of {storm.title} is missing: {error}"
                    for error in filter_errors(forecasts)
                ]
            all_contents += filter_successes(results)
        return all_contents

    def _fetch_storm_files(self, storm: Storm) -> None:
        tasks = [partial(self._client.fetch_deck, "b", storm)]
        if storm.id[:2] in warning_centres.NHC_BASINS:
            tasks.append(partial(warning_centres.fetch_nhc_forecast, self._client, storm))
        self._results[storm.id] = run_concurrently(tasks)


def _has_storm_files(storm: Storm) -> bool:
    return bool(ATCF_ID.match(storm.id)) and is_current(storm) and not is_invest(storm)


def _locate_deck(client: FeedClient, kind: str, storm: Storm | str) -> tuple[str, list[str]]:
    """Return the deck's filename and its candidate URLs, NHC's first while NHC updates it."""
    storm_id = storm if isinstance(storm, str) else storm.id
    if not (match := ATCF_ID.match(storm_id.upper())):
        raise EyewallError(f"{storm_id} has no ATCF id, so it has no deck to fetch.")
    filename, year = f"{kind}{match[0].lower()}.dat", int(match[3])
    years = (year, year - 1) if match[1] == "SH" else (year,)  # southern seasons span two years
    nhc_paths = (
        f"btk/{filename}" if kind == "b" else f"aid_public/{filename}.gz",
        f"archive/{year}/{filename}.gz",
    )
    ucar_paths = [f"adecks_open/{filename}"] if kind == "a" else []
    ucar_paths += [f"{kind}decks_open/{season}/{filename}" for season in years]
    nhc_urls = (
        client.build_urls("NHC_ATCF", *nhc_paths) if match[1] in warning_centres.NHC_BASINS else []
    )
    ucar_urls = client.build_urls("UCAR", *ucar_paths)
    if isinstance(storm, Storm) and warning_centres.has_left_nhc_area(storm) and is_current(storm):
        return filename, ucar_urls + nhc_urls
    return filename, nhc_urls + ucar_urls


def _filter_rows_since(deck: bytes, since: pd.Timestamp) -> bytes:
    # `read_text` decompresses, and needs a file.
    with write_temporary_file("a-deck", deck) as path:
        try:
            rows = (row.split(",", 3) for row in read_text(path).splitlines())
        except EyewallError as error:
            raise ServiceError("The downloaded a-deck cannot be read.") from error
    first_cycle = f"{since:%Y%m%d%H}"
    return "".join(
        ",".join(row) + "\n" for row in rows if len(row) > 3 and row[2].strip() >= first_cycle
    ).encode()
