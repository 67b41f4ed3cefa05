"""Assembly of indexed planes into runs, and selection of one run. Runs are never mixed."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from engine.core import limits
from engine.core.fields import RAIN, Fields, PartialDecoder, PlaneKey
from engine.core.grid import Grid
from engine.core.storm import Storm
from engine.core.units import TimeRange, format_cycle
from engine.exceptions import EyewallError, UnknownFormatError
from engine.formats.fields.duplicate_runs import split_duplicate_runs
from engine.formats.fields.planes import FileIndex, PlaneEntry
from engine.formats.files import Paths, detect_container, list_files, resolve_paths
from engine.utils.hashing import compute_digest
from engine.utils.paths import compute_fingerprint
from engine.utils.process import DECODER_THREAD_COUNT
from engine.utils.text import format_count, format_truncated_list

if TYPE_CHECKING:
    import xarray as xr

logger = logging.getLogger("eyewall")
MAX_LISTED_VARIABLES = 8  # unused variables named in a read report
MAX_ANALYSIS_GAP = pd.Timedelta(hours=48)  # a longer gap starts a new series of analyses
MAX_LISTED_RUNS = 6
MAX_LISTED_LEADS = 24


def index_file(path: Path, period: TimeRange | None = None) -> FileIndex:
    """Index the planes of a GRIB, NetCDF or Zarr file.

    `period` restricts the index of a long NetCDF or Zarr series to the runs that start within it.

    Raises:
        UnknownFormatError: If `path` has another format.
        EyewallError: If it is corrupt or unsupported.
    """
    container = detect_container(path)
    if container == "grib":
        return _index_grib(path, compute_fingerprint(path))
    if container not in ("netcdf", "zarr", "zip"):
        raise UnknownFormatError(f"{path} is not a GRIB, NetCDF or Zarr file.")
    from engine.formats.fields.array_files import index_netcdf, index_zarr, index_zip

    match container:
        case "netcdf":
            return index_netcdf(path, period)
        case "zarr":
            return index_zarr(path, period)
        case "zip":
            return index_zip(path, period)


@lru_cache(512)
def _index_grib(path: Path, _fingerprint: str) -> FileIndex:
    """Index a GRIB file. `_fingerprint` invalidates the cache when the file changes."""
    from engine.formats.fields.grib import index_grib

    return index_grib(path)


def read_runs(paths: Paths, period: TimeRange | None = None, stores: bool = True) -> list[Fields]:
    """Read every model run and series of analyses in GRIB, NetCDF or Zarr files.

    Only metadata is read; planes are decoded on demand. Within a directory, files of other formats
    are ignored, and corrupt files are logged and skipped.

    Args:
        paths: One or more files or directories. Directories are searched recursively.
        period: The earliest and latest cycle to index in NetCDF and Zarr. By default, all.
        stores: Whether to include Zarr stores.

    Returns:
        The runs that have sea-level pressure, sorted by cycle and then by model.

    Raises:
        EyewallError: If a path does not exist, a file named in `paths` cannot be read, or there
            is no run with sea-level pressure.
    """
    input_paths = resolve_paths(paths)
    files = list(
        dict.fromkeys(
            file for path in input_paths for file in list_files(path) if stores or not file.is_dir()
        )
    )

    fingerprints: dict[str, str] = {}

    def try_index(file: Path) -> FileIndex | EyewallError:
        try:
            fingerprints[str(file)] = compute_fingerprint(file)
            return index_file(file, period)
        except OSError as error:
            return EyewallError(f"Cannot read {file}: {error.strerror}.")
        except EyewallError as error:
            if file in input_paths:
                raise
            return error

    with ThreadPoolExecutor(DECODER_THREAD_COUNT) as pool:
        results = dict(zip(files, pool.map(try_index, files)))
    indexes = {str(file): index for file, index in results.items() if isinstance(index, FileIndex)}
    # The exact type excludes `UnknownFormatError`: a directory may hold unrelated files.
    errors = [error for error in results.values() if type(error) is EyewallError]
    runs = assemble_runs(indexes, fingerprints, errors)
    if not runs:
        names = ", ".join(map(str, input_paths[:3]))
        if truncated_files := [file for file, index in indexes.items() if index.is_truncated]:
            raise EyewallError(
                f"{truncated_files[0]} is cut short before its first step of sea-level pressure."
            )
        if errors:
            raise errors[0]
        if period and indexes:
            raise EyewallError(
                f"There is no sea-level pressure field in {names} for {format_cycle(period[0])}."
            )
        raise EyewallError(
            f"There is no {'sea-level pressure field' if indexes else 'GRIB, NetCDF or Zarr'} in"
            f" {names}."
        )
    for file_error in errors:
        logger.warning("%s", file_error)
    return runs


def read_dataset_runs(
    dataset: xr.Dataset, name: str = "the dataset", period: TimeRange | None = None
) -> list[Fields]:
    """Return the runs in an xarray Dataset, which may use any supported variable aliases."""
    from engine.formats.fields.arrays import index_dataset, read_plane

    index = index_dataset(dataset, name, period, partial(read_plane, dataset, name))
    return assemble_runs({name: index}, {name: name} if "://" in name else None)


def assemble_runs(
    indexes: dict[str, FileIndex],
    fingerprints: dict[str, str] | None = None,
    errors: list[EyewallError] | None = None,
) -> list[Fields]:
    """Group the planes of `indexes` into runs, sorted by cycle and then by model.

    Args:
        indexes: The index of each file, by path.
        fingerprints: The fingerprint of each file, by path. Without it, runs get no identity.
        errors: If given, the error for an invalid run is appended to it instead of raised.
    """
    groups: dict[tuple[str, Grid], list[PlaneEntry]] = defaultdict(list)
    for index in indexes.values():
        for entry in index.entries:
            groups[entry.model, entry.grid].append(entry)
    truncated_files = [file for file, index in indexes.items() if index.is_truncated]
    runs = []
    by_cycle = (run for group in groups.values() for run in _group_by_cycle(group))
    separated_runs = [
        (cycle, run_entries)
        for cycle, entries in by_cycle
        for run_entries in split_duplicate_runs(entries)
    ]
    for close in {index.close for index in indexes.values() if index.close}:
        close()
    for cycle, entries in separated_runs:
        try:
            if any(entry.variable == "msl" for entry in entries):
                runs.append(_build_run(entries, cycle, truncated_files, indexes, fingerprints))
        except EyewallError as error:
            if errors is None:
                raise
            errors.append(EyewallError(f"{entries[0].file}: {error}"))
    return sorted(runs, key=lambda run: (run.cycle, run.model, -len(run.planes)))


def _group_by_cycle(
    entries: list[PlaneEntry],
) -> Iterable[tuple[pd.Timestamp | None, list[PlaneEntry]]]:
    """Yield the forecasts by cycle, then each contiguous series of analyses with cycle None."""
    entries = _infer_missing_cycles(entries)
    forecast_cycles = {
        entry.cycle
        for entry in entries
        if entry.cycle not in (None, entry.time) and entry.variable not in RAIN
    }
    groups: dict[pd.Timestamp | None, list[PlaneEntry]] = defaultdict(list)
    for entry in entries:
        groups[entry.cycle if entry.cycle in forecast_cycles else None].append(entry)
    analyses = sorted(groups.pop(None, []), key=lambda entry: entry.time)
    yield from groups.items()
    break_indices = [
        index
        for index in range(1, len(analyses))
        if analyses[index].time - analyses[index - 1].time > MAX_ANALYSIS_GAP
    ]
    for first, last in pairwise([0, *break_indices, len(analyses)]):
        yield None, analyses[first:last]


def _infer_missing_cycles(entries: list[PlaneEntry]) -> list[PlaneEntry]:
    """Use each file's first time as its cycle, if files without cycles are overlapping runs.

    They are if two start at different times and have several valid times in common.
    """
    times: dict[str, set[pd.Timestamp]] = defaultdict(set)
    for entry in entries:
        if entry.cycle is None and entry.model != "ERA5":
            times[entry.file].add(entry.time)
    time_sets = sorted(times.values(), key=min)
    if not any(
        min(earlier) != min(later) and len(earlier & later) > 1
        for earlier, later in pairwise(time_sets)
    ):
        return entries
    starts = {file: min(file_times) for file, file_times in times.items()}
    return [entry._replace(cycle=starts.get(entry.file, entry.cycle)) for entry in entries]


def _build_run(
    entries: list[PlaneEntry],
    cycle: pd.Timestamp | None,
    truncated_files: list[str],
    indexes: dict[str, FileIndex],
    fingerprints: dict[str, str] | None,
) -> Fields:
    selected: dict[PlaneKey, PlaneEntry] = {}
    for entry in sorted(entries, key=lambda entry: entry.rank):
        selected.setdefault(PlaneKey(entry.variable, entry.time, entry.member), entry)
    files = tuple(dict.fromkeys(entry.file for entry in selected.values()))
    start = min(key.time for key in selected if key.variable == "msl") if cycle is None else cycle
    first = entries[0]
    if cycle is not None:
        limits.check_size_limit(
            len({key.time for key in selected}), limits.MAX_STEPS, f"steps in the run in {files[0]}"
        )
    directories = {Path(file).parent for file in files}
    truncated_files = [file for file in truncated_files if Path(file).parent in directories]
    notes = [f"{file} is cut short, so its last fields are missing." for file in truncated_files]
    files = tuple(dict.fromkeys((*files, *truncated_files)))
    planes = {key: PartialDecoder(entry.decode) for key, entry in selected.items()}
    model = first.model
    if model in ("IFS", "AIFS") and len({key.member for key in selected}) > 1:
        model += " ENS"
    kwargs: dict = {
        "analysis": cycle is None,
        "files": files,
        "read_report": _describe_variable_mapping(
            selected.values(), [indexes[file] for file in files]
        ),
        "notes": (*notes, *_describe_missing_steps(selected, start)),
    }
    if fingerprints is not None:
        kwargs["identity"] = compute_run_identity(
            model, cycle, first.grid, map(fingerprints.__getitem__, files)
        )
    if close := next(filter(None, (indexes[file].close for file in files)), None):
        kwargs["close"] = close
    return Fields(model, start, first.grid, planes, **kwargs)


def _describe_variable_mapping(entries: Iterable[PlaneEntry], indexes: Sequence[FileIndex]) -> str:
    """Describe which source variable supplies each field, and which variables are unused."""
    source_names = {entry.variable: entry.source_name for entry in entries}
    used = ", ".join(
        f"{source_name} as {name}" if source_name else name
        for name, source_name in source_names.items()
    )
    unused = list(dict.fromkeys(name for index in indexes for name in index.unused_variables))
    unused_text = (
        f" It leaves out {format_truncated_list(unused, MAX_LISTED_VARIABLES)}." if unused else ""
    )
    return f"It reads {used}.{unused_text}"


def describe_run(run: Fields) -> str:
    """Return the read report of `run`: its members, steps, resolution and variables."""
    title = run.title[0].upper() + run.title[1:]
    span = " to ".join(map(format_cycle, sorted({run.times[0], run.times[-1]})))
    members = f"{len(run.members)} members, " if len(run.members) > 1 else ""
    steps = format_count(len(run.times), "step")
    return (
        f"{title}: {members}{steps} from {span}, at {run.grid.dlat:g}°. {run.read_report}".strip()
    )


def compute_run_identity(
    model: str, cycle: pd.Timestamp | None, grid: Grid, fingerprints: Iterable[str]
) -> str:
    """Return the `Fields.identity` of a run in files with these `fingerprints`.

    `cycle` is None for analyses.
    """
    return compute_digest(model, cycle, grid, sorted(fingerprints))


def _describe_missing_steps(
    entries: dict[PlaneKey, PlaneEntry], start: pd.Timestamp
) -> Iterable[str]:
    """Yield a note on the steps that have other fields but lack pressure or 10 m wind."""
    times = {key.time for key in entries if key.variable not in RAIN}
    for variable, long_name in (("msl", "sea-level pressure"), ("v10", "10 m wind")):
        file_by_time = {
            key.time: entry.file for key, entry in entries.items() if key.variable == variable
        }
        if file_by_time and (missing := sorted(times - file_by_time.keys())):
            leads = [f"{(time - start).total_seconds() / 3600:g}" for time in missing]
            leads_text = ", ".join(
                leads if len(leads) <= MAX_LISTED_LEADS else [*leads[:3], "...", leads[-1]]
            )
            yield f"{file_by_time[max(file_by_time)]} has no {long_name} at {leads_text} h."


def select_run(
    runs: Sequence[Fields], cycle: pd.Timestamp | None = None, storms: Sequence[Storm] = ()
) -> Fields:
    """Return the run that starts at `cycle`, using `storms` to choose among several.

    A series of analyses is restarted at `cycle`, or else at the first time that covers a storm.

    Raises:
        EyewallError: If no run starts at `cycle`, or the choice is ambiguous.
    """
    candidates = list(runs)
    if cycle is not None:
        candidates = [
            run.with_start_time(cycle)
            for run in runs
            if run.cycle == cycle or (run.analysis and cycle in run.times)
        ]
        if not candidates:
            raise EyewallError(
                f"No run starts at {format_cycle(cycle)}; the files hold {_format_run_list(runs)}."
            )
    if len(candidates) > 1 and storms:
        candidates = [
            run for run in candidates if any(find_first_cycle(run, storm) for storm in storms)
        ] or candidates
    if len({(run.model, run.cycle) for run in candidates}) > 1:
        hint = (
            "choose one by its cycle"
            if len({run.cycle for run in candidates}) > 1
            else "give the files of only one"
        )
        raise EyewallError(f"The files hold {_format_run_list(candidates)}; {hint}.")
    run = candidates[0]
    for other in candidates[1:]:
        logger.warning(
            "%s is on another grid than %s, and is not used.", other.files[0], run.files[0]
        )
    if cycle is None and run.analysis:
        return run.with_start_time(
            min(filter(None, (find_first_cycle(run, storm) for storm in storms)), default=run.cycle)
        )
    return run


def find_first_cycle(run: Fields, storm: Storm) -> pd.Timestamp | None:
    """Return the earliest cycle at which `storm` is active inside the run's grid, or None."""
    if run.times[-1] < storm.track.start or run.cycle > storm.track.stop + MAX_ANALYSIS_GAP:
        return None
    for time in run.times if run.analysis else [run.cycle]:
        if storm.is_active_at(time) and (past := storm.track.truncate_at(time)):
            is_usable_start = past.stop == time or not run.analysis or len(run.times) < 6
            if is_usable_start and run.grid.contains_point(past.lat[-1], past.lon[-1], margin=2):
                return time
    return None


def _format_run_list(runs: Sequence[Fields]) -> str:
    omitted_count = len(runs) - MAX_LISTED_RUNS
    suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
    return ", ".join(run.title for run in runs[:MAX_LISTED_RUNS]) + suffix
