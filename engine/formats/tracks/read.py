"""Reading of storms and guidance from files and directories, with formats detected by content."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from engine.climatology.best_tracks import load_archived_storms
from engine.core.forecast import Forecast
from engine.core.storm import Storm
from engine.core.track import Track
from engine.exceptions import EyewallError, UnknownFormatError
from engine.formats import saved_forecast
from engine.formats.files import (
    REPLACEMENT_CHARACTER,
    Paths,
    check_utf8,
    detect_container,
    list_files,
    read_text,
    resolve_paths,
)
from engine.formats.tables.workbook import read_sheets_as_csv
from engine.formats.tracks import atcf, cma_jma, hurdat2, jma_forecast, jtwc, nhc_list, tcvitals
from engine.formats.tracks.aids import deduplicate_guidance
from engine.formats.tracks.fixes import SourceRank, TrackFileContents
from engine.formats.tracks.identity import merge_storms
from engine.formats.tracks.read_report import describe_files, list_warnings
from engine.utils.isolation import PARALLEL_DECODERS, SERIAL_DECODER
from engine.utils.process import DECODER_THREAD_COUNT

logger = logging.getLogger("eyewall")
# Files with these suffixes are read ahead on threads. BUFR with another suffix is read serially.
BUFR_SUFFIXES = (".bufr", ".bufr4", ".bin")
_SIGNATURE_SEARCH_CHARACTERS = 20_000
_LINE_FORMATS = (
    (atcf.SIGNATURE, atcf.read_atcf),
    (jtwc.SIGNATURE, jtwc.read_jtwc),
    (hurdat2.SIGNATURE, hurdat2.read_hurdat2),
    (tcvitals.SIGNATURE, tcvitals.read_tcvitals),
    (cma_jma.SIGNATURE, cma_jma.read_cma_jma),
)


def read_track_file(path: Path) -> TrackFileContents:
    """Read one track file of any supported format.

    Raises:
        UnknownFormatError: If the file is empty or is not a track file.
        EyewallError: If it is corrupt or ambiguous.
    """
    match detect_container(path):
        case "netcdf":
            from engine.formats.tracks.track_netcdf import read_track_netcdf

            return SERIAL_DECODER.run(path, read_track_netcdf, path)
        case "bufr":
            from engine.formats.tracks.bufr import read_bufr

            return PARALLEL_DECODERS.run(path, read_bufr, path)
        case "xlsx":
            return _read_workbook(path)
        case "zip":
            raise UnknownFormatError(f"{path} is a ZIP file; unpack it first.")
        case "grib" | "zarr":
            raise UnknownFormatError(f"{path} holds fields, not tracks.")
        case _:
            return read_track_text(read_text(path), str(path))


def _read_workbook(path: Path) -> TrackFileContents:
    """Read each sheet as a separate table, noting the sheets that have no tracks."""
    contents, sheets, sheet_errors = TrackFileContents(), read_sheets_as_csv(path), []
    for title, text in sheets.items():
        try:
            contents.extend(
                read_track_text(text, f"{path}, sheet {title}" if len(sheets) > 1 else str(path))
            )
        except UnknownFormatError as error:
            sheet_errors.append(error)
            contents.notes.append(f"It leaves out the sheet '{title}'.")
    if len(sheet_errors) == len(sheets):
        raise sheet_errors[0] if sheet_errors else UnknownFormatError(f"{path} is empty.")
    return contents


def read_track_text(text: str, file: str) -> TrackFileContents:
    """Parse `text` in any supported text format. `file` names it in messages.

    Raises:
        UnknownFormatError: If `text` is empty or has no supported format.
        EyewallError: If it is corrupt or ambiguous.
    """
    head = text[:_SIGNATURE_SEARCH_CHARACTERS]
    if len(text) == len(head) and all(
        line.startswith("#") or not line.strip() for line in head.split("\n")
    ):
        raise UnknownFormatError(f"{file} is empty.")
    if head.lstrip().startswith("{"):
        from engine.formats.tracks.geojson import read_geojson

        if nhc_list.SIGNATURE in head:
            return nhc_list.read_nhc_list(text, file)
        if saved_forecast.FORMAT in head[:100]:
            forecast = saved_forecast.deserialize_forecast(text, file)
            return TrackFileContents(saved_forecasts=[forecast])
        return read_geojson(text, file)
    if head.lstrip().startswith("[") and jma_forecast.SIGNATURE in head:
        if '"position"' not in head:
            raise UnknownFormatError(
                f"{file} contains only JMA's track geometry; pass its specifications.json."
            )
        return jma_forecast.read_jma_forecast(text, file)
    for signature, reader in _LINE_FORMATS:
        if signature.search(head):
            return _read_line_format(reader, text, file)
    from engine.formats.tracks.delimited import read_delimited
    from engine.formats.tracks.sheet import Sheet

    if REPLACEMENT_CHARACTER in text:
        try:
            Sheet(text, file)
        except UnknownFormatError as error:
            raise UnknownFormatError(
                f"{file} is not UTF-8 text; if it is a table, save it as CSV UTF-8."
            ) from error
    return read_delimited(check_utf8(text, file), file)


def _read_line_format(
    reader: Callable[[str, str], TrackFileContents], text: str, file: str
) -> TrackFileContents:
    """Call `reader`. In ATCF and TCVitals, whose rows are independent, skip non-UTF-8 lines."""
    if REPLACEMENT_CHARACTER not in text or reader not in (atcf.read_atcf, tcvitals.read_tcvitals):
        return reader(check_utf8(text, file), file)
    lines = text.split("\n")
    contents = reader(
        "\n".join("" if REPLACEMENT_CHARACTER in line else line for line in lines), file
    )
    for line_number, line in enumerate(lines, 1):
        if REPLACEMENT_CHARACTER in line:
            contents.skip_row(file, line_number, "it is not UTF-8 text")
    return contents


def _iter_readers(files: Sequence[Path]) -> Iterator[Callable[[], TrackFileContents]]:
    """Yield a callable that returns the contents of each file. BUFR is decoded concurrently."""
    with ThreadPoolExecutor(DECODER_THREAD_COUNT) as pool:
        bufr_files = (file for file in files if file.suffix.lower() in BUFR_SUFFIXES)
        futures = {file: pool.submit(read_track_file, file) for file in bufr_files}
        for file in files:
            yield futures[file].result if file in futures else partial(read_track_file, file)


def read_tracks(
    paths: Paths, archive: bool = False
) -> tuple[list[Storm], list[Track], list[Forecast]]:
    """Return the storms, guidance tracks and saved forecasts in files and directories.

    The read report is logged at INFO, and skipped data at WARNING. With `archive`, the shipped best
    tracks are merged with the storms in the files.

    Raises:
        EyewallError: If a file named in `paths` cannot be read, or there are no tracks.
    """
    input_paths = resolve_paths(paths)
    contents_by_file, warnings = {}, []
    files = list(dict.fromkeys(file for path in input_paths for file in list_files(path)))
    for file, reader in zip(files, _iter_readers(files)):
        try:
            contents_by_file[str(file)] = reader()
        except EyewallError as error:
            is_ignorable = len(input_paths) > 1 and str(error).endswith("is empty.")
            if file in input_paths and not is_ignorable:
                raise
            if isinstance(error, UnknownFormatError):  # a directory may hold unrelated files
                logger.debug("%s", error)
            else:
                warnings.append(str(error))
    all_contents = list(contents_by_file.values())
    warnings += [warning for contents in all_contents for warning in list_warnings(contents)]
    if input_paths and not any(
        contents.storms or contents.guidance or contents.saved_forecasts
        for contents in all_contents
    ):
        names = ", ".join(map(str, input_paths[:3]))
        raise EyewallError(" ".join([f"There are no tracks in {names}.", *warnings[:1]]))
    for summary in describe_files(contents_by_file):
        logger.info("%s", summary)
    for warning in warnings:
        logger.warning("%s", warning)
    archived_records = (
        [[(SourceRank.AGENCY, storm) for storm in load_archived_storms()]] if archive else []
    )
    storms = merge_storms([contents.storms for contents in all_contents] + archived_records)
    guidance = [track for contents in all_contents for track in contents.guidance]
    return (
        storms,
        guidance,
        [forecast for contents in all_contents for forecast in contents.saved_forecasts],
    )


def read_storms(paths: Paths, archive: bool = False) -> list[Storm]:
    """Read observed storms from best-track and fix files of any supported format.

    Records of the same storm are merged. Skipped rows and files are reported to the `eyewall`
    logger.

    Args:
        paths: One or more files or directories. Directories are searched recursively.
        archive: Whether to include the best tracks that ship with Eyewall.

    Returns:
        One storm per system, sorted by start time.

    Raises:
        EyewallError: If a path does not exist, a file named in `paths` cannot be read, or there
            is no observed fix.
    """
    storms = read_tracks(paths, archive)[0]
    if not storms:
        raise EyewallError("The tracks given hold forecasts only, with no observed fix.")
    return storms


def read_guidance(paths: Paths) -> list[Track]:
    """Read forecast tracks from a-decks, tables, ECMWF BUFR or Eyewall's own output.

    Skipped rows and files are reported to the `eyewall` logger.

    Args:
        paths: One or more files or directories. Directories are searched recursively.

    Returns:
        One track for each storm, model, stage, cycle and member.

    Raises:
        EyewallError: If a path does not exist, a file named in `paths` cannot be read, or there
            is no forecast.
    """
    _, guidance, forecasts = read_tracks(paths)
    for forecast in sorted(forecasts, key=lambda forecast: forecast.precedence):
        guidance += forecast.all_tracks
    if not guidance:
        raise EyewallError("The files given hold observed fixes only, with no forecast.")
    return deduplicate_guidance(guidance)
