"""`eyewall serve`."""

import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from engine.cli import options
from engine.exceptions import EyewallError
from engine.utils.paths import ROOT


def serve(
    data: Annotated[
        list[Path] | None, Option(help="A directory of runs, tracks or guidance. Repeatable.")
    ] = None,
    host: Annotated[
        str,
        Option(
            help="The address to listen on. Beyond localhost, viewers only view until they sign in."
        ),
    ] = "localhost",
    port: Annotated[int, Option(min=1, max=65535)] = 8501,
    weights: options.Weights = None,
    sites: Annotated[
        Path | None, Option(help="A CSV table of sites to show, and to alert in live mode.")
    ] = None,
    live: Annotated[
        bool | None,
        Option(help="Turn Live on or off: whether to poll the feeds. It is kept across restarts."),
    ] = None,
    browser: Annotated[bool, Option(help="Open a browser, if this is a desktop.")] = True,
) -> None:
    """Open the dashboard."""
    for directory in [*(data or []), *filter(None, [weights])]:
        if not directory.exists():
            raise EyewallError(f"{directory} does not exist.")
    if data:
        os.environ["EYEWALL_DATA"] = os.pathsep.join(str(directory.resolve()) for directory in data)
    if sites:
        from engine.monitoring.site_tables import load_site_table

        load_site_table(sites)
        os.environ["EYEWALL_SITES"] = str(sites.resolve())
    if weights:
        os.environ["EYEWALL_WEIGHTS"] = str(weights.absolute())
    if live is not None:
        from engine.config import load_settings
        from engine.monitoring.live_mode import LiveMode

        LiveMode(load_settings().data_directory).set_enabled(live)
    flags = [
        "--server.address",
        host,
        "--server.port",
        str(port),
        "--browser.gatherUsageStats",
        "false",
    ]
    if not (browser and sys.stdout.isatty()):
        flags += ["--server.headless", "true"]
    from streamlit.web import cli

    cli.main(["run", str(ROOT / "app.py"), *flags], prog_name="streamlit")
