"""Add a batch of uploaded files, with a result for each."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from engine.exceptions import EyewallError
from engine.storage.uploads import Upload, UploadReport, UploadStore


class UploadedFile(Protocol):
    """A file in memory, such as Streamlit's `UploadedFile`."""

    name: str

    def getvalue(self) -> bytes:
        """Return the file's content."""


class UploadResult(NamedTuple):
    """The `report` of a file that was added, or the `error` message of one that was rejected."""

    filename: str
    report: UploadReport | None = None
    error: str = ""


def add_uploads(
    store: UploadStore, files: Sequence[UploadedFile], replaces: Upload | None = None
) -> list[UploadResult]:
    """Add `files`, and return their results in the same order.

    A run's wind file is rejected until its pressure file has been added, so in a batch of several
    files each failure is retried once after all the others.
    """
    results = [_try_upload(store, file, replaces) for file in files]
    if len(files) == 1:
        return results
    return [
        _try_upload(store, file, replaces) if result.report is None else result
        for file, result in zip(files, results)
    ]


def _try_upload(store: UploadStore, file: UploadedFile, replaces: Upload | None) -> UploadResult:
    try:
        return UploadResult(file.name, store.add_upload(file.name, file.getvalue(), replaces))
    except EyewallError as error:
        return UploadResult(file.name, error=str(error))
