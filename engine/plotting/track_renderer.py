"""Conversion of tracks to the shapes of one storm's map."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from engine.core.geodesy import format_position, unwrap_lon, wrap_lon
from engine.core.storm import Storm
from engine.core.track import Track
from engine.core.units import MODEL_WIND_PERIOD, format_averaging_period
from engine.plotting.scene import Label, Shape, Symbol, join_paths
from engine.plotting.style import Dash, Palette
from engine.products.formatting import phrases
from engine.products.formatting.units import Units


@dataclass(frozen=True)
class TrackRenderer:
    """Builds shapes from tracks, with longitudes unwrapped towards `reference_lon`."""

    reference_lon: float
    palette: Palette
    units: Units
    storm: Storm

    def unwrap_track_lon(self, track: Track) -> np.ndarray:
        """Return continuous longitudes, shifted by whole turns towards `reference_lon`."""
        path = unwrap_lon(track.lon)
        closest = path[np.argmin(abs(wrap_lon(path - self.reference_lon)))]
        return path - 360 * np.round((closest - self.reference_lon) / 360)

    def wrap_point_lon(self, lon: np.ndarray | list[float]) -> np.ndarray:
        """Return each of `lon` within 180° of `reference_lon`."""
        return self.reference_lon + wrap_lon(np.subtract(lon, self.reference_lon))

    def draw_line(
        self,
        tracks: Sequence[Track],
        colour: str,
        width: float,
        dash: Dash = "solid",
        legend: str = "",
        opacity: float = 1,
        name: str = "",
    ) -> Shape:
        """Return `tracks` as one line shape."""
        lat, lon = join_paths(
            [np.column_stack([self.unwrap_track_lon(track), track.lat]) for track in tracks]
        )
        return Shape("line", lat, lon, colour, width, opacity, dash=dash, legend=legend, name=name)

    def format_hover_texts(self, track: Track, title: str) -> list[str]:
        """Return the hover text of each fix."""
        units, texts, track = self.units, [], track.to_one_minute_wind()
        is_model_wind = track.wind_period_min == MODEL_WIND_PERIOD
        winds, lead_h = units.convert_track_winds(track), track.lead_h
        for index, (time, wind_ms, pressure_hpa) in enumerate(
            zip(track.time, track.wind_ms, track.pressure_hpa)
        ):
            intensity = []
            if wind_ms > 0:
                wind = f"{winds[index]:.0f} {units.wind_unit}"
                if track.spread:
                    low, high = (track.spread.wind_at(level)[index] for level in (0.1, 0.9))
                    wind += f" ({units.format_wind_range(low, high)})"
                intensity.append(wind)
            if pressure_hpa > 0:
                intensity.append(f"{pressure_hpa:.0f} hPa")
            lines = [
                title,
                phrases.format_time(time, True)
                + (f", +{lead_h[index]:g} h" if track.cycle else ""),
                format_position(track.lat[index], track.lon[index]),
                ", ".join(intensity),
                (
                    format_averaging_period(MODEL_WIND_PERIOD)
                    if is_model_wind
                    else units.get_category(self.storm, wind_ms)[0]
                ),
            ]
            texts.append("\n".join(filter(None, lines)))
        return texts

    def draw_markers(
        self, track: Track, title: str, scale: float, symbol: Symbol = "circle"
    ) -> Shape:
        """Return a marker at each fix. Both its colour and its size encode the intensity."""
        winds_ms = track.to_one_minute_wind().wind_ms
        colours = [self.units.get_category(self.storm, wind_ms)[1] for wind_ms in winds_ms]
        sizes = (scale * (7 + np.nan_to_num(winds_ms) / 8)).round(1).tolist()
        edge = self.palette.foreground if scale >= 1 else self.palette.muted
        return Shape(
            "dots",
            track.lat,
            self.unwrap_track_lon(track),
            colours,
            sizes,
            edge=edge,
            symbol=symbol,
            text=self.format_hover_texts(track, title),
        )

    def draw_secondary_track(
        self,
        track: Track,
        colour: str,
        name: str,
        dash: Dash = "solid",
        width: float = 1.6,
        legend: str = "",
    ) -> list[Shape]:
        """Return a line in one `colour`, with a small marker at each fix."""
        return [
            self.draw_line([track], colour, width, dash, legend, name=name),
            Shape(
                "dots",
                track.lat,
                self.unwrap_track_lon(track),
                colour,
                3.5,
                text=self.format_hover_texts(track, name),
                name=name,
            ),
        ]

    def make_end_label(self, track: Track, text: str, colour: str, size: float = 11.0) -> Label:
        """Return a label at `track`'s last fix."""
        return Label(
            float(track.lat[-1]), float(self.unwrap_track_lon(track)[-1]), text, colour, size, text
        )

    def draw_forecast_track(self, track: Track) -> list[Shape]:
        """Return the main track, coloured by category and cased for contrast with any shading."""
        lon = self.unwrap_track_lon(track)
        segments_by_colour: dict[str, list[np.ndarray]] = {}
        for index, winds in enumerate(pairwise(track.wind_ms)):
            colour = self.units.get_category(self.storm, float(np.mean(winds)))[1]
            segments_by_colour.setdefault(colour, []).append(
                np.column_stack([lon[index : index + 2], track.lat[index : index + 2]])
            )
        marker_fixes = track[(track.lead_h % 6 == 0) | (track.lead_h == track.lead_h[-1])]
        return [
            self.draw_line([track], self.palette.background, 7.0, opacity=0.8),
            self.draw_line([track], self.palette.foreground, 4.6),
            *(
                Shape("line", *join_paths(segments), colour, 2.8)
                for colour, segments in segments_by_colour.items()
            ),
            self.draw_markers(marker_fixes, f"{self.storm.name or self.storm.id}, forecast", 1.0),
        ]
