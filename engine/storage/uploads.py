"""The upload store: files that users add through the dashboard.

A file is validated before it is stored. A replaced or removed file is moved to another directory,
from which it can be restored.
"""

import hashlib
import logging
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from engine.core import limits
from engine.core.origin import Origin
from engine.core.storm import Storm
from engine.exceptions import EyewallError, UnknownFormatError
from engine.formats.fields.planes import FileIndex
from engine.formats.fields.runs import assemble_runs, describe_run, index_file
from engine.formats.files import detect_container, read_text
from engine.formats.tracks.aids import group_aids
from engine.formats.tracks.read import read_track_file
from engine.formats.tracks.read_report import describe_contents, list_warnings
from engine.model_registry import make_origin
from engine.utils.caching import ResultCache
from engine.utils.hashing import compute_digest
from engine.utils.paths import (
    compute_fingerprint,
    strip_directory,
    truncate_filename,
    write_bytes_atomic,
)

REPORT_CACHE_SIZE = 512
MAX_RUNS_DESCRIBED = 3
CONTENT_HASH_LENGTH = 12
LINK_HEADER = "eyewall-upload-replacement 1"  # the format and its version; two keys follow
_FIELD_CONTAINERS = ("grib", "netcdf", "zip")
# The dot of a suffix that would make the scanner skip the file as an incomplete download.
_PARTIAL_SUFFIX_DOT = re.compile(r"\.(?=(filepart|part|partial|crdownload|tmp)$)")

logger = logging.getLogger("eyewall")


class Upload(NamedTuple):
    """An uploaded file, in a directory that is named by the hash of its content."""

    path: Path
    time: pd.Timestamp

    @property
    def key(self) -> str:
        """The unique id, "<hash>/<filename>"."""
        return f"{self.path.parent.name}/{self.path.name}"


class UploadReport(NamedTuple):
    """The result of reading an upload.

    `content_keys` identifies its storms, guidance or runs. It distinguishes a corrected version of
    a file from an unrelated file with the same name. `origins` are those of its guidance or runs.
    """

    summary: str
    warnings: Sequence[str] = ()
    content_keys: frozenset[str] = frozenset()
    origins: frozenset[Origin] = frozenset()


class RemovedInputs(NamedTuple):
    """The union of the `content_keys` and of the `origins` of the removed uploads."""

    content_keys: frozenset[str] = frozenset()
    origins: frozenset[Origin] = frozenset()

    def contains_storm(self, storm: Storm) -> bool:
        """Return whether a removed upload has fixes of `storm`."""
        return _make_storm_key(storm) in self.content_keys

    def contains_source(self, origin: Origin) -> bool:
        """Return whether a removed upload has the guidance or run of `origin`, from any fix."""
        return Origin(origin.model, origin.kind, origin.cycle) in self.origins


class UploadStore:
    """The uploads under `data_directory`. An instance caches the report of each file."""

    def __init__(self, data_directory: Path) -> None:
        self.directory = data_directory / "uploads"
        self._removed_directory = data_directory / "removed-uploads"
        self._link_directory = data_directory / "upload-replacements"
        self._reports = ResultCache(REPORT_CACHE_SIZE)

    def list_uploads(self, removed: bool = False) -> list[Upload]:
        """Return the current uploads, or the `removed` ones, newest first."""
        uploads = []
        for path in self._get_directory(removed).glob("*/[!.]*"):
            with suppress(OSError):  # moved since the glob
                uploads.append(Upload(path, pd.Timestamp(path.stat().st_mtime_ns)))
        return sorted(uploads, key=lambda upload: upload.time, reverse=True)

    def add_upload(self, name: str, data: bytes, replaces: Upload | None = None) -> UploadReport:
        """Validate and store `data` under a sanitized `name`.

        It supersedes `replaces`, and any upload with the same name and overlapping content.

        Raises:
            EyewallError: If the file is too large or unusable. The store is then unchanged.
        """
        limits.check_size_limit(len(data) / 1e6, limits.MAX_UPLOAD_MB, f"MB in {name}")
        filename = _sanitize_filename(name)
        with tempfile.TemporaryDirectory() as staging_directory:
            staged_path = Path(staging_directory, filename)
            write_bytes_atomic(staged_path, data)
            report = self._inspect_file(staged_path)

        path = self.directory / hashlib.sha256(data).hexdigest()[:CONTENT_HASH_LENGTH] / filename
        superseded = [
            upload
            for upload in self.list_uploads()
            if upload.path != path
            and (upload == replaces or self._is_version_of(upload, filename, report))
        ]
        write_bytes_atomic(path, data)
        summary = report.summary
        for upload in superseded:
            self._replace_upload(upload, path)
            summary += f" It replaces the earlier {upload.path.name}."
        return report._replace(summary=summary)

    def move_upload(self, upload: Upload, removed: bool) -> None:
        """Remove `upload` if `removed` is true, and otherwise restore it.

        Restoring removes every other version of the file, whether it replaced `upload` or was
        replaced by it. The restored upload becomes the newest, so it wins over an equal source.
        """
        if removed:
            self._move_file(upload, removed=True)
            return
        report, version_keys = self.inspect_upload(upload), self._find_linked_keys(upload.key)
        restored_path = self._move_file(upload, removed=False)
        for other in self.list_uploads():
            if other.path != restored_path and (
                other.key in version_keys or self._is_version_of(other, upload.path.name, report)
            ):
                self._move_file(other, removed=True)

    def collect_removed_inputs(self) -> RemovedInputs:
        """Return what the removed uploads contain and the current ones do not."""
        if not (removed := list(map(self.inspect_upload, self.list_uploads(removed=True)))):
            return RemovedInputs()
        current = list(map(self.inspect_upload, self.list_uploads()))
        return RemovedInputs(
            frozenset(key for report in removed for key in report.content_keys).difference(
                *(report.content_keys for report in current)
            ),
            frozenset(origin for report in removed for origin in report.origins).difference(
                *(report.origins for report in current)
            ),
        )

    def _is_version_of(self, upload: Upload, filename: str, report: UploadReport) -> bool:
        return upload.path.name == filename and bool(
            self.inspect_upload(upload).content_keys & report.content_keys
        )

    def _replace_upload(self, upload: Upload, replacement_path: Path) -> None:
        """Remove `upload`, and record that `replacement_path` is another version of it."""
        keys = [upload.key, replacement_path.relative_to(self.directory).as_posix()]
        link_path = self._link_directory / f"{compute_digest(keys)}.txt"
        write_bytes_atomic(link_path, "\n".join([LINK_HEADER, *keys]).encode())
        self._move_file(upload, removed=True)

    def _find_linked_keys(self, key: str) -> set[str]:
        """Return `key` and the keys that a chain of replacements connects to it."""
        links = [
            set(read_text(path).split("\n")[1:]) for path in self._link_directory.glob("*.txt")
        ]
        keys = {key}
        while new_keys := set().union(*(link for link in links if link & keys)) - keys:
            keys |= new_keys
        return keys

    def _move_file(self, upload: Upload, removed: bool) -> Path:
        target = self._get_directory(removed) / upload.key
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(upload.path, target)
            if not removed:
                os.utime(target)
        except OSError as error:
            raise EyewallError(f"Cannot move {upload.path.name}: {error.strerror}.") from error
        with suppress(OSError):  # not empty, if the same content was uploaded under another name
            upload.path.parent.rmdir()
        return target

    def inspect_upload(self, upload: Upload) -> UploadReport:
        """Return the report for `upload`. A read error becomes the report's warning."""
        try:
            return self._reports.get_or_compute(
                compute_fingerprint(upload.path), lambda: self._inspect_file(upload.path)
            )
        except (EyewallError, OSError) as error:
            return UploadReport("It gives nothing.", [str(error)])

    def _get_directory(self, removed: bool) -> Path:
        return self._removed_directory if removed else self.directory

    def _inspect_file(self, path: Path) -> UploadReport:
        """Read `path` as tracks or fields. Messages give its name, never the server's directory."""
        try:
            try:
                report = _inspect_track_file(path)
            except UnknownFormatError:
                if detect_container(path) not in _FIELD_CONTAINERS:
                    raise
                report = self._inspect_field_file(path)
        except EyewallError as error:
            raise EyewallError(strip_directory(str(error), path)) from error
        return report._replace(
            summary=strip_directory(report.summary, path),
            warnings=[strip_directory(warning, path) for warning in report.warnings],
        )

    def _inspect_field_file(self, path: Path) -> UploadReport:
        """Report on the runs in `path`. Without sea-level pressure, it must extend an upload."""
        index = index_file(path)
        if index.is_truncated:
            raise EyewallError(f"{path} is cut short; copy or download it again.")
        indexes = {str(path): index}
        if not any(entry.variable == "msl" for entry in index.entries):
            indexes |= self._index_field_uploads()
        runs = [run for run in assemble_runs(indexes) if str(path) in run.files]
        if not runs:
            raise EyewallError(
                f"{path} makes no run: it has no sea-level pressure, and adds to no upload that"
                " has."
            )
        return UploadReport(
            " ".join(map(describe_run, runs[:MAX_RUNS_DESCRIBED])),
            [note for run in runs for note in run.notes],
            frozenset(f"{run.title} {run.times}" for run in runs),
            frozenset(
                make_origin(run.model, run.cycle, "analysis" if run.analysis else "run")
                for run in runs
            ),
        )

    def _index_field_uploads(self) -> dict[str, FileIndex]:
        indexes = {}
        for upload in self.list_uploads():
            if detect_container(upload.path) in _FIELD_CONTAINERS:
                try:
                    indexes[str(upload.path)] = index_file(upload.path)
                except EyewallError as error:  # as for a NetCDF file of tracks
                    logger.debug("%s has no fields: %s", upload.path, error)
        return indexes


def _sanitize_filename(name: str) -> str:
    """Return a safe, non-hidden filename for the client-supplied `name`."""
    basename = name.replace("\\", "/").rpartition("/")[2]
    filename = truncate_filename(re.sub(r"[^\w.-]", "_", basename)).lstrip(".")
    return _PARTIAL_SUFFIX_DOT.sub("_", filename) or "upload"


def _inspect_track_file(path: Path) -> UploadReport:
    contents = read_track_file(path)
    warnings = list_warnings(contents)
    if not (contents.storms or contents.guidance or contents.saved_forecasts):
        raise EyewallError(" ".join([f"{path} holds no track that can be read.", *warnings[:1]]))
    content_keys = {_make_storm_key(storm) for _, storm in contents.storms}
    content_keys |= {f"{track.storm} {track.model} {track.cycle}" for track in contents.guidance}
    origins = frozenset(origin for origin, _ in group_aids(contents.guidance))
    return UploadReport(describe_contents(contents), warnings, frozenset(content_keys), origins)


def _make_storm_key(storm: Storm) -> str:
    return f"{storm.name or storm.id} {storm.season}"
