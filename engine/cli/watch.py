"""`eyewall watch`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Exit, Option


def watch(
    sites: Annotated[
        Path, Option(help="A CSV table: name, lat, lon, threshold_kt and chance (0-1).")
    ],
    data: Annotated[
        list[Path] | None, Option(help="A directory of runs, tracks or guidance. Repeatable.")
    ] = None,
    once: Annotated[bool, Option("--once", help="Poll once and exit, as from cron.")] = False,
    cycle: Annotated[
        str | None, Option(help="Replay this one cycle from --data, as 2022-09-25T00.")
    ] = None,
    webhook: Annotated[
        list[str] | None,
        Option(
            help="An HTTP or Apprise URL to send each alert to. Repeatable. The default is"
            " EYEWALL_WEBHOOK, except in a replay."
        ),
    ] = None,
) -> None:
    """Prepare each cycle as it is published, and print a line of JSON for each alert."""
    from engine.config import load_settings
    from engine.core.alert import Alert
    from engine.core.units import to_utc
    from engine.monitoring.watcher import Watcher
    from engine.utils.isolation import set_isolation

    settings = load_settings()

    def print_alert(alert: Alert) -> None:
        print(json.dumps(alert._asdict()), flush=True)

    webhooks = [url for url in webhook if url] if webhook else None
    watcher = Watcher(
        settings, sites, data or [], print_alert, webhooks, to_utc(cycle) if cycle else None
    )
    if once or cycle:
        raise Exit(0 if watcher.run_once() else 1)
    set_isolation()
    watcher.run_forever()
