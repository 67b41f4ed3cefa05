"""`eyewall blend` and `eyewall reweight`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from engine.cli import options


def blend(
    guidance: Annotated[
        list[Path] | None,
        Argument(help="Any guidance or saved forecasts. With none, that of --storm is fetched."),
    ] = None,
    tracks: options.Tracks = None,
    storm: options.StormName = None,
    cycle: Annotated[
        str | None, Option(help="The forecast's start, in UTC, as 2022-09-25T00.")
    ] = None,
    lag: Annotated[
        float, Option(help="Use only runs that began this many hours before it, as in real time.")
    ] = 0,
    model: Annotated[list[str] | None, Option(help="Blend only this model. Repeatable.")] = None,
    place: options.PlaceNames = None,
    sites: options.Sites = None,
    outlook: options.Outlook = None,
    hazards: options.HazardFile = None,
    device: options.Device = "auto",
    weights: options.Weights = None,
    units_spec: options.UnitsSpec = "",
    output: options.Output = None,
) -> None:
    """The Eyewall forecast: every model's newest run, corrected and blended."""
    from engine.api.blend import blend_with_references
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
    references = blend_with_references(
        settings, guidance, tracks, storm, cycle, lag, model or (), device, weights
    )
    if output:
        write(list(references), output)
    if len(references) > 1:
        print_summary(list(references), units)
    hazard_options.write_outputs(
        list(references), units, len(references) == 1, next(iter(references.values()))
    )


def reweight(
    guidance: Annotated[list[Path], Argument(help="An archive of guidance or saved forecasts.")],
    output: Annotated[Path, Option(help="A directory for the weights.")],
    tracks: options.Tracks = None,
    folds: options.Folds = 5,
    device: options.Device = "auto",
    weights: options.Weights = None,
) -> None:
    """Refit the blend's weights on each model's errors in your own archive."""
    from engine.api import reweight as api
    from engine.cli.report import print_scores

    print_scores(
        api.reweight(guidance, tracks, output, folds=folds, device=device, weights=weights)
    )
    print(f"The weights are in {output}; use them with --weights {output}, or EYEWALL_WEIGHTS.")
