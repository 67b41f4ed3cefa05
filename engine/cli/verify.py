"""`eyewall verify`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from engine.cli import options
from engine.cli.console import print_table


def verify(
    forecast: Annotated[
        list[Path], Argument(help="Eyewall's outputs or saved forecasts, or any guidance.")
    ],
    tracks: options.Tracks = None,
    by: Annotated[
        str, Option(help="Any of lead, basin, storm and strength, as basin,lead.")
    ] = "lead",
    model: options.Aids = None,
    season: Annotated[list[int] | None, Option(help="Only this season. Repeatable.")] = None,
    basin: Annotated[
        list[str] | None, Option(help="Only NA, EP, WP, NI, SI or SP. Repeatable.")
    ] = None,
    start: options.Start = None,
    end: options.End = None,
    all_cases: Annotated[
        bool, Option("--all-cases", help="Score each model on all its cases, not the shared ones.")
    ] = False,
    against: Annotated[
        str | None, Option(help="Give each model's paired differences from this one instead.")
    ] = None,
    early: options.Early = 0,
    consensus: options.Consensus = "",
    units_spec: options.UnitsSpec = "",
    output: Annotated[Path | None, Option(help="A .csv file for the table.")] = None,
    cases: Annotated[Path | None, Option(help="A .csv file for the errors of each case.")] = None,
) -> None:
    """Score forecasts against best tracks, by NHC's rules."""
    from engine.api.score import verification
    from engine.cli.output_validation import check_outputs
    from engine.config import load_settings
    from engine.core.units import format_averaging_period
    from engine.formats.exports.delimited import format_csv
    from engine.formats.exports.write import check_suffix
    from engine.products.formatting import score_tables
    from engine.products.formatting.units import Units
    from engine.utils.paths import write_bytes_atomic

    settings = load_settings()
    check_outputs([output, cases], forecast, tracks)
    for path in filter(None, (output, cases)):
        check_suffix(path, (".csv",))
    units, groups = Units.from_spec("m/s", settings.units, units_spec), options.split_commas(by)
    sample = verification(
        forecast,
        tracks,
        models=model or (),
        seasons=season or (),
        basins=basin or (),
        start=start,
        end=end,
        homogeneous=not all_cases,
        early_h=early,
        consensus_of=options.split_commas(consensus),
    )
    table = sample.differences(against, groups) if against else sample.scores(groups)
    if output:
        write_bytes_atomic(
            output, format_csv(score_tables.convert_table_units(table, units)).encode()
        )
    if cases:
        write_bytes_atomic(
            cases, format_csv(score_tables.convert_table_units(sample.cases(), units)).encode()
        )
    formatted_table = score_tables.format_score_table(
        table, score_tables.DIFFERENCE_COLUMNS if against else score_tables.SCORE_COLUMNS, units
    )
    print_table(list(formatted_table.columns), formatted_table.to_numpy().tolist())
    sample_description = (
        "each model's own cases" if all_cases else "the cases that all the models share"
    )
    caption = (
        f"Mean absolute errors less those of {against}, on the cases that each shares with it."
        if against
        else (
            f"Mean absolute errors on {sample_description}. Skill is against climatology and"
            " persistence."
        )
    )
    print(f"\n{caption} Errors are in {format_averaging_period(units.period_min)}.")
