"""Console reports of forecasts, outlooks and training scores."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from engine.cli.console import format_number, print_table
from engine.core.forecast import DISCLAIMER, Forecast
from engine.core.geodesy import format_position
from engine.core.track import Track
from engine.core.units import WIND_THRESHOLDS_KT, format_cycle, to_utc
from engine.geography import towns
from engine.hazards.hazards import Hazards
from engine.hazards.places import Outlook
from engine.products.formatting import blend_tables, phrases, tables
from engine.products.formatting.messages import build_key_messages
from engine.products.formatting.units import Units
from engine.remote.registry import list_forecast_credits
from engine.training.scorecard import Score


def print_forecast(
    hazards: Hazards, units: Units, outlooks: Sequence[Outlook], references: Sequence[Forecast]
) -> None:
    """Print a forecast's table and key messages, each of `outlooks`, and the credits."""
    forecast = hazards.forecast
    print(f"{forecast.storm.title}: {phrases.format_source_line(forecast, units)}")
    print(*phrases.list_caveats(forecast, units), "", sep="\n")
    table = tables.build_forecast_table(forecast, units)
    print_table(
        list(table.columns), table.to_numpy().tolist(), left_aligned=[1, 2, 5, table.shape[1] - 1]
    )
    if forecast.best.end:
        print(f"The track ends at {forecast.best.lead_h[-1]:g} h: {forecast.best.end}.")
    if forecast.shares:
        _print_rows(blend_tables.build_component_table(forecast), blend_tables.WEIGHTS_NOTE)
    if references:
        _print_rows(
            blend_tables.build_reference_table(forecast, references, units),
            blend_tables.REFERENCE_NOTE,
        )
    print(
        "",
        *build_key_messages(hazards, units),
        *forecast.discussion,
        phrases.SURGE_DISCLAIMER,
        sep="\n",
    )
    for outlook in outlooks:
        place_name = phrases.format_place_name(outlook.place)
        print(f"\n{place_name}: {phrases.format_closest_approach(outlook, units)}")
        probabilities = tables.build_wind_table(outlook, units)
        print_table(
            list(probabilities.columns),
            probabilities.to_numpy().tolist(),
            left_aligned=[0, 2, 3, 4],
        )
        if len(periods := tables.build_period_table(outlook, forecast.cycle, units)):
            print_table(list(periods.columns), periods.to_numpy().tolist())
    print(
        "",
        *forecast.notes,
        DISCLAIMER,
        *list_forecast_credits(forecast, *references),
        towns.CREDIT,
        "",
        sep="\n",
    )


def print_outlooks(rows: pd.DataFrame, units: Units, max_rows: int = 40) -> None:
    """Print a line for each forecast and place in `rows`, a table from `outlook_table`."""
    threshold_count = len(WIND_THRESHOLDS_KT)
    labels = rows[["storm", "model", "cycle", "place"]].to_numpy()[::threshold_count]
    probabilities = rows.chance.to_numpy().reshape(-1, threshold_count)
    lines = [
        [
            storm,
            model,
            format_cycle(to_utc(cycle)),
            place,
            *map(phrases.format_probability, place_probabilities),
        ]
        for (storm, model, cycle, place), place_probabilities in zip(labels, probabilities)
    ]
    print()
    print_table(
        ["Storm", "Model", "Cycle", "Place", *map(units.format_threshold, WIND_THRESHOLDS_KT)],
        lines[:max_rows],
        left_aligned=range(4),
    )
    if len(lines) > max_rows:
        print(f"... and {len(lines) - max_rows} more. --outlook writes them all.")


def _print_rows(rows: pd.DataFrame, note: str) -> None:
    print()
    print_table(list(rows.columns), rows.to_numpy().tolist(), left_aligned=[0, 1])
    print(note)


def print_summary(forecasts: Sequence[Forecast], units: Units, max_rows: int = 40) -> None:
    """Print a line for each of the first `max_rows` forecasts."""

    def format_peak_wind(track: Track) -> str:
        return format_number(np.fmax.reduce(units.convert_track_winds(track)))

    rows = pd.DataFrame(
        {
            "Storm": forecast.storm.title,
            "Model": f"{forecast.model} of {len(forecast.shares)}"
            if forecast.shares
            else forecast.model,
            "Cycle": f"{forecast.cycle:%Y-%m-%d %H}Z",
            "From": format_position(forecast.best.lat[0], forecast.best.lon[0]),
            "Hours": f"{forecast.hours:g}",
            **(
                {f"Raw peak, {units.wind_unit}": format_peak_wind(forecast.first)}
                if "raw" in forecast.tracks
                else {}
            ),
            f"Final peak, {units.wind_unit}": format_peak_wind(forecast.best),
        }
        for forecast in forecasts[:max_rows]
    )
    print_table(list(rows.columns), rows.fillna("-").to_numpy().tolist(), left_aligned=[0, 1, 2])
    if len(forecasts) > max_rows:
        print(
            f"... and {len(forecasts) - max_rows} more. --output writes them all; --storm and"
            " --cycle choose."
        )
    print("", DISCLAIMER, *list_forecast_credits(*forecasts), sep="\n")


def print_scores(scores: Sequence[Score]) -> None:
    """Print the cross-validated `scores` from training, if there are any."""
    if scores:
        table = tables.build_score_table(list(scores))
        print("On storms kept out of training:")
        print_table(list(table.columns), table.to_numpy().tolist(), left_aligned=[0, 1])
