"""The alert record, for a site's wind probability for stale data or for a fault."""

from typing import Literal, NamedTuple

type AlertKind = Literal["raised", "escalated", "cleared", "stale", "fresh", "test"]


class Alert(NamedTuple):
    """One alert, with the keys that are printed and posted to webhooks.

    Times are ISO 8601 strings in UTC. A field that does not apply to `kind` is None.
    """

    kind: AlertKind
    text: str
    site: str | None = None
    lat: float | None = None
    lon: float | None = None
    storm: str | None = None
    name: str | None = None
    model: str | None = None
    cycle: str | None = None
    threshold_kt: int | None = None
    chance: float | None = None
    limit: float | None = None  # the site's `alert_probability`
    change: float | None = None  # the change in `chance` since the previous forecast
    earliest: str | None = None
    likeliest: str | None = None
    replay: bool = False
    id: str = ""
    time: str = ""  # creation time

    @property
    def is_standing(self) -> bool:
        """Whether this alert stands until a later one for the same subject replaces it."""
        return self.kind in ("raised", "escalated", "stale")
