"""A legend that toggles each line. The visible names are in the URL's `shown`."""

from collections.abc import Sequence
from typing import NamedTuple

from pages.components import query_params
from pages.components.browser import mount_component

SEPARATOR = "|"  # names can contain commas


class LegendEntry(NamedTuple):
    """One line of the legend. `note` is its tooltip."""

    name: str
    group: str
    colour: str
    dash: str
    is_default: bool
    note: str = ""


def get_visible_names(lines: Sequence[LegendEntry]) -> set[str]:
    """Return the names in the URL, or else those of the default `lines`."""
    if query_params.has_param("shown"):
        return set(query_params.get_param("shown").split(SEPARATOR))
    return {line.name for line in lines if line.is_default}


def render_legend(lines: Sequence[LegendEntry]) -> None:
    """Render a row for each group. A name stays selected through cycles that lack its line."""
    visible_names, groups = get_visible_names(lines), dict.fromkeys(line.group for line in lines)
    unlisted_names = visible_names - {line.name for line in lines} - {""}

    def on_toggle(payload: dict) -> None:
        query_params.set_param(
            "shown", SEPARATOR.join([*map(str, payload["names"]), *sorted(unlisted_names)])
        )

    data = [
        {
            "title": group,
            "lines": [
                line._asdict() | {"on": line.name in visible_names}
                for line in lines
                if line.group == group
            ],
        }
        for group in groups
    ]
    mount_component(
        "legend", '<div class="line-key"></div>', "line-key", {"groups": data}, {"shown": on_toggle}
    )
