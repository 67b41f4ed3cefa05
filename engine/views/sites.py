"""The Sites page's form input and its table of sites."""

from collections.abc import Collection, Sequence

import pandas as pd

from engine.core.alert import Alert
from engine.core.geodesy import format_position
from engine.exceptions import EyewallError
from engine.geography.gazetteer import find_place
from engine.geography.sites import Site, make_site
from engine.geography.towns import Place
from engine.products.formatting.units import Units


def parse_site(name: str, location: str, threshold_kt: int, alert_probability: float) -> Site:
    """Return the site at `location`, a town or "LAT,LON". Either `name` or `location` may be blank.

    Raises:
        EyewallError: If both are blank, no town matches, or a value is out of range.
    """
    name = " ".join(name.split())
    if not (query := location.strip() or name):
        raise EyewallError("Type a town or a position, or click the map.")
    place = find_place(query)
    return make_site(name or place.name, place.lat, place.lon, threshold_kt, alert_probability)


def resolve_place(site: Site) -> Place:
    """Return the place of `site`. A bare name gives the most populous town that matches it."""
    return find_place(site.place) if isinstance(site.place, str) else site.place


def list_alerted_indices(sites: Sequence[Site], alerts: Sequence[Alert]) -> set[int]:
    """Return the indices of the `sites` that have one of the standing `alerts`."""
    subjects = {(alert.site, alert.threshold_kt) for alert in alerts}
    return {index for index, site in enumerate(sites) if (site.name, site.threshold_kt) in subjects}


def build_site_list(
    sites: Sequence[Site], saved_sites: Collection[Site], units: Units
) -> pd.DataFrame:
    """Return a row for each of `sites`. Those not among `saved_sites` come from a table."""
    rows = [
        (
            site.name,
            "By name" if isinstance(site.place, str) else format_position(*site.place[1:3]),
            units.format_threshold(site.threshold_kt),
            f"{100 * site.alert_probability:g}%",
            "This page" if site in saved_sites else "A table",
        )
        for site in sites
    ]
    return pd.DataFrame(rows, columns=["Site", "Position", "Wind", "Limit", "From"])
