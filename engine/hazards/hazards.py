"""The hazards of one forecast, computed lazily and cached."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from engine.core.forecast import Forecast
from engine.core.units import WIND_THRESHOLDS_KT
from engine.exceptions import EyewallError
from engine.geography.gazetteer import find_place
from engine.geography.towns import Place
from engine.hazards import landfall, maps, places
from engine.hazards.central_track import build_hazard_track
from engine.hazards.outlines import compute_cone_outline
from engine.hazards.sampling import sample_realisations
from engine.utils.arguments import validate_arguments
from engine.utils.device import lock_device, select_device


class Hazards:
    """Probabilistic hazards of one forecast, estimated from 1,000 sampled realisations.

    Sampling is seeded, so a forecast always gives the same figures. Each hazard is computed on
    first use and then cached. A probability map is a tuple `(lat, lon, values)`, in which
    `values` has shape (lat, lon) and runs from 0 to 1, and `lon` increases without wrapping.

    Args:
        forecast: A calibrated forecast.
        device: `"auto"`, `"cpu"`, `"cuda"`, `"cuda:1"` or `"mps"`.

    Attributes:
        forecast: The forecast.
        track: Its final track, starting at the fix and with fixes inserted at each landfall.

    Raises:
        EyewallError: If `forecast` is not calibrated or `device` is unavailable.
    """

    @validate_arguments
    def __init__(self, forecast: Forecast, device: str = "auto") -> None:
        self.forecast = forecast
        self.track = build_hazard_track(forecast)
        self._device = select_device(device)
        with lock_device(self._device):
            self.realisations = sample_realisations(forecast, self.track, self._device)
        self._winds: dict[int, maps.ProbabilityMap] = {}
        self._outlooks: dict[Place | str, places.Outlook] = {}

    def _compute_statistic[Result](
        self, compute: Callable[..., Result], *arguments: object
    ) -> Result:
        with lock_device(self._device):
            return compute(self.realisations, *arguments)

    @cached_property
    def cone(self) -> tuple[np.ndarray, np.ndarray]:
        """The latitudes and longitudes of the cone's outline."""
        return compute_cone_outline(self.track)

    @cached_property
    def strike(self) -> maps.ProbabilityMap:
        """The map of the probability that the centre passes within 120 km."""
        return self._compute_statistic(maps.compute_strike_map)

    @validate_arguments
    def wind(self, threshold_kt: int) -> maps.ProbabilityMap:
        """Return the map of the probability of a sustained wind at any time in the forecast.

        Args:
            threshold_kt: The 1-minute wind speed: 34, 50 or 64.

        Returns:
            The probability map `(lat, lon, values)`.

        Raises:
            EyewallError: If `threshold_kt` is any other value.
        """
        if threshold_kt not in WIND_THRESHOLDS_KT:
            raise EyewallError(f"threshold_kt must be 34, 50 or 64, not {threshold_kt!r}.")
        if threshold_kt not in self._winds:
            self._winds[threshold_kt] = self._compute_statistic(maps.compute_wind_map, threshold_kt)
        return self._winds[threshold_kt]

    @cached_property
    def arrival(self) -> maps.ArrivalMaps:
        """The maps `(lat, lon, earliest_h, likeliest_h)` of gale onset, in hours from the cycle."""
        return self._compute_statistic(maps.compute_arrival_maps)

    @validate_arguments
    def density(self, lead_h: float) -> maps.ProbabilityMap:
        """Return the probability distribution of the centre's position at one lead.

        Args:
            lead_h: Hours from the cycle. The nearest hourly step is used.

        Returns:
            The probability map `(lat, lon, values)`, whose values sum to 1.
        """
        return self._compute_statistic(maps.compute_position_density, lead_h)

    @cached_property
    def landfalls(self) -> list[landfall.Landfall]:
        """The landfalls in time order, each with `place`, `time`, `wind_ms` and `chance`."""
        return self._compute_statistic(landfall.find_landfalls, self.track)

    @cached_property
    def landfall_chance(self) -> float:
        """The probability that the centre makes landfall anywhere."""
        return self._compute_statistic(landfall.compute_landfall_probability)

    @cached_property
    def towns(self) -> list[places.Outlook]:
        """The outlooks of the most exposed towns, in order of decreasing exposure."""
        return self._compute_statistic(
            places.find_exposed_towns, [event[:2] for event in self.landfalls]
        )

    @property
    def rapid_chance(self) -> float:
        """The probability of a 30 kt increase in the next 24 h, or NaN for a shorter forecast."""
        probabilities = self.forecast.best.required_spread.rapid
        return next(
            (float(probability) for probability in probabilities if np.isfinite(probability)),
            np.nan,
        )

    def precompute_map_data(self) -> None:
        """Compute and cache the hazards that every map draws."""
        _ = self.cone, self.landfalls, self.towns

    @validate_arguments
    def at(self, place: Place | str) -> places.Outlook:
        """Return the outlook for one place.

        Args:
            place: A town's name, `"LAT,LON"` or a `Place`. An ambiguous name resolves to the town
                that the storm threatens.

        Returns:
            An outlook with `place`, `closest_km`, `closest_time`, `strike_chance` and `winds`.
            `winds` has an item for each of 34, 50 and 64 kt, with `threshold_kt`, `chance`,
            `earliest`, `likeliest`, `ends` and `by_period`.

        Raises:
            EyewallError: If no town has that name.
        """
        if place not in self._outlooks:
            resolved_place = find_place(place, self.track) if isinstance(place, str) else place
            self._outlooks[place] = self._compute_statistic(places.compute_outlook, resolved_place)
        return self._outlooks[place]
