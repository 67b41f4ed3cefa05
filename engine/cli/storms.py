"""`eyewall storms` and `eyewall sources`."""

from typing import Annotated

from typer import Argument, Exit, Option

from engine.cli import options
from engine.cli.console import format_number, print_note, print_table


def storms(
    name: Annotated[str | None, Argument(help="Only storms with this name or id.")] = None,
    tracks: options.Tracks = None,
    storm: options.StormName = None,
    season: Annotated[int | None, Option(help="Only this season.")] = None,
    basin: Annotated[str | None, Option(help="Only NA, EP, WP, NI, SI or SP.")] = None,
    active: Annotated[
        bool, Option("--active", help="The storms that are active now, from the live feeds.")
    ] = False,
    units_spec: options.UnitsSpec = "",
) -> None:
    """List the storms in some tracks, the active ones, past ones by name, or the cases."""
    import numpy as np

    from engine.config import load_settings
    from engine.core.storm import find_storms_by_name
    from engine.core.units import format_averaging_period, format_cycle
    from engine.products.formatting.units import Units

    settings = load_settings()
    units = Units.from_spec(settings.units, units_spec)
    if active:
        from engine.api.forecast import list_active_storms

        matches = list_active_storms(settings, tracks)
    elif tracks:
        from engine.formats.tracks.read import read_storms

        matches = read_storms(tracks)
    elif query := name or storm:
        from engine.catalog.case_studies import load_case_storms
        from engine.remote.storm_names import find_archived_storms

        matches = find_storms_by_name(load_case_storms(), query) or find_archived_storms(
            settings, query
        )
    else:
        from engine.catalog.case_studies import load_case_storms

        matches = list(load_case_storms())
        print_note(
            "These are the case studies. --tracks lists your own storms, and --active the live"
            " ones."
        )
    matches = find_storms_by_name(matches, query) if (query := name or storm) else matches
    rows = [
        [
            record.id,
            record.name,
            record.basin,
            format_cycle(record.track.start),
            format_cycle(record.track.stop),
            len(record.track),
            format_number(np.fmax.reduce(units.convert_track_winds(record.track))),
            format_number(np.fmin.reduce(record.track.pressure_hpa)),
            format_averaging_period(record.track.wind_period_min),
            record.describe_source_at(record.track.stop),
        ]
        for record in matches
        if season in (None, record.season)
        and (basin or record.basin).upper() in (record.basin, record.id[:2])
    ]
    headings = [
        "Id",
        "Name",
        "Basin",
        "First fix",
        "Last fix",
        "Fixes",
        f"Peak {units.wind_unit}, {units.period_min}-minute",
        "Least hPa",
        "Observed as",
        "Source",
    ]
    if rows:
        print_table(headings, rows, left_aligned=[0, 1, 2, 3, 4, 8, 9])
    else:
        print("No storm is active." if active else "No storm matches.")


def sources(
    check: Annotated[
        bool, Option("--check", help="Try every service, and print a report.")
    ] = False,
) -> None:
    """List the sources of runs, and where Eyewall keeps its files."""
    from engine.config import load_settings
    from engine.remote.cache import DownloadCache
    from engine.remote.health import check_sources, describe_installation
    from engine.remote.registry import SERVICES
    from engine.storage.forecasts import ForecastStore

    settings = load_settings()
    if check:
        states = check_sources(settings)
        print_table(
            ["Source", "State", "Seconds", "Found"],
            [
                (source.name, source.state, format_number(source.seconds, 1), source.detail)
                for source in states
            ],
            [0, 1, 3],
        )
        print(f"\n{describe_installation(settings)}")
        raise Exit(1 if any(source.state == "FAILS" for source in states) else 0)
    cache = DownloadCache.from_settings(settings)
    rows = [
        (
            source.name,
            source.title,
            f"{source.first_cycle:%Y-%m-%d}",
            f"{source.cycle_interval_h} h",
            len(source.list_cached_runs(cache)),
        )
        for source in SERVICES
    ]
    print_table(
        ["--model", "Source", "From", "Every", "Cached runs"],
        [*rows, ("folder", "EYEWALL_WATCH", "", "", "")],
        [0, 1, 2],
    )
    print(f"\nCache: {cache.directory} ({cache.get_size_bytes() / 1e6:.0f} MB)")
    print(f"Saved forecasts: {ForecastStore(settings.data_directory).scored_directory}\n")
    print(*dict.fromkeys(source.credit for source in SERVICES), sep="\n")
