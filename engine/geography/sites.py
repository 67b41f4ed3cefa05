"""A location that is monitored for alerts."""

from typing import NamedTuple

from engine.core.units import WIND_THRESHOLDS_KT
from engine.exceptions import EyewallError
from engine.geography.towns import Place, make_point

MAX_NAME_LENGTH = 80


class Site(NamedTuple):
    """A site that alerts when the probability of `threshold_kt` reaches `alert_probability`."""

    place: Place | str  # a name is resolved for each storm, since several towns may match it
    threshold_kt: int = 34
    alert_probability: float = 0.3

    @property
    def name(self) -> str:
        """The name as the user entered it."""
        return self.place if isinstance(self.place, str) else self.place.name

    @property
    def key(self) -> str:
        """A unique identifier that is stable across restarts."""
        position = (
            "" if isinstance(self.place, str) else f"{self.place.lat:.3f},{self.place.lon:.3f}"
        )
        return f"{self.name}|{position}|{self.threshold_kt}|{self.alert_probability:g}"


def make_site(
    name: str, lat: float, lon: float, threshold_kt: int, alert_probability: float
) -> Site:
    """Return a site at a position, or raise `EyewallError` if an argument is out of range."""
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise EyewallError(f"name must have 1 to {MAX_NAME_LENGTH} characters, not {len(name)}.")
    if not (abs(lat) <= 90 and abs(lon) <= 360):
        raise EyewallError(f"lat={lat}, lon={lon} is not a position in degrees.")
    if threshold_kt not in WIND_THRESHOLDS_KT:
        raise EyewallError(f"threshold_kt must be 34, 50 or 64, not {threshold_kt!r}.")
    if not 0 < alert_probability <= 1:
        raise EyewallError(
            f"alert_probability must be above 0 and at most 1, not {alert_probability!r}."
        )
    return Site(make_point(float(lat), float(lon), name), threshold_kt, alert_probability)
