"""The data that one forecast's map draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from engine.core.fields import Fields
from engine.core.forecast import FULL_LENGTH_H, Forecast
from engine.core.satellite import InfraredImage
from engine.core.storm import Storm
from engine.core.track import Track
from engine.geography.towns import Place
from engine.plotting.style import Dash
from engine.products.formatting import phrases
from engine.products.formatting.alerts import SiteOutlook
from engine.tracking.rain import RainSwath

if TYPE_CHECKING:
    from engine.hazards.hazards import Hazards


class TrackLine(NamedTuple):
    """A forecast track with its line style, which is the same on the map and on charts."""

    name: str
    colour: str
    dash: Dash
    track: Track
    members: Sequence[Track] = ()


@dataclass(frozen=True)
class MapData:
    """A forecast's hazards and context. `truth` is set only if the viewer has requested it."""

    hazards: Hazards
    truth: Track | None = None
    fields: Fields | None = None
    aids: Sequence[TrackLine] = ()
    earlier_forecasts: Sequence[Forecast] = ()
    # Other storms as known at the cycle, each with its forecast track if it has one.
    neighbours: Sequence[tuple[Storm, Track | None]] = ()
    places: Sequence[Place] = ()
    rain: RainSwath | None = None
    sites: Sequence[SiteOutlook] = ()
    infrared: InfraredImage | None = None
    references: Sequence[Forecast] = ()  # a blend's official forecasts and consensus aids

    @property
    def official(self) -> list[Track]:
        """The official forecast tracks from the cycle on, each labelled with its model and age."""
        cycle = self.hazards.forecast.cycle
        return [
            forecast.first[forecast.first.time >= cycle.to_datetime64()].with_labels(
                model=phrases.format_model_with_age(forecast, cycle)
            )
            for forecast in (
                forecast.truncate_to_lead(FULL_LENGTH_H)
                for forecast in self.references
                if forecast.origin.kind == "official"
            )
        ]

    @property
    def previous(self) -> Forecast | None:
        """The same model's most recent earlier forecast, or None."""
        return next(iter(self.earlier_forecasts), None)
