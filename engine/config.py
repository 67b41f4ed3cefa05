"""The settings, read from `EYEWALL_*` environment variables.

Each entry point calls `load_settings` once, and passes the result to whatever needs it. Importing
this module imports pydantic, so modules on the path of `eyewall --help` import it lazily.
"""

import os
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from engine.exceptions import EyewallError
from engine.utils.paths import resolve_cache_directory, resolve_data_directory

_FALSE_VALUES = ("", "0", "false", "no", "off")
_NOMADS = "https://nomads.ncep.noaa.gov/pub/data/nccf/com"
_GOOGLE = "https://storage.googleapis.com"


def _parse_flag(value: Any) -> Any:
    return value.strip().lower() not in _FALSE_VALUES if isinstance(value, str) else value


def _parse_paths(value: Any) -> tuple[Path, ...]:
    parts = value.split(os.pathsep) if isinstance(value, str) else value
    return tuple(Path(part).expanduser().absolute() for part in parts if part)


def _parse_urls(value: Any) -> tuple[str, ...]:
    urls = value.split(",") if isinstance(value, str) else value
    return tuple(url.strip().rstrip("/") for url in urls)


def _parse_emails(value: Any) -> Any:
    return value.lower().replace(",", " ").split() if isinstance(value, str) else value


type Flag = Annotated[bool, BeforeValidator(_parse_flag)]  # true unless in `_FALSE_VALUES`
type Paths = Annotated[tuple[Path, ...], BeforeValidator(_parse_paths)]  # separated as in PATH
type Mirrors = Annotated[tuple[str, ...], BeforeValidator(_parse_urls)]  # separated by commas


class Settings(BaseSettings):
    """The configuration. A field is read from `EYEWALL_<FIELD>`, unless it has an alias.

    Attributes:
        home: The parent of `cache/` and `data/`, or None for the platform's user directories.
        offline: Whether network access is forbidden, except for a webhook on a loopback host.
        weatherlab: Whether the user has accepted Weather Lab's terms.
        cache_gb: The size to which the download cache is pruned.
        input_directories: The directories that the dashboard reads.
        watch_directories: The directories of a centre's own model, for `--model folder`.
        site_files: The dashboard's tables of alert sites.
        weights: A directory of weights that override the shipped ones.
        units: The default display units, as "mph,nmi".
        webhook: The URL to which alerts are posted.
        password: The dashboard's password.
        editors: The email addresses that may make changes. If empty, every signed-in user may.

    Each `url_*` field lists a service's mirrors, in order of preference.
    """

    model_config = SettingsConfigDict(
        env_prefix="EYEWALL_",
        env_ignore_empty=True,
        enable_decoding=False,
        validate_by_name=True,
        frozen=True,
    )

    home: str | None = None
    offline: Flag = False
    weatherlab: Flag = False
    cache_gb: float = 10
    input_directories: Paths = Field(default=(), validation_alias="EYEWALL_DATA")
    watch_directories: Paths = Field(default=(), validation_alias="EYEWALL_WATCH")
    site_files: Paths = Field(default=(), validation_alias="EYEWALL_SITES")
    weights: Path | None = None
    units: str = ""
    webhook: Annotated[str, BeforeValidator(str.strip)] = Field(default="", repr=False)
    password: str = Field(default="", repr=False)
    editors: Annotated[frozenset[str], BeforeValidator(_parse_emails)] = frozenset()

    url_ecmwf: Mirrors = (
        "https://data.ecmwf.int/forecasts",
        f"{_GOOGLE}/ecmwf-open-data",
        "https://ecmwf-forecasts.s3.eu-central-1.amazonaws.com",
    )
    url_gfs: Mirrors = (
        "https://noaa-gfs-bdp-pds.s3.amazonaws.com",
        f"{_GOOGLE}/global-forecast-system",
        f"{_NOMADS}/gfs/prod",
    )
    url_aigfs: Mirrors = (f"{_NOMADS}/aigfs/prod",)
    url_aiwp: Mirrors = ("https://noaa-oar-mlwp-data.s3.amazonaws.com",)
    url_arco: Mirrors = (
        f"{_GOOGLE}/gcp-public-data-arco-era5/ar/full_37-1h-0p25deg-chunk-1.zarr-v3",
    )
    url_weatherbench: Mirrors = (
        f"{_GOOGLE}/weatherbench2/datasets/era5/1959-2023_01_10-wb13-6h-1440x721_with_derived_variables.zarr",
    )
    url_ncep_tracks: Mirrors = (f"{_NOMADS}/ens_tracker/prod",)
    url_hafs: Mirrors = ("https://noaa-nws-hafs-pds.s3.amazonaws.com",)
    url_jtwc: Mirrors = ("https://www.metoc.navy.mil/jtwc",)
    url_jtwc_relay: Mirrors = ("https://tgftp.nws.noaa.gov/data/raw/wt",)
    url_jma: Mirrors = ("https://www.jma.go.jp/bosai/typhoon/data",)
    url_gibs: Mirrors = ("https://gibs.earthdata.nasa.gov/wms/epsg3857/best",)
    url_nhc: Mirrors = ("https://www.nhc.noaa.gov",)
    url_nhc_atcf: Mirrors = ("https://ftp.nhc.noaa.gov/atcf",)
    url_ucar: Mirrors = ("https://hurricanes.ral.ucar.edu/repository/data",)
    url_ibtracs: Mirrors = (
        "https://www.ncei.noaa.gov/data/international-best-track-archive-for-climate-stewardship-ibtracs/v04r01/access",
    )
    url_weatherlab: Mirrors = ("https://deepmind.google.com/science/weatherlab/download/cyclones",)

    @property
    def cache_directory(self) -> Path:
        """The directory for whatever can be downloaded or computed again."""
        return resolve_cache_directory(self.home)

    @property
    def data_directory(self) -> Path:
        """The directory for user data, which clearing the cache never touches."""
        return resolve_data_directory(self.home)

    @property
    def cache_limit_bytes(self) -> float:
        """`cache_gb` in bytes."""
        return self.cache_gb * 1e9

    def without_secrets(self) -> Self:
        """Return a copy without the password and the webhook, to send to another machine."""
        return self.model_copy(update={"password": "", "webhook": ""})

    def get_mirrors(self, url_key: str) -> tuple[str, ...]:
        """Return the base URLs of the service `url_key`, a key of `DEFAULT_MIRRORS`."""
        return getattr(self, f"url_{url_key.lower()}")


DEFAULT_MIRRORS: dict[str, tuple[str, ...]] = {
    name.removeprefix("url_").upper(): field.default
    for name, field in Settings.model_fields.items()
    if name.startswith("url_")
}


def load_settings() -> Settings:
    """Read the settings from the environment, or raise `EyewallError` if one is invalid."""
    try:
        return Settings()
    except ValidationError as error:
        if any(detail["loc"] == ("cache_gb",) for detail in error.errors()):
            raise EyewallError("EYEWALL_CACHE_GB must be a number of gigabytes.") from None
        raise
