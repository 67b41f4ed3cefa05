"""ERA5 analyses, from the ARCO and WeatherBench2 stores."""

from typing import TYPE_CHECKING

import pandas as pd

from engine.core.units import to_utc
from engine.remote.datasets import DatasetService
from engine.remote.http_client import HttpClient, try_mirrors

if TYPE_CHECKING:
    import xarray as xr


class Era5Service(DatasetService):
    """One Zarr store of ERA5."""

    model = "ERA5"
    delay_h = 5 * 24.0
    # A chunk holds every level, so one wind component at one time costs up to 154 MB.
    fetches_steering_winds = False
    credit = (
        "Contains modified Copernicus Climate Change Service information (ERA5), under CC BY 4.0."
    )

    def __init__(
        self, name: str, title: str, url_key: str, first_cycle: str, last_cycle: str = "2200-01-01"
    ) -> None:
        self.name = name
        self.title = title
        self.url_key = url_key
        self.first_cycle = to_utc(first_cycle)
        self.last_cycle = to_utc(last_cycle)

    def open_dataset(self, client: HttpClient, cycle: pd.Timestamp) -> xr.Dataset:
        """Open the store, which contains every cycle."""
        from engine.remote.remote_files import open_zarr_store

        return try_mirrors(
            client.get_mirrors(self.url_key), lambda url: open_zarr_store(url, client)
        )

    def find_latest_cycle(
        self, client: HttpClient, hours: float = 0
    ) -> tuple[pd.Timestamp, list[str]]:
        """Return the store's last valid time, with no warnings."""
        return to_utc(self.open_dataset(client, self.first_cycle).indexes["time"][-1]), []
