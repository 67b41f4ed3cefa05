"""Scanning directories for storms, runs and guidance."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from engine.algorithm_version import ALGORITHM_VERSION
from engine.catalog.cache import Catalog, UnmatchedGuidance, load_catalog, save_catalog
from engine.catalog.case_studies import load_case_storms
from engine.catalog.file_contents import ParsedFileCache
from engine.catalog.run_entries import LocalRunEntry
from engine.catalog.track_entries import GuidanceEntry
from engine.core.catalog_entry import CatalogEntry
from engine.core.storm import ATCF_ID, Storm
from engine.core.track import Track
from engine.core.units import HOUR
from engine.exceptions import EyewallError, UnknownFormatError
from engine.formats.fields import runs
from engine.formats.fields.planes import FileIndex
from engine.formats.files import list_files
from engine.formats.tracks.aids import Aid, group_aids, match_aids
from engine.formats.tracks.fixes import SourceRank, TrackFileContents, is_reused_id
from engine.formats.tracks.identity import StormIndex, merge_storms
from engine.formats.tracks.read_report import list_warnings
from engine.model_registry import get_registry_digest
from engine.remote.cache import DownloadCache
from engine.storage.forecast_index import SavedForecastEntry
from engine.utils.hashing import compute_digest
from engine.utils.paths import compute_fingerprint, parse_mtime_ns
from engine.utils.progress import ProgressCallback


class CatalogBuilder:
    """Builds the catalog of the files below `directories`, reading only those that have changed."""

    def __init__(
        self,
        directories: Sequence[Path],
        file_cache: ParsedFileCache,
        download_cache: DownloadCache,
    ) -> None:
        self._directories = directories
        self._file_cache = file_cache
        self._download_cache = download_cache
        self._previous: Catalog | None = None

    def scan_directories(self, progress: ProgressCallback) -> Catalog:
        """Return the catalog of every file that is now in the directories."""
        errors: list[str] = []
        directories = filter(Path.exists, self._directories)
        files = [file for directory in directories for file in list_files(directory, errors)]
        return self.build_catalog(files, progress, listing_errors=errors)

    def build_catalog(
        self,
        files: Iterable[Path],
        progress: ProgressCallback,
        base: Catalog | None = None,
        listing_errors: Sequence[str] = (),
    ) -> Catalog:
        """Return the catalog of `files`, merged into `base` or by default the case studies.

        If nothing has changed, the result is the previous one, or its copy in the download cache.
        """
        fingerprints = {}
        for file in files:
            with suppress(OSError):  # deleted since it was listed
                fingerprints[file] = compute_fingerprint(file)
        if base and not fingerprints:
            return base
        base_identity = (
            base.identity if base else [(storm.id, storm.name) for storm in load_case_storms()]
        )
        identity = compute_digest(
            ALGORITHM_VERSION,
            get_registry_digest(),
            base_identity,
            list(fingerprints.values()),
            *listing_errors,
        )
        catalog = self._previous or load_catalog(self._download_cache, self._directories)
        if catalog is None or catalog.identity != identity:
            self._file_cache.evict_deleted_files(fingerprints, self._directories)
            base = base or _build_case_study_catalog()
            catalog = _scan_files(self._file_cache, fingerprints, identity, progress, base)
            catalog.errors.extend(listing_errors)
            save_catalog(self._download_cache, self._directories, catalog)
        self._previous = catalog
        return catalog


def _build_case_study_catalog() -> Catalog:
    ranks: dict[str, int] = {storm.source: SourceRank.AGENCY for storm in load_case_storms()}
    return Catalog(list(load_case_storms()), [], {}, [], [], ranks, "")


def _scan_files(
    file_cache: ParsedFileCache,
    fingerprints: dict[Path, str],
    identity: str,
    progress: ProgressCallback,
    base: Catalog,
) -> Catalog:
    indexes, contents, errors = {}, {}, list(base.errors)
    for file_number, (file, file_fingerprint) in enumerate(fingerprints.items()):
        progress(file_number / len(fingerprints))
        result = file_cache.read_file(file, file_fingerprint)
        if isinstance(result, FileIndex):
            indexes[str(file)] = result
        elif isinstance(result, TrackFileContents):
            contents[str(file)] = result
            errors += list_warnings(result)
        elif not isinstance(result, UnknownFormatError):
            errors.append(str(result))
    newest_first = sorted(contents, key=lambda file: -parse_mtime_ns(fingerprints[Path(file)]))
    records = [contents[file].storms for file in newest_first]
    records.append(
        [
            (SourceRank(base.source_ranks[base_storm.source]), base_storm)
            for base_storm in base.storms
            if base_storm.fix != "none"
        ]
    )
    ranks: dict[str, int] = {}
    for rank, storm in (record for file_records in records for record in file_records):
        ranks[storm.source] = max(rank, ranks.get(storm.source, 0))
    storms = merge_storms(records)
    aids, unmatched_guidance = _match_guidance_entries(contents, storms, base)
    disturbances = _build_disturbances(unmatched_guidance, storms, aids)
    run_entries = base.runs + _assemble_run_entries(indexes, errors)
    return Catalog(
        storms + disturbances, run_entries, dict(aids), unmatched_guidance, errors, ranks, identity
    )


def _assemble_run_entries(indexes: dict[str, FileIndex], errors: list[str]) -> list[LocalRunEntry]:
    """Return an entry for each run in `indexes`, and append any problems to `errors`."""
    assembly_errors: list[EyewallError] = []
    entries = [
        LocalRunEntry.from_fields(run)
        for run in runs.assemble_runs(indexes, errors=assembly_errors)
        if run.analysis or run.times[0] - run.cycle <= runs.MAX_ANALYSIS_GAP
    ]
    errors += map(str, assembly_errors)
    errors += (f"{file} is cut short." for file in indexes if indexes[file].is_truncated)
    return entries


def _match_guidance_entries(
    contents: dict[str, TrackFileContents], storms: list[Storm], base: Catalog
) -> tuple[dict[str, list[CatalogEntry]], list[UnmatchedGuidance]]:
    """Return the guidance and saved entries by storm ID, and the guidance that matches no storm."""
    entries: dict[str, list[CatalogEntry]] = defaultdict(list)
    for storm in storms:
        entries[storm.id] += _get_inherited_entries(storm, base)
    unmatched_guidance = _match_base_guidance(base, storms, entries)

    file_by_track = {track: file for file, parsed in contents.items() for track in parsed.guidance}
    # Keyed on the first track. Matched aids are popped, which leaves the unmatched ones.
    aids = {
        tracks[0]: (origin, tracks)
        for origin, tracks in group_aids(file_by_track)
        if origin.kind != "simulated"
    }
    for (_, tracks), storm in match_aids(list(aids.values()), storms):
        entries[storm.id].append(_make_guidance_entry(aids.pop(tracks[0]), file_by_track))
    for origin, tracks in aids.values():
        entry = _make_guidance_entry((origin, tracks), file_by_track)
        first = min(tracks, key=lambda track: track.time[0])
        unmatched_guidance.append(
            UnmatchedGuidance(entry, first.lead_h[0], first.lat[0], first.lon[0])
        )

    for storm, entry in _iter_saved_entries(contents, storms):
        entries[storm.id].append(entry)
    return {storm_id: group for storm_id, group in entries.items() if group}, unmatched_guidance


def _match_base_guidance(
    base: Catalog, storms: list[Storm], entries: dict[str, list[CatalogEntry]]
) -> list[UnmatchedGuidance]:
    """Add `base.unmatched_guidance` to `entries` where it matches a new storm; return the rest."""
    base_storms = set(base.storms)
    new_storm_index = StormIndex(storm for storm in storms if storm not in base_storms)
    remaining = []
    for unmatched in base.unmatched_guidance:
        entry, lead_h, lat, lon = unmatched
        cycle = entry.cycle.to_datetime64()
        storm = new_storm_index.find_storm(entry.storm, cycle, cycle + lead_h * HOUR, lat, lon)
        if storm is None:
            remaining.append(unmatched)
        elif all(existing.origin != entry.origin for existing in entries[storm.id]):
            entries[storm.id].append(entry)
    return remaining


def _get_inherited_entries(storm: Storm, base: Catalog) -> list[CatalogEntry]:
    """Return the entries in `base` under any ID of `storm`, except those of a disturbance."""
    storm_ids = [storm.id, *(storm_id for storm_id in storm.aliases if not is_reused_id(storm_id))]
    return [
        entry
        for storm_id in storm_ids
        if storm_id not in base.disturbance_ids
        for entry in base.aids.get(storm_id, ())
    ]


def _make_guidance_entry(aid: Aid, file_by_track: dict[Track, str]) -> CatalogEntry:
    origin, tracks = aid
    files = tuple(dict.fromkeys(file_by_track[track] for track in tracks))
    hours = float(max(track.lead_h[-1] for track in tracks))
    stages = tuple({track.stage: None for track in tracks})
    return GuidanceEntry(
        origin, tracks[0].base_time, hours=hours, files=files, storm=tracks[0].storm, stages=stages
    )


def _iter_saved_entries(
    contents: dict[str, TrackFileContents], storms: list[Storm]
) -> Iterator[tuple[Storm, CatalogEntry]]:
    saved = [
        (file, forecast) for file, parsed in contents.items() for forecast in parsed.saved_forecasts
    ]
    index = StormIndex(storms if saved else ())
    for file, forecast in saved:
        if not forecast.simulated and (storm := index.find_by_forecast(forecast)):
            entry = SavedForecastEntry(
                forecast.origin,
                forecast.cycle,
                hours=forecast.hours,
                files=(file,),
                stages=forecast.stages,
                record=forecast.record,
            )
            yield storm, entry


def _build_disturbances(
    unmatched_guidance: list[UnmatchedGuidance],
    storms: list[Storm],
    aids: dict[str, list[CatalogEntry]],
) -> list[Storm]:
    """Return a storm for each numbered system that has only guidance, and add it to `aids`."""
    used_ids = {storm.id for storm in storms}
    used_ids |= {entry.storm for entries in aids.values() for entry in entries}
    unmatched_by_label: dict[str, list[UnmatchedGuidance]] = defaultdict(list)
    for unmatched in unmatched_guidance:
        label = unmatched.entry.storm
        if label not in used_ids and ATCF_ID.fullmatch(label) and not is_reused_id(label):
            unmatched_by_label[label].append(unmatched)
    disturbances = []
    for label, group in unmatched_by_label.items():
        if initial_fixes := [
            _make_initial_fix(unmatched) for unmatched in group if unmatched.lead_h == 0
        ]:
            disturbances.append(Storm.from_disturbance(label, initial_fixes))
            aids[label] = [unmatched.entry for unmatched in group]
    return disturbances


def _make_initial_fix(unmatched: UnmatchedGuidance) -> Track:
    lat, lon = np.array([[unmatched.lat], [unmatched.lon]])
    return Track(np.array([unmatched.entry.cycle.to_datetime64()]), lat, lon)
