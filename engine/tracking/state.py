"""The tracker's state between steps: first guesses, and the association of lows with storms.

A target is one storm in one ensemble member, and has one row in each array. Scalars have shape
(target, 1). Positions (latitude, longitude) and motions (north, east) have shape (target, 1, 2).
Longitudes are unwrapped.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from engine.core.fields import Fields
from engine.core.geodesy import KM_PER_DEGREE
from engine.core.storm import Storm
from engine.tracking.lows import MIN_DEPTH_HPA, Lows
from engine.utils.array_backend import Array, ArrayBackend

SEARCH_RADIUS_KM = 445.0  # ECMWF's radius, for a step of 6 h
WEAK_DEPTH_HPA = 1.0
WEAK_SEARCH_FRACTION = (
    0.45  # beyond this fraction of the search radius, a weak low may well be noise
)
INITIAL_DEPTH_HPA = 2.0  # assumed until the first detection
MIN_DEPTH_RATIO = 0.12  # the minimum ratio of a storm's depth to its previous depth
UNAMBIGUOUS_RADIUS_KM = 150.0  # a low this near the first guess is never rejected as another system
MIN_NEIGHBOUR_DISTANCE_KM = 275.0  # a low further from the storm is another system
ABSORPTION_DEPTH_RATIO = 2.0  # a neighbour this many times deeper than the storm retains its low
MAX_AMBIENT_HPA = 1016.0  # the first low's depth is at most this minus the fix's pressure
# The depth after 6 h is at most the factor times the depth, plus the increment.
DEEPENING_FACTOR, DEEPENING_HPA = 3.0, 3.0
DISTANCE_COST = 4.0  # the cost of a low at the search radius, in units of log(depth)
MAX_REWARDED_DEPTH_RATIO = (
    1.5  # depth beyond this multiple of the storm's depth does not lower the cost
)
MIN_WEAK_SEARCH_KM = 200.0
SEARCH_LIMITS_KM = (300.0, 1100.0)
MOTION_INTERVAL_H = 6.0
MAX_UNDETECTED_H = 12.0
MAX_MARGINAL_H = 48.0


class Detections(NamedTuple):
    """The low selected for each target. Other fields are undefined where not `detected`."""

    detected: Array
    position: Array
    depth_hpa: Array
    wind_ms: Array
    pressure_pa: Array


def compute_search_radius_km(step_h: float) -> float:
    """Return the search radius round the first guess, after a step of `step_h`."""
    return float(np.clip(SEARCH_RADIUS_KM * math.sqrt(step_h / 6), *SEARCH_LIMITS_KM))


class TrackerState:
    """The state of every target between steps."""

    def __init__(self, fields: Fields, storms: Sequence[Storm], backend: ArrayBackend) -> None:
        initial_rows = []
        for storm in storms:
            east, north = storm.estimate_motion_kmh() or (math.nan, math.nan)
            max_depth_hpa = np.nan_to_num(
                MAX_AMBIENT_HPA - storm.track.pressure_hpa[-1], nan=np.inf
            )
            initial_rows.append(
                [[*storm.extrapolate_position(fields.cycle), north, east, max_depth_hpa]]
            )
        initial = backend.to_device(np.repeat(initial_rows, len(fields.members), axis=0))
        self.grid, self.backend, self.xp = fields.grid, backend, backend.xp
        self._position = initial[..., :2]
        self._persistence_kmh = initial[..., 2:4]
        self._max_depth_hpa = initial[..., 4]
        self._steering_kmh = self._motion_kmh = self._position * math.nan
        self._detected_h = self._distinct_h = self._searched_h = self.xp.zeros_like(
            self._max_depth_hpa
        )
        self._depth_hpa = self._detected_h + INITIAL_DEPTH_HPA
        self._neighbour_positions, self._neighbour_depths_hpa = self._position, self._detected_h
        # For each lead: (lead, position of the last detection, lead of the last detection).
        self._history = [(0.0, self._position, self._detected_h)]
        self._latitude_factors = backend.to_device([0, math.pi / 180])
        self._first_guess = self._position
        self.left_grid = self.absorbed = self.ended = self._detected_h > 0
        self._is_deeper_neighbour = self.ended  # (target, low)

    def _compute_km_per_degree(self, position: Array) -> Array:
        """Return km per degree (north, east). A tangent plane is accurate enough to rank lows."""
        return KM_PER_DEGREE * self.xp.cos(position[..., :1] * self._latitude_factors)

    def _compute_offset_km(self, start: Array, stop: Array) -> Array:
        return (stop - start) * self._compute_km_per_degree((start + stop) / 2)

    def _compute_norm(self, offset: Array) -> Array:
        return self.xp.hypot(offset[..., 0], offset[..., 1])

    def predict_positions(self, lead_h: float) -> Array:
        """Return the first guesses at `lead_h`, with NaN for the targets that have ended.

        The motion is the mean of the storm's recent motion and the steering flow.
        """
        xp, estimates = self.xp, (self._persistence_kmh, self._steering_kmh)
        motion_kmh = (
            xp.fmin(*estimates) + xp.fmax(*estimates)
        ) / 2  # or either one, if the other is NaN
        self._motion_kmh = xp.where(xp.isnan(motion_kmh), 0, motion_kmh)
        displacement_km = self._motion_kmh * (lead_h - self._detected_h)[..., None]
        self._first_guess = self._position + displacement_km / self._compute_km_per_degree(
            self._position + displacement_km / (2 * KM_PER_DEGREE)
        )
        return xp.where(self.ended[..., None], math.nan, self._first_guess)

    def compute_costs(self, lows: Lows, lead_h: float, radius_km: float) -> Array:
        """Return the cost of associating each low with its target, with shape (target, low).

        The cost is lowest for a low near the first guess and at least as deep as before. It is
        infinite for an infeasible low.
        """
        xp = self.xp
        depth = lows.depth_hpa
        offset_km = self._compute_offset_km(self._first_guess, lows.position)
        distance_km = self._compute_norm(offset_km)
        max_distance_km = xp.where(
            depth < WEAK_DEPTH_HPA,
            max(WEAK_SEARCH_FRACTION * radius_km, MIN_WEAK_SEARCH_KM),
            radius_km,
        )
        is_other_system = (depth > self._max_depth_hpa) | self._is_neighbour(
            offset_km, distance_km, depth, lead_h
        )
        is_feasible = distance_km <= xp.where(
            is_other_system, UNAMBIGUOUS_RADIUS_KM, max_distance_km
        )
        is_feasible &= depth >= MIN_DEPTH_RATIO * self._depth_hpa
        self._is_deeper_neighbour = self._match_deeper_neighbours(lows, radius_km)
        depth_reward = xp.log(xp.minimum(depth, MAX_REWARDED_DEPTH_RATIO * self._depth_hpa))
        return xp.where(
            is_feasible & ~self._is_deeper_neighbour,
            DISTANCE_COST * distance_km / radius_km - depth_reward,
            math.inf,
        )

    def _match_deeper_neighbours(self, lows: Lows, radius_km: float) -> Array:
        """Return whether each low is the deepest within `radius_km` of a much deeper neighbour."""
        distance_km = self._compute_norm(
            self._compute_offset_km(lows.position[:, :, None], self._neighbour_positions[:, None])
        )
        min_depth_hpa = ABSORPTION_DEPTH_RATIO * self._depth_hpa
        is_dominant = (self._neighbour_depths_hpa > min_depth_hpa)[:, None]
        depth_hpa = lows.depth_hpa[..., None] * ((distance_km < radius_km) & is_dominant)
        deepest = depth_hpa == self.xp.amax(depth_hpa, axis=1, keepdims=True)
        return (deepest & (depth_hpa > min_depth_hpa[..., None])).any(2)

    def _is_neighbour(
        self, offset_km: Array, distance_km: Array, depth_hpa: Array, lead_h: float
    ) -> Array:
        """Return whether each low matches a neighbour of the last step better than the storm.

        The neighbour may be stationary, or advected at the storm's motion.
        """
        from_stationary_km = (
            offset_km[:, :, None]
            - self._compute_offset_km(self._first_guess, self._neighbour_positions)[:, None]
        )
        from_advected_km = (
            from_stationary_km
            - (self._motion_kmh * (lead_h - self._searched_h)[..., None])[:, None]
        )
        nearest_km = self.xp.minimum(
            self._compute_norm(from_stationary_km), self._compute_norm(from_advected_km)
        )
        return (
            (nearest_km < distance_km[..., None])
            & (self._neighbour_depths_hpa[:, None] > depth_hpa[..., None] / 2)
        ).any(2)

    def update_steering(self, detected: Array, flow_kmh: Array) -> None:
        """Store `flow_kmh` as the steering flow of the `detected` targets, where it is finite."""
        self._steering_kmh = self.xp.where(
            detected[..., None] & self.xp.isfinite(flow_kmh), flow_kmh, self._steering_kmh
        )

    def advance_step(
        self, lead_h: float, searched: Array, lows: Lows, detections: Detections
    ) -> Array:
        """Update the state, and return (target, 5): lat, lon, depth, wind and pressure.

        A row is NaN if its target was not `searched`. An undetected target has only a position, its
        first guess, in case its low is detected again later.
        """
        xp = self.xp
        position = self.xp.where(
            detections.detected[..., None], detections.position, self._first_guess
        )
        missed = searched & ~detections.detected
        is_close = (
            self._compute_norm(self._compute_offset_km(position, lows.position))
            < MIN_NEIGHBOUR_DISTANCE_KM
        )
        is_absorbed = missed & (self._is_deeper_neighbour & is_close).any(1)[:, None]
        self.absorbed = (self.absorbed | is_absorbed) & ~detections.detected
        self._update_termination(lead_h, missed, detections)
        self._update_neighbours(lead_h, searched, lows, position)
        self._update_positions(lead_h, detections)
        intensity = xp.where(detections.detected, xp.concatenate(detections[2:], axis=1), math.nan)
        return xp.concatenate([xp.where(searched, position[:, 0], math.nan), intensity], axis=1)

    def _update_termination(self, lead_h: float, missed: Array, detections: Detections) -> None:
        self._distinct_h = self.xp.where(
            detections.detected & (detections.depth_hpa >= 2 * MIN_DEPTH_HPA),
            lead_h,
            self._distinct_h,
        )
        is_decayed = detections.detected & (lead_h - self._distinct_h >= MAX_MARGINAL_H)
        is_lost = missed & (lead_h - self._detected_h > MAX_UNDETECTED_H)
        inside = self.grid.contains_point(
            self._first_guess[..., 0], self._first_guess[..., 1], margin=1 + 1 / self.grid.dlat
        )
        self.left_grid = self.left_grid | (missed & ~inside)
        self.ended = self.ended | self.left_grid | is_lost | is_decayed

    def _update_neighbours(
        self, lead_h: float, searched: Array, lows: Lows, position: Array
    ) -> None:
        xp = self.xp
        distance_km = self._compute_norm(self._compute_offset_km(position, lows.position))
        is_other = (distance_km > MIN_NEIGHBOUR_DISTANCE_KM) | self._is_deeper_neighbour
        self._neighbour_positions = xp.where(
            searched[..., None], lows.position, self._neighbour_positions
        )
        self._neighbour_depths_hpa = xp.where(
            searched, lows.depth_hpa * is_other, self._neighbour_depths_hpa
        )
        self._searched_h = xp.where(searched, lead_h, self._searched_h)

    def _update_positions(self, lead_h: float, detections: Detections) -> None:
        xp, detected, position = self.xp, detections.detected, detections.position
        if earlier := next(
            (entry for entry in reversed(self._history) if lead_h - entry[0] >= MOTION_INTERVAL_H),
            None,
        ):
            _, earlier_position, earlier_h = earlier
            persistence_kmh = (
                self._compute_offset_km(earlier_position, position)
                / (lead_h - earlier_h)[..., None]
            )
            self._persistence_kmh = xp.where(
                detected[..., None], persistence_kmh, self._persistence_kmh
            )
        max_depth_hpa = (DEEPENING_FACTOR * detections.depth_hpa + DEEPENING_HPA) * (
            (lead_h - self._detected_h) / 6
        ).clip(min=1)
        self._max_depth_hpa = xp.where(detected, max_depth_hpa, self._max_depth_hpa)
        self._depth_hpa = xp.where(detected, detections.depth_hpa, self._depth_hpa)
        self._position = xp.where(detected[..., None], position, self._position)
        self._detected_h = xp.where(detected, lead_h, self._detected_h)
        self._history.append((lead_h, self._position, self._detected_h))
