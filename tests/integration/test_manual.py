"""The manual's examples run, and its links resolve."""

import re
import shlex

import pytest

from benchmarks import headlines
from benchmarks.manual import format_markdown_table
from engine.core.units import to_utc
from engine.products.formatting.tables import build_score_table
from engine.utils.paths import ROOT
from pages.components import scoreboard
from tests.support import grib
from tests.support.command import run_cli
from tests.support.scores import SECTIONS
from tests.support.storms import (
    format_best_deck,
    format_deck,
    make_aid,
    make_run,
    make_straight_storm,
    write_file,
)

PAGES = [ROOT / "README.md", ROOT / "weights/README.md", *sorted((ROOT / "docs").glob("*.md"))]
CYCLE = to_utc("2022-09-25T00")


def read_code_blocks(page, language):
    return re.findall(
        rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL
    )


@pytest.fixture
def example_files(tmp_path, monkeypatch):
    """Write the input files that the examples use."""
    monkeypatch.chdir(tmp_path)
    write_file(tmp_path, "sites.csv", "name\nTampa\n")
    storm = make_straight_storm(22, -84, 0.7, 0.1, hours=72, cycle=CYCLE, id="AL092022", name="Ian")
    aids = (make_aid(storm, cycle=CYCLE, wind_factor=share) for share in (0.6, 0.8))
    for directory, text in (
        ("tracks", format_best_deck(storm)),
        (
            "adecks",
            "".join(format_deck(aid, storm.id, tech) for aid, tech in zip(aids, ("AVNO", "UKM"))),
        ),
        ("runs", grib.encode_grib(make_run(storm, cycle=CYCLE, hours=72))),
    ):
        (tmp_path / directory).mkdir()
        write_file(tmp_path / directory, "file", text)


def test_python_examples_run(example_files, capsys):
    namespace = {}
    for block in read_code_blocks("python.md", "python"):
        exec(block, namespace)
    assert namespace["forecast"].storm.name == "Ian" and len(namespace["scores"]) > 3
    assert "Tampa" in capsys.readouterr().out


def test_command_line_examples_run(example_files):
    lines = [
        line for block in read_code_blocks("command-line.md", "sh") for line in block.splitlines()
    ]
    assert len(lines) >= 10
    for line in lines:
        result = run_cli(*shlex.split(line, comments=True)[1:])
        assert result.code == 0, f"{line}: {result.err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("section", SECTIONS)
def test_scoreboard_matches_manual(section):
    assert section in scoreboard.SECTIONS
    assert format_markdown_table(build_score_table(SECTIONS[section])) in (
        ROOT / "docs/skill.md"
    ).read_text(encoding="utf-8")


def test_readme_headlines_match_scores():
    assert headlines.format_headline_table() in (ROOT / "README.md").read_text(encoding="utf-8")
