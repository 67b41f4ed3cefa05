"""`eyewall correct`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from engine.cli import options
from engine.exceptions import EyewallError


def correct(
    guidance: Annotated[
        list[Path] | None,
        Argument(
            help=(
                "A-decks, Weather Lab files or ECMWF BUFR. With none, those of --storm are fetched."
            )
        ),
    ] = None,
    tracks: options.Tracks = None,
    storm: options.StormName = None,
    cycle: options.Cycle = None,
    model: options.Aids = None,
    early: options.Early = 0,
    consensus: options.Consensus = "",
    place: options.PlaceNames = None,
    sites: options.Sites = None,
    outlook: options.Outlook = None,
    hazards: options.HazardFile = None,
    device: options.Device = "auto",
    weights: options.Weights = None,
    units_spec: options.UnitsSpec = "",
    output: options.Output = None,
) -> None:
    """Calibrate forecasts that have no fields: corrected intensity, bands and a cone."""
    from engine.api import correct as api
    from engine.cli.hazard_output import HazardOutputOptions
    from engine.cli.output_validation import check_outputs
    from engine.cli.report import print_summary
    from engine.config import load_settings
    from engine.formats.exports.write import check_suffix, write
    from engine.products.formatting.units import Units

    settings = load_settings()
    check_outputs([output, outlook, hazards], guidance, [*(tracks or ()), sites])
    units, hazard_options = (
        Units.from_spec(settings.units, units_spec),
        HazardOutputOptions(place, sites, outlook, hazards, device),
    )
    if output:
        check_suffix(output)
    selection: dict = {
        "storm": storm,
        "cycle": cycle,
        "models": model or (),
        "early_h": early,
        "consensus_of": options.split_commas(consensus),
    }
    if guidance:
        forecasts = api.correct(guidance, tracks, **selection, device=device, weights=weights)
    elif storm:
        forecasts = api.fetch_and_correct(
            settings, tracks=tracks, **selection, device=device, weights=weights
        )
    else:
        raise EyewallError(
            "Give the guidance to correct, or a storm (--storm) whose a-deck to fetch."
        )
    if output:
        write(forecasts, output)
    if len(forecasts) > 1:
        print_summary(forecasts, units)
    hazard_options.write_outputs(forecasts, units, len(forecasts) == 1)
