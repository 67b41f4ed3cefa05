"""`eyewall hindcast` and `eyewall train`."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from engine.cli import options
from engine.cli.console import print_note, print_table, show_progress_bars
from engine.exceptions import EyewallError


def hindcast(
    fields: options.FieldLocations = None,
    model: options.Model = None,
    tracks: options.Tracks = None,
    start: options.Start = None,
    end: options.End = None,
    every: Annotated[int, Option(min=6, max=24, help="Hours between the cycles fetched.")] = 12,
    hours: options.Hours = 120,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    device: options.Device = "auto",
    weights: options.Weights = None,
    output: options.Output = None,
) -> None:
    """Forecast every storm and cycle of a period, and save the forecasts.

    An interrupted run resumes where it stopped.
    """

    from engine.catalog.run_entries import list_runs
    from engine.cli.output_validation import check_outputs
    from engine.config import load_settings
    from engine.core.units import parse_time_range
    from engine.forecasting.hindcast import plan_from_runs, plan_from_service, run_hindcast
    from engine.forecasting.runner import ForecastRunner
    from engine.formats.exports.write import check_suffix, write
    from engine.formats.tracks.read import read_storms
    from engine.utils.cluster import Cluster
    from engine.utils.isolation import set_isolation

    settings = load_settings()
    if bool(fields) == bool(model) or (model and not (start and end)):
        raise EyewallError("Give either --fields, or --model with --start and --end.")
    check_outputs([output], None, [*(fields or ()), *(tracks or ())])
    if output:
        check_suffix(output)
    period = parse_time_range(start, end)
    set_isolation()
    storms = read_storms(tracks or [], archive=not tracks)
    if model:
        plan = plan_from_service(model, storms, period, every)
    else:
        plan = plan_from_runs(list_runs(settings, fields or [], storms), storms, period)
    runner = ForecastRunner(
        settings, hours, device, weights and weights.absolute(), allow_download=True
    )
    with show_progress_bars() as progress:
        outcome = run_hindcast(plan, runner, Cluster(scheduler, workers), progress)
    if output and outcome.forecasts:
        write(outcome.forecasts, output)
    for miss in outcome.misses:
        print_note(miss)
    runs = f"{len(plan) - len(outcome.failures)} runs ({outcome.resumed_count} done before)"
    print(f"{len(outcome.forecasts)} forecasts from {runs} are in {runner.store.scored_directory}.")
    if outcome.failures:
        print_table(
            ["Failed cycle", "Cause"], sorted(outcome.failures.items()), left_aligned=[0, 1]
        )
        raise Exit(1)


def train(
    output: Annotated[
        Path, Option(help="A directory for the weights; samples and checkpoints go in its work/.")
    ],
    fields: options.FieldLocations = None,
    guidance: Annotated[
        list[Path] | None, Option(help="An archive of forecasts, to fit the calibrator.")
    ] = None,
    tracks: options.Tracks = None,
    preset: Annotated[str, Option(help="shipped or paper.")] = "shipped",
    additions: Annotated[
        str | None,
        Option(
            help=(
                "In place of the preset's: none, or any of centroid, core-offset, steadying,"
                " near-mode, miss-loss and strong-weight."
            )
        ),
    ] = None,
    region: Annotated[
        float | None, Option(help="The intensity regions' size: 0.5, 1 or 2 degrees.")
    ] = None,
    folds: options.Folds = 5,
    steps: Annotated[
        int | None, Option(min=1, help="Steps in each phase, in place of the preset's.")
    ] = None,
    seed: Annotated[int, Option(min=0)] = 0,
    mixed: Annotated[
        bool | None, Option(help="bfloat16 arithmetic. By default, on CUDA only.")
    ] = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    device: options.Device = "auto",
) -> None:
    """Train the networks on --fields, the calibrator on --guidance, or both.

    An interrupted run resumes where it stopped.
    """
    from dataclasses import replace

    from engine.api.train import TrainingRun, select_training_pairs
    from engine.cli.report import print_scores
    from engine.config import load_settings
    from engine.formats.tracks.read import read_storms
    from engine.training.loop import Trainer, get_rank_and_world_size, join_process_group
    from engine.training.presets import get_preset
    from engine.utils.cluster import Cluster
    from engine.utils.device import select_device

    settings = load_settings()
    if not (fields or guidance):
        raise EyewallError(
            "Give --fields to train the networks, or --guidance to fit the calibrator."
        )
    recipe = get_preset(preset).with_steps(steps) if steps else get_preset(preset)
    recipe = (
        replace(recipe, intensity=replace(recipe.intensity, region_deg=region))
        if region
        else recipe
    )
    if additions is not None:
        recipe = recipe.with_additions(
            [] if additions == "none" else options.split_commas(additions)
        )
    storms, scores = read_storms(tracks or [], archive=not tracks), []
    with (
        join_process_group(select_device(device)) as training_device,
        show_progress_bars() as progress,
    ):
        trainer = Trainer(
            device=training_device, seed=seed, progress=progress, mixed_precision=mixed
        )
        run = TrainingRun(
            settings, output, output / "work", trainer, folds, Cluster(scheduler, workers)
        )
        if fields:
            scores += run.train_networks(fields, storms, recipe)[0]
        if guidance:
            scores += run.train_calibrator(select_training_pairs(guidance, storms), steps)[0]
        if get_rank_and_world_size()[0]:
            return
    print_scores(scores)
    print(f"The weights are in {output}; use them with --weights {output}.")
