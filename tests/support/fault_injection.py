"""A directory whose files are added, truncated, rewritten, corrupted and deleted."""

import numpy as np
import pandas as pd
import psutil

from engine.formats.exports.field_netcdf import convert_to_dataset
from tests.support import grib
from tests.support.storms import (
    CYCLE,
    format_best_deck,
    format_deck,
    make_aid,
    make_run,
    make_straight_storm,
)

STORM = make_straight_storm(23, -87, north=0.5, east=-0.2, hours=72, name="Unruly")
HEADER_BYTES = 200
# The sequence of states that each file cycles through.
FAULT_MODES = ("valid", "truncated", "valid", "corrupt header", "corrupt body", "deleted")


class FaultInjectingDirectory:
    """Each call to `mutate_files` rewrites the files in place, as a non-atomic copy would."""

    def __init__(self, directory):
        self.directory, self.rng, self.iteration = directory, np.random.default_rng(0), 0
        (directory / "b.dat").write_text(format_best_deck(STORM))
        (directory / "valid.grib").write_bytes(grib.encode_grib(make_run(STORM, hours=24)))

    def _build_valid_files(self):
        runs = [
            make_run(STORM, hours=24, cycle=CYCLE + pd.Timedelta(hours=hours), seed=self.iteration)
            for hours in (6, 12, 18)
        ]
        dataset = (
            convert_to_dataset(runs[2])
            .assign_attrs(model="AIFS")
            .assign(label=("time", list("abcde")))
        )
        dataset.to_netcdf(temporary_path := self.directory / ".scratch")
        return {
            "one.grib": grib.encode_grib(runs[0], edition=1),
            "two.grib": grib.encode_grib(runs[1], packing="grid_complex_spatial_differencing"),
            "three.nc": temporary_path.read_bytes(),
            "a.dat": format_deck(
                make_aid(STORM, wind_factor=0.5 + self.iteration % 9 / 20), STORM.id, "AVNO"
            ).encode(),
        }

    def mutate_files(self):
        self.iteration += 1
        (self.directory / f"new{self.iteration}.csv").write_text(
            f"time,lat,lon\n{1900 + self.iteration}-09-01,20,-60\n"
        )
        for index, (name, valid_bytes) in enumerate(self._build_valid_files().items()):
            data = np.frombuffer(valid_bytes, np.uint8).copy()
            fault_mode = FAULT_MODES[(self.iteration + index) % len(FAULT_MODES)]
            match fault_mode:
                case "truncated":
                    data = data[: self.rng.integers(len(data))]
                case "corrupt header":
                    self._corrupt_bytes(data[:HEADER_BYTES], byte_count=12)
                case "corrupt body":
                    self._corrupt_bytes(data, byte_count=16)
            (self.directory / name).write_bytes(data.tobytes())
            if fault_mode == "deleted":
                (self.directory / name).unlink()

    def _corrupt_bytes(self, data, byte_count):
        """Randomize `byte_count` bytes of `data` in place, after the magic number."""
        offsets = self.rng.integers(8, len(data), byte_count)
        data[offsets] = self.rng.integers(256, size=byte_count)


def find_server_process(url):
    """Return the child process that listens on the port of `url`."""
    port = int(url.rpartition(":")[2])
    children = psutil.Process().children()
    return next(
        child
        for child in children
        if any(connection.laddr.port == port for connection in child.net_connections())
    )
