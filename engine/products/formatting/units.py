"""Display conventions: units, the wind averaging period and the intensity scale."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from engine.core.storm import Storm
from engine.core.track import Track
from engine.core.units import (
    DISTANCE_UNITS,
    KNOT_MS,
    MODEL_WIND_PERIOD,
    SPEED_UNITS,
    compute_averaging_factor,
)
from engine.exceptions import EyewallError
from engine.geography.scales import (
    SCALES,
    IntensityScale,
    classify_intensity,
    select_intensity_scale,
)

BASIN_SCALE = "basin"
# For each field of `Units`, the tokens that select a value.
UNIT_CHOICES: dict[str, dict[str, Any]] = {
    "wind_unit": {unit: unit for unit in SPEED_UNITS},
    "distance_unit": {unit: unit for unit in DISTANCE_UNITS},
    "period_min": {"1min": 1, "10min": 10},
    "scale": {name: name for name in (BASIN_SCALE, *SCALES)},
}


@dataclass(frozen=True)
class Units:
    """Display units. Forecasts are stored in km, and in m/s averaged over 1 minute."""

    wind_unit: str = "kt"
    distance_unit: str = "km"
    period_min: int = 1
    scale: str = BASIN_SCALE

    @classmethod
    def from_spec(cls, *specs: str) -> Units:
        """Parse `specs`, each as "mph,nmi,10min,jma". Later ones override earlier ones."""
        return reduce(cls.with_spec, specs, cls())

    def with_spec(self, spec: str) -> Units:
        """Return a copy with the fields that `spec` names.

        Raise `EyewallError` for an unknown token, or for two values of one field.
        """
        overrides: dict[str, Any] = {}
        for token in spec.lower().replace(",", " ").split():
            field_name = next(
                (name for name, choices in UNIT_CHOICES.items() if token in choices), None
            )
            if field_name is None:
                valid_tokens = "; ".join(", ".join(choices) for choices in UNIT_CHOICES.values())
                raise EyewallError(f"Units are chosen from {valid_tokens}; but not '{token}'.")
            if (
                overrides.setdefault(field_name, UNIT_CHOICES[field_name][token])
                != UNIT_CHOICES[field_name][token]
            ):
                raise EyewallError(
                    f"Give only one of {', '.join(UNIT_CHOICES[field_name])} in '{spec}'."
                )
        return replace(self, **overrides)

    @property
    def tokens(self) -> dict[str, str]:
        """The token for each field's value."""
        return {
            field_name: next(
                token for token, value in choices.items() if value == getattr(self, field_name)
            )
            for field_name, choices in UNIT_CHOICES.items()
        }

    def convert_speed(self, speed_ms: Any) -> Any:
        """Convert a speed that has no averaging period, such as storm motion or shear."""
        return speed_ms / SPEED_UNITS[self.wind_unit]

    def convert_wind(self, wind_ms: Any) -> Any:
        """Convert a 1-minute wind, or an array of them, to this unit and averaging period."""
        return self.convert_speed(wind_ms * compute_averaging_factor(self.period_min))

    def to_wind_ms(self, display_wind: Any) -> Any:
        """Convert a displayed wind to a 1-minute wind in m/s."""
        return display_wind / self.convert_wind(1.0)

    def convert_track_winds(self, track: Track) -> Any:
        """Convert `track`'s winds from any averaging period. Model winds change only in unit."""
        if track.wind_period_min == MODEL_WIND_PERIOD:
            return self.convert_speed(track.wind_ms)
        return self.convert_wind(track.to_one_minute_wind().wind_ms)

    def format_wind(self, wind_ms: float) -> str:
        """Format a 1-minute wind, as "85 kt"."""
        return (
            f"{self.convert_wind(wind_ms):.0f} {self.wind_unit}"
            if wind_ms == wind_ms
            else "unknown"
        )

    def format_wind_range(self, low_ms: float, high_ms: float) -> str:
        """Format a range of 1-minute winds, without the unit."""
        return f"{self.convert_wind(low_ms):.0f}–{self.convert_wind(high_ms):.0f}"

    def format_threshold(self, kt: int) -> str:
        """Format a threshold that is defined in knots over 1 minute."""
        return self.format_wind(kt * KNOT_MS)

    def convert_distance(self, km: Any) -> Any:
        """Convert a distance, or an array of them, from km."""
        return km / DISTANCE_UNITS[self.distance_unit]

    def format_distance(self, km: float, digits: int = 0) -> str:
        """Format a distance with its unit, rounded to `digits` places: -1 rounds to tens."""
        return f"{round(self.convert_distance(km), digits):.0f} {self.distance_unit}"

    def get_scale(self, storm: Storm) -> IntensityScale:
        """Return the selected intensity scale, or else that of the storm's basin."""
        return SCALES.get(self.scale) or select_intensity_scale(storm)

    def get_category(self, storm: Storm, wind_ms: float) -> tuple[str, str]:
        """Return the name and colour of a 1-minute wind's category."""
        return classify_intensity(self.get_scale(storm), wind_ms)
