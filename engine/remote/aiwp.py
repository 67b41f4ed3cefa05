"""NOAA and CIRA's AI weather prediction (AIWP) archive: GraphCast, Pangu and Aurora."""

from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from engine.core.units import format_cycle, to_utc
from engine.remote.datasets import DatasetService
from engine.remote.http_client import HttpClient, ServiceError, try_mirrors

if TYPE_CHECKING:
    import xarray as xr


class AiwpService(DatasetService):
    """One AIWP model. `code` is its prefix in the archive's paths."""

    cycle_interval_h = 12
    delay_h = 6.0
    credit = (
        "AIWP reforecasts from NOAA and CIRA (doi:10.1175/BAMS-D-24-0057.1), modified by Eyewall."
    )

    def __init__(self, model: str, code: str, first_cycle: str) -> None:
        self.name = model.lower()
        self.title = self.model = model
        self.code = code
        self.first_cycle = to_utc(first_cycle)

    def open_dataset(self, client: HttpClient, cycle: pd.Timestamp) -> xr.Dataset:
        """Open the run that was initialized from the IFS analysis, or else from the GFS one."""
        import xarray as xr

        from engine.remote.remote_files import open_remote_file

        # Runs from the GFS analysis have more gaps.
        products = [f"{self.code}_{analysis}" for analysis in ("IFS", "GFS")]
        paths = [
            f"{product}/{cycle:%Y/%m%d}/{product}_{cycle:%Y%m%d%H}_f000_f240_06.nc"
            for product in products
        ]
        file = try_mirrors(client.build_urls("AIWP", *paths), partial(open_remote_file, client))
        try:
            dataset = xr.open_dataset(file, engine="h5netcdf", cache=False, decode_timedelta=False)
        except (OSError, ValueError) as error:
            raise ServiceError(
                f"The {self.title} file for {format_cycle(cycle)} is not valid NetCDF."
            ) from error
        return dataset.assign_attrs(initialization_time=cycle.isoformat())
