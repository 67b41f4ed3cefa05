"""Loading the monitored sites, so that an invalid row or file does not affect the others."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from engine.config import Settings
from engine.exceptions import EyewallError
from engine.formats.sites import read_site_rows
from engine.geography.gazetteer import find_place
from engine.geography.sites import Site
from engine.storage.alerts import AlertStore
from engine.storage.sites import SiteStore
from engine.utils.paths import strip_directory


class SiteTable(NamedTuple):
    """The valid sites, and a message for each row or file that is not monitored.

    The messages are shown to viewers, so they name a file without its directory.
    """

    sites: Sequence[Site] = ()
    problems: Sequence[str] = ()


def load_site_table(file: Path) -> SiteTable:
    """Read `file`, without duplicates. A place name that is not in the gazetteer is a problem.

    Raises:
        EyewallError: If `file` cannot be read, or has no valid row.
    """
    sites_by_line, row_errors = read_site_rows(file)
    sites = []
    for line_number, site in sites_by_line.items():
        try:
            if isinstance(site.place, str):
                find_place(site.place)
        except EyewallError as error:
            row_errors.append(f"line {line_number}: {error}")
        else:
            sites.append(site)
    if not sites:
        raise EyewallError(f"{file}, {row_errors[0]}")
    return SiteTable(list(dict.fromkeys(sites)), [f"{file.name}, {text}" for text in row_errors])


def try_load_site_table(file: Path, fallback_sites: Sequence[Site] = ()) -> SiteTable:
    """Return the table in `file` or, if it is unusable, `fallback_sites` with that problem."""
    try:
        return load_site_table(file)
    except EyewallError as error:
        return SiteTable(fallback_sites, [strip_directory(str(error), file)])


def load_saved_table(settings: Settings) -> SiteTable:
    """Return the sites that editors saved on the dashboard, or why they cannot be read."""
    try:
        return SiteTable(SiteStore(settings.data_directory).list_sites())
    except EyewallError as error:
        return SiteTable(problems=[str(error)])


def _load_watched_table(alert_store: AlertStore) -> SiteTable:
    """Return the sites that watchers registered in `alert_store`, or why they cannot be read."""
    try:
        return SiteTable(alert_store.list_sites())
    except EyewallError as error:
        return SiteTable(problems=[strip_directory(str(error), alert_store.path)])


def load_dashboard_table(settings: Settings, alert_store: AlertStore | None = None) -> SiteTable:
    """Return the saved sites, and those in EYEWALL_SITES or else of each live `eyewall watch`."""
    if settings.site_files:
        tables = [try_load_site_table(file) for file in settings.site_files]
    else:
        tables = [_load_watched_table(alert_store or AlertStore(settings.data_directory))]
    tables.append(load_saved_table(settings))
    return SiteTable(
        list(dict.fromkeys(site for table in tables for site in table.sites)),
        [problem for table in tables for problem in table.problems],
    )


def load_dashboard_sites(settings: Settings) -> list[Site]:
    """Return the valid sites of `load_dashboard_table`."""
    return list(load_dashboard_table(settings).sites)
