"""Services that publish NetCDF or Zarr datasets, from which single planes are read."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from engine.core.fields import Fields, PlaneKey
from engine.core.units import format_cycle
from engine.formats.fields.runs import read_dataset_runs
from engine.remote.http_client import HttpClient, NotPublishedError, ServiceError
from engine.remote.source import RunService, StepDownload, StepLocator

if TYPE_CHECKING:
    import xarray as xr

PACKED_BYTES_PER_POINT = 2.5  # an estimate, since these services do not list chunk sizes
MAX_RUN_LENGTH = pd.Timedelta(days=15)


class DatasetService(RunService):
    """A service whose runs open as xarray datasets."""

    suffix = ".nc"

    @abstractmethod
    def open_dataset(self, client: HttpClient, cycle: pd.Timestamp) -> xr.Dataset:
        """Lazily open a dataset that contains `cycle`."""

    def build_step_locator(
        self, client: HttpClient, cycle: pd.Timestamp, variables: Sequence[str]
    ) -> StepLocator:
        """Return a locator whose downloads re-encode each step as a small NetCDF file."""
        dataset = self.open_dataset(client, cycle)
        dataset.attrs.setdefault("model_name", self.model)
        runs = read_dataset_runs(dataset, self.title, (cycle, cycle + MAX_RUN_LENGTH))

        def locate_step(lead: int) -> StepDownload:
            time = cycle + pd.Timedelta(hours=lead)
            if not runs or runs[0].cycle != cycle or time not in runs[0].times:
                raise NotPublishedError(f"{self.title} has no data for {format_cycle(time)}.")
            run = runs[0]
            keys = [PlaneKey(name, time) for name in variables if run.has_variables((name,), time)]
            size_bytes = round(len(keys) * run.grid.rows * run.grid.cols * PACKED_BYTES_PER_POINT)
            return StepDownload(size_bytes, partial(self._download_step, run, keys))

        return locate_step

    def _download_step(self, run: Fields, keys: list[PlaneKey]) -> bytes:
        from engine.formats.exports.field_netcdf import encode_step_netcdf

        try:
            planes = {key.variable: run.read_plane(key) for key in keys}
        except (OSError, RuntimeError, ValueError) as error:
            raise ServiceError(f"{self.title} sent data that cannot be decoded.") from error
        if not all(np.isfinite(plane).any() for plane in planes.values()):
            raise ServiceError(
                f"{self.title} is missing some of its data for {format_cycle(keys[0].time)}."
            )
        return encode_step_netcdf(run, keys[0].time, planes)
