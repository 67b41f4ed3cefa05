"""Services that publish GRIB files with indexes, read by HTTP range requests."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import pandas as pd

from engine.remote.http_client import (
    ByteRange,
    HttpClient,
    NotPublishedError,
    ServiceError,
    try_mirrors,
)
from engine.remote.source import RunService, StepDownload, StepLocator

# The size estimate for a file's last message, whose length NOAA's indexes omit.
TYPICAL_MESSAGE_BYTES = 1_000_000


class _MessageLocation(NamedTuple):
    url: str
    byte_range: ByteRange


class IndexedService(RunService):
    """A service that publishes an index beside each GRIB file."""

    url_key: str  # the <NAME> of EYEWALL_URL_<NAME>

    @abstractmethod
    def get_step_paths(self, cycle: pd.Timestamp, lead: int) -> list[tuple[str, str]]:
        """Return `(grib_path, index_path)`, relative to a mirror, for each file of one step."""

    @abstractmethod
    def parse_index(self, index_text: str) -> dict[str, ByteRange]:
        """Return the byte range of each variable in `index_text` that Eyewall recognizes."""

    def build_step_locator(
        self, client: HttpClient, cycle: pd.Timestamp, variables: Sequence[str]
    ) -> StepLocator:
        """Return a locator that reads each step's index, trying the last working mirror first."""
        mirrors = client.get_mirrors(self.url_key)
        preferred_order = list(mirrors)

        def locate_step(lead: int) -> StepDownload:
            nonlocal preferred_order
            locate_messages = partial(
                self._locate_messages, client, self.get_step_paths(cycle, lead), variables
            )
            index_mirror, locations = try_mirrors(
                preferred_order, lambda mirror: (mirror, locate_messages(mirror))
            )
            mirror_order = sorted(mirrors, key=lambda mirror: mirror != index_mirror)
            preferred_order = mirror_order

            def download_from_mirror(mirror: str) -> bytes:
                # Offsets can differ between mirrors, so each is read by its own index.
                messages = locations if mirror == index_mirror else locate_messages(mirror)
                return b"".join(_download_message(client, location) for location in messages)

            size_bytes = sum(length or TYPICAL_MESSAGE_BYTES for _, (_, length) in locations)
            return StepDownload(
                size_bytes, partial(try_mirrors, mirror_order, download_from_mirror)
            )

        return locate_step

    def _locate_messages(
        self,
        client: HttpClient,
        step_paths: list[tuple[str, str]],
        variables: Sequence[str],
        mirror: str,
    ) -> list[_MessageLocation]:
        locations: dict[str, _MessageLocation] = {}
        for grib_path, index_path in step_paths:
            if len(locations) == len(variables):
                break
            try:
                index_text = client.get_bytes(f"{mirror}/{index_path}").decode("ascii")
                byte_ranges = self.parse_index(index_text)
            except (ValueError, KeyError, IndexError, TypeError) as error:
                filename = index_path.rpartition("/")[2]
                raise ServiceError(f"The index {filename} cannot be read.") from error
            locations |= {
                variable: _MessageLocation(f"{mirror}/{grib_path}", byte_ranges[variable])
                for variable in variables
                if variable in byte_ranges
            }
        if "msl" not in locations:
            filename = step_paths[0][0].rpartition("/")[2]
            raise NotPublishedError(f"The index of {filename} lists no sea-level pressure.")
        return list(dict.fromkeys(locations.values()))  # u and v can share one message


def _download_message(client: HttpClient, location: _MessageLocation) -> bytes:
    data = client.get_bytes(location.url, location.byte_range)
    declared_length = int.from_bytes(data[8:16])  # octets 9 to 16 of GRIB2's indicator section
    if not (data.startswith(b"GRIB") and data.endswith(b"7777") and declared_length == len(data)):
        filename = location.url.rpartition("/")[2]
        raise ServiceError(
            f"The index of {filename} is stale: one of its byte ranges is not a GRIB message."
        )
    return data
