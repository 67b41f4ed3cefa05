"""The entry point. An `EyewallError` prints its message and exits with status 1."""

import io
import logging
import sys

import typer

from engine.cli import batch, blend, forecast, guidance, serve, storms, verify, watch
from engine.exceptions import EyewallError
from engine.utils.process import tune_process

app = typer.Typer(
    help="Turn weather models' runs into one corrected tropical-cyclone forecast.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    serve.serve,
    blend.blend,
    watch.watch,
    forecast.forecast,
    guidance.correct,
    verify.verify,
    storms.storms,
    forecast.brief,
    batch.hindcast,
    batch.train,
    blend.reweight,
    storms.sources,
):
    app.command()(command)


def main() -> None:
    """Run the command that the arguments name."""
    tune_process()
    log = logging.getLogger("eyewall")
    log.handlers = [logging.StreamHandler()]
    log.setLevel(logging.INFO)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        app(prog_name="eyewall")
    except EyewallError as error:
        sys.exit(str(error))
    except MemoryError:
        sys.exit("There is not enough memory for this input.")
