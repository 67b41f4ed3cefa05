"""`eyewall forecast` and `eyewall brief`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from engine.cli import options
from engine.cli.console import print_note, show_progress_bars
from engine.exceptions import EyewallError

Fix = Annotated[
    str | None,
    Option(help="LAT,LON[,KT[,HPA]]: the storm itself or, with --storm, its corrected fix."),
]


def forecast(
    fields: options.FieldPaths = None,
    model: options.Model = None,
    storm: options.StormName = None,
    tracks: options.Tracks = None,
    fix: Fix = None,
    active: Annotated[
        bool,
        Option("--active", help="Every storm that is active now, in the feeds or in --tracks."),
    ] = False,
    cycle: options.Cycle = None,
    hours: options.Hours = 120,
    device: options.Device = "auto",
    weights: options.Weights = None,
    place: options.PlaceNames = None,
    sites: options.Sites = None,
    outlook: options.Outlook = None,
    hazards: options.HazardFile = None,
    units_spec: options.UnitsSpec = "",
    output: options.Output = None,
) -> None:
    """Forecast a storm from a model's run, and save the forecast."""
    from engine.api import forecast as api
    from engine.cli.hazard_output import HazardOutputOptions
    from engine.cli.output_validation import check_outputs
    from engine.config import load_settings
    from engine.core.forecast import Forecast
    from engine.formats.exports.write import check_suffix, write, write_empty_file
    from engine.products.formatting.units import Units

    settings = load_settings()
    check_outputs([output, outlook, hazards], None, [*(fields or ()), *(tracks or ()), sites])
    units, hazard_options = (
        Units.from_spec(settings.units, units_spec),
        HazardOutputOptions(place, sites, outlook, hazards, device),
    )
    if output:
        check_suffix(output)
    if active and (storm or fix):
        raise EyewallError("--active finds the storms itself, so it takes no --storm or --fix.")
    with show_progress_bars() as progress:
        common_options: dict = {
            "model": model,
            "cycle": cycle,
            "hours": hours,
            "device": device,
            "weights": weights,
        }
        if active:
            results = list(
                api.forecast_active(fields, tracks, **common_options, progress=progress).values()
            )
        else:
            results = [
                api.forecast(
                    fields,
                    storm,
                    tracks,
                    fix=options.parse_fix(fix),
                    **common_options,
                    progress=progress,
                )
            ]
    forecasts = [result for result in results if isinstance(result, Forecast)]
    if output and forecasts:
        write(forecasts, output)
    for result in results:
        if not isinstance(result, Forecast):
            print_note(str(result))
    if forecasts:
        hazard_options.write_outputs(forecasts, units, verbose=True)
    elif results:
        raise Exit(1)
    else:
        if output:
            write_empty_file(output)
        hazard_options.write_empty_outputs()
        print("No storm is active.")


def brief(
    output: Annotated[
        Path,
        Option(help="The file to write: .png, .pdf, .svg, .gif (animated) or .html (offline)."),
    ],
    storm: options.StormName = None,
    fields: options.FieldPaths = None,
    guidance: Annotated[
        list[Path] | None, Option(help="A-decks or saved forecasts, in place of fields.")
    ] = None,
    model: Annotated[
        str | None,
        Option(help="A run to fetch or, with --guidance, one aid in place of the blend."),
    ] = None,
    tracks: options.Tracks = None,
    fix: Fix = None,
    cycle: options.Cycle = None,
    hours: options.Hours = 120,
    device: options.Device = "auto",
    weights: options.Weights = None,
    units_spec: options.UnitsSpec = "",
    place: options.PlaceNames = None,
    sites: options.Sites = None,
    outlook: options.Outlook = None,
    hazards: options.HazardFile = None,
    layers: Annotated[
        str | None,
        Option(
            help=(
                "Any of observed, cone, radii, raw, fields, members, official, aids, earlier and"
                " neighbours, as cone,members."
            )
        ),
    ] = None,
    shading: Annotated[
        str, Option(help="none, density, strike, 34, 50, 64, earliest, likeliest or rain.")
    ] = "34",
    extent: Annotated[
        str | None, Option(help="WEST,EAST,SOUTH,NORTH in degrees, as -90,-75,20,33.")
    ] = None,
    truth: Annotated[bool, Option("--truth", help="Also draw the verifying track.")] = False,
    dark: Annotated[bool, Option("--dark", help="The dark theme.")] = False,
) -> None:
    """Draw a storm's briefing.

    Given only a storm, it draws the newest saved forecast, or a case's demonstration.
    """
    from engine.api import brief as api
    from engine.api.forecast import forecast as run_forecast
    from engine.cli.hazard_output import HazardOutputOptions
    from engine.cli.output_validation import check_outputs
    from engine.config import load_settings
    from engine.formats.exports.write import check_suffix
    from engine.plotting.briefing import MapStyle
    from engine.products.formatting.units import Units

    settings = load_settings()
    check_suffix(output, tuple(api.FORMATS))
    check_outputs([output, outlook, hazards], guidance, [*(fields or ()), *(tracks or ()), sites])
    units, hazard_options = (
        Units.from_spec(settings.units, units_spec),
        HazardOutputOptions(place, sites, outlook, hazards, device),
    )
    selected_layers = (
        api.DEFAULT_STYLE.layers if layers is None else options.split_commas(layers.lower())
    )
    style = MapStyle(selected_layers, shading.lower(), options.parse_extent(extent))
    common_options: dict = {"cycle": cycle, "device": device, "weights": weights}
    if guidance:
        result = api.compute_guidance_forecast(guidance, tracks, storm, model, **common_options)
    elif fields or model:
        with show_progress_bars() as progress:
            parsed_fix = options.parse_fix(fix)
            result = run_forecast(
                fields,
                storm,
                tracks,
                fix=parsed_fix,
                model=model,
                hours=hours,
                progress=progress,
                **common_options,
            )
    elif storm:
        result = api.get_local_forecast(settings, storm, tracks or [], cycle)
    else:
        raise EyewallError(
            "Say which storm: by name or id (--storm), or by position (--fix) with a run."
        )
    needs_source_files = truth or layers or style.shading == "rain"
    data = [*(fields or ()), *(guidance or ()), *(tracks or ())] if needs_source_files else []
    api.brief(
        result,
        output,
        units_spec,
        dark,
        device,
        hazard_options.places,
        **asdict(style),
        truth=truth,
        data=data,
    )
    print(f"Wrote {output}.")
    hazard_options.write_outputs([result], units, verbose=False)
