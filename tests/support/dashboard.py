"""Drive the dashboard in this process with Streamlit's `AppTest`.

`DashboardSession` finds widgets by label, and reads rendered text, tables and plotly figures.
It runs no JavaScript: see `tests.support.browser` for that. The page tests' uses of Streamlit's
private API, and of the dashboard's internals, are confined to this module.
"""

import base64
import html
import json
import re
import threading
from contextlib import contextmanager
from functools import partialmethod
from types import SimpleNamespace
from typing import NamedTuple
from unittest import mock
from urllib.parse import parse_qsl, urlencode, urlsplit

import numpy as np
import streamlit as st
from streamlit.components.v2.bidi_component.main import _make_trigger_id
from streamlit.components.v2.component_manager import BidiComponentManager
from streamlit.runtime import context
from streamlit.runtime.media_file_manager import MediaFileManager
from streamlit.runtime.memory_media_file_storage import MemoryMediaFileStorage
from streamlit.runtime.scriptrunner import ScriptRunner
from streamlit.testing.v1 import AppTest, app_test
from streamlit.testing.v1.element_tree import Widget

from app import main
from engine.utils.paths import ROOT
from engine.utils.worker import BackgroundWorker

SCRIPT_TIMEOUT_S = 60
LOCAL_HEADERS = {"Host": "localhost:8501", "Origin": "http://localhost:8501"}
TEXT_ELEMENTS = ("markdown", "caption", "subheader", "info", "success", "warning", "error", "toast")
UNHANDLED_ERROR_TEXT = "could not draw this view"
TILE_PATTERN = re.compile(r'<div class="label">(.*?)</div>(<div .*?</div>)(<div .*?</div>)')
# The pages register each component once per process, so all sessions need one registry.
COMPONENT_REGISTRY = BidiComponentManager()


class Tile(NamedTuple):
    value: str
    detail: str


class Download(NamedTuple):
    file_name: str
    content: bytes


@contextmanager
def isolate_server_state():
    """Give the sessions opened in this context a new forecast service, and discard it afterwards.

    Prefetching is disabled, because it would continue into the next test's home directory.
    """
    try:
        with mock.patch.object(BackgroundWorker, "schedule_prefetch"):
            yield
    finally:
        for thread in threading.enumerate():
            if "scan" in thread.name:
                thread.join(SCRIPT_TIMEOUT_S)
        st.cache_resource.clear()


def strip_tags(markup):
    """Return the text of the HTML `markup`, with whitespace collapsed."""
    spaced = re.sub(r"</(div|p|span)>", " ", markup)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", spaced)).split())


def unescape_markdown(markdown):
    """Return `markdown` without the backslashes and word joiners of `escape_markdown`."""
    return re.sub(r"\\(.)", r"\1", markdown).replace("\u2060", "")


def decode_array(values):
    """Return a plotly data array, which is a list or base64-encoded, as a NumPy array."""
    if isinstance(values, dict):
        return np.frombuffer(base64.b64decode(values["bdata"]), values["dtype"])
    return np.array(values)


def iter_displayed_strings(node):
    """Yield every `text` or `name` string in the nested figure data `node`."""
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        if isinstance(value, dict | list):
            yield from iter_displayed_strings(value)
        elif key in ("text", "name") and isinstance(value, str):
            yield strip_tags(value)


class DashboardSession:
    """One viewer's session, opened at `url` (a path and a query, such as `/data?live=1`).

    Each action reruns the script, and fails the test if the page raises an unexpected exception.
    `headers` and `cookies` are those of the request, `user` holds the claims of an OIDC sign-in,
    and `secrets` stands for the server's `secrets.toml`.
    """

    def __init__(self, url="/", headers=LOCAL_HEADERS, cookies=None, user=None, secrets=None):
        parts = urlsplit(url)
        self._client_context = SimpleNamespace(
            headers=list(headers.items()), cookies=cookies or {}, remote_ip="127.0.0.1"
        )
        self.app = AppTest.from_file(ROOT / "app.py", default_timeout=SCRIPT_TIMEOUT_S)
        self.app.user, self.app.secrets = user or {}, secrets or {}
        self.app._bidi_component_manager = COMPONENT_REGISTRY
        self.app.context["url"] = f"http://localhost{parts.path}"
        self.app.query_params = dict(parse_qsl(parts.query, keep_blank_values=True))
        self._storage = MemoryMediaFileStorage("/media")
        self._media = MediaFileManager(self._storage)
        self.app.switch_page(f"pages/{parts.path.strip('/') or 'desk'}.py")
        self.run_script()

    def run_script(self, widget_states=None):
        """Run the script with the staged widget values, or with `widget_states`."""
        # AppTest only executes files, whereas `st.App` calls `main`.
        initializer = partialmethod(ScriptRunner.__init__, script_entrypoint=main)
        with (
            mock.patch.object(ScriptRunner, "__init__", initializer),
            mock.patch.object(context, "_get_client_context", lambda: self._client_context),
            mock.patch.object(app_test, "MediaFileManager", lambda _: self._media),
        ):
            if widget_states is None:
                self.app.run()
            else:
                self.app._run(widget_states)
        assert not self.app.exception, self.app.exception[0].value
        assert UNHANDLED_ERROR_TEXT not in self.text, "The page failed: see the captured log."

    # Actions

    def navigate_to(self, page):
        """Follow the menu's link to `pages/{page}.py`, which clears the query."""
        self.app.query_params = {}
        self.app.switch_page(f"pages/{page}.py")
        self.run_script()

    def click_button(self, label, index=0):
        self.get_widget(label, index).click()
        self.run_script()

    def select_option(self, label, option):
        """Select the first option of the widget `label` whose text contains `option`."""
        widget = self.get_widget(label)
        matches = [text for text in widget.options if option in text]
        assert matches, f"{label!r} has no option {option!r}, only {widget.options}"
        widget.select(option if option in matches else matches[0])
        self.run_script()

    def set_value(self, label, value):
        """Stage `value` in the widget `label`. The next action or `run_script` submits it."""
        self.get_widget(label).set_value(value)

    def emit_event(self, key, event, value):
        """Send `value` as the script of component `key` does with `setTriggerValue(event)`."""
        states = self.app._tree.get_widget_states()
        states.widgets.add(
            id=_make_trigger_id(self._get_component(key).id, "events"),
            json_trigger_value=json.dumps([{"event": event, "value": value}]),
        )
        self.run_script(states)

    def edit_cell(self, row_index, column, value):
        """Type `value` into the page's `st.data_editor`."""
        (editor,) = self.app.data_editor
        edits = {"edited_rows": {row_index: {column: value}}, "added_rows": [], "deleted_rows": []}
        states = self.app._tree.get_widget_states()
        states.widgets.add(id=editor.proto.id, string_value=json.dumps(edits))
        self.run_script(states)

    def download_file(self, label, index=0):
        """Return the file of the download button `label`, or of its `index`th duplicate."""
        button = [button for button in self.app.download_button if button.label == label][index]
        url = self._media.execute_deferred(button.proto.deferred_file_id)
        file = self._storage.get_file(url.rpartition("/")[2])
        return Download(file.filename, file.content)

    # Queries

    def find_widgets(self, label):
        """Return the widgets whose label or key is `label`."""
        return [
            node
            for node in self.app._tree
            if isinstance(node, Widget) and label in (unescape_markdown(node.label), node.key)
        ]

    def get_widget(self, label, index=0):
        widgets = self.find_widgets(label)
        assert widgets, f"No widget is labelled {label!r}. The page says: {self.text}"
        return widgets[index]

    def _get_component(self, key):
        (component,) = (node.proto for node in self.app.get("bidi_component") if node.key == key)
        return component

    def get_component_data(self, key):
        return json.loads(self._get_component(key).json)

    def get_figure(self, key="map"):
        """Return the plotly figure of the chart `key`, as a dict."""
        return json.loads(self.get_component_data(key)["figure"])

    def get_figure_text(self, key="map"):
        """Return the chart's annotations and text marks, at its smallest label scale."""
        figure = self.get_figure(key)
        labelled = figure["labels"]["scales"][0] if "labels" in figure else figure["layout"]
        texts = [annotation["text"] for annotation in labelled.get("annotations", ())]
        texts += [text for trace in figure["data"] for text in trace.get("text", ())]
        return "\n".join(map(strip_tags, texts))

    def get_tile(self, title):
        """Return the one tile whose label contains `title`."""
        (tile,) = (tile for label, tile in self.tiles.items() if title in label)
        return tile

    def get_html_text(self, css_class):
        """Return the text of the `st.html` elements whose root has `css_class`."""
        bodies = (node.proto.body for node in self.app.html)
        return "\n".join(
            strip_tags(body) for body in bodies if body.startswith(f'<div class="{css_class}"')
        )

    @property
    def url(self):
        """The current page's path and query, for a new session to open."""
        page = self.app._registered_pages[self.app._finished_page_script_hash]["url_pathname"]
        return f"/{page}?{urlencode(self.app.query_params)}"

    @property
    def text(self):
        """All text of the page, apart from widgets, tables and charts."""
        lines = [
            unescape_markdown(node.value) for node in self.app._tree if node.type in TEXT_ELEMENTS
        ]
        lines += [node.label for node in self.app.expander]
        bodies = [node.proto.body for node in self.app.html]
        return "\n".join([*lines, *(strip_tags(body) for body in bodies if "<style" not in body)])

    @property
    def serialized_content(self):
        """Every element as it is sent to the browser, without Markdown escapes."""
        protos = (node.proto for node in self.app._tree if getattr(node, "proto", None))
        content = b"".join(proto.SerializeToString() for proto in protos)
        return unescape_markdown(content.decode(errors="replace"))

    @property
    def tiles(self):
        """The headline tiles, by label."""
        markup = "".join(node.proto.body for node in self.app.html)
        return {
            strip_tags(label): Tile(strip_tags(value), strip_tags(detail))
            for label, value, detail in TILE_PATTERN.findall(markup)
        }

    @property
    def tables(self):
        return [node.value for node in self.app.dataframe]

    @property
    def table_text(self):
        return "\n".join(table.to_csv(index=False) for table in self.tables)

    @property
    def chart_text(self):
        """The titles, annotations and trace names of all charts."""
        components = (json.loads(node.proto.json) for node in self.app.get("bidi_component"))
        figures = [json.loads(data["figure"]) for data in components if data.get("figure")]
        return "\n".join(iter_displayed_strings(figures))

    @property
    def source_line(self):
        return self.get_html_text("source")

    @property
    def legend(self):
        return self.get_html_text("map-key")

    @property
    def briefing(self):
        return strip_tags(self.get_component_data("words")["html"])
