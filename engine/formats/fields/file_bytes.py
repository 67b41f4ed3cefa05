"""Lazy random access to the bytes of a large file.

`mmap` is avoided because it kills the process with SIGBUS if the file is truncated while mapped.
"""

from typing import BinaryIO

SEARCH_BLOCK_BYTES = 1 << 16


class FileBytes:
    """A read-only view of a file that supports slicing and `find`, like `bytes`."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._size = file, file.seek(0, 2)

    def __getitem__(self, span: slice) -> bytes:
        start, stop = (min(max(end, 0), self._size) for end in (span.start, span.stop))
        self._file.seek(start)
        return self._file.read(max(stop - start, 0))

    def find(self, pattern: bytes, start: int) -> int:
        """Return the offset of the first `pattern` at or after `start`, or -1."""
        if self[start : start + len(pattern)] == pattern:
            return start
        while len(block := self[start : start + SEARCH_BLOCK_BYTES]) >= len(pattern):
            if pattern in block:
                return start + block.index(pattern)
            start += len(block) - len(pattern) + 1
        return -1
