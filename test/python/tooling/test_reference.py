"""docs/reference follows its sources, and is Markdown that GitHub shows as it is meant."""

import re
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt

from _aten_aot_tools import executable
from scripts import reference

FOLDER = reference.ROOT / "docs/reference"


def test_a_changed_summary_fails_the_check_until_the_script_runs(tmp_path, capsys):
    for folder in ("include", "lib/Pipelines"):
        shutil.copytree(reference.ROOT / folder, tmp_path / folder)
    assert reference.update(tmp_path, only_check=False) == 0
    source = tmp_path / "include/aten-aot/Dialect/Plan/PlanOps.td"
    source.write_text(source.read_text().replace('summary = "', 'summary = "Changed '))

    assert reference.update(tmp_path, only_check=True) == 1
    assert f"(plan.md); run {reference.COMMAND}" in capsys.readouterr().err
    page = tmp_path / "docs/reference/plan.md"
    assert "Changed" not in page.read_text()
    assert reference.update(tmp_path, only_check=False) == 0
    assert "Changed" in page.read_text()
    assert reference.update(tmp_path, only_check=True) == 0


@pytest.mark.parametrize("page", sorted(FOLDER.glob("*.md")), ids=lambda page: page.name)
def test_links_lead_somewhere_and_no_text_is_taken_for_html(page):
    text = page.read_text().partition("\n")[2]
    tokens = MarkdownIt("commonmark").enable("table").parse(text)
    spans = [child for token in tokens for child in token.children or []]
    assert not [each.content for each in (*tokens, *spans) if each.type.startswith("html")]
    assert "[TOC]" not in text and "{{%" not in text

    anchors = set()
    for title in (tokens[i + 1].content for i, token in enumerate(tokens) if token.type == "heading_open"):
        name = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
        anchors.add(
            next(f"#{name}{end}" for end in ("", *range(-1, -999, -1)) if f"#{name}{end}" not in anchors)
        )
    for link in (span.attrs["href"] for span in spans if span.type == "link_open"):
        assert link in anchors or (FOLDER / link).is_file(), link


def test_the_pipelines_are_those_of_aten_opt():
    shown = subprocess.run([executable("aten-opt"), "--help"], check=True, capture_output=True, text=True)
    section = re.search(r"Pass Pipelines:\n((?: {4}.*\n)+)", shown.stdout)[1]
    rows = re.findall(r"^ *--([\w-]+)\S* +- +(.*)", section, re.MULTILINE)
    page = (FOLDER / "pipelines.md").read_text()
    listed = re.findall(r"^## `(.*)`\n\n_(.*)_|^\| `(.*)` \| (.*) \|", page, re.MULTILINE)
    assert rows and sorted(rows) == sorted((a or c, b or d) for a, b, c, d in listed)
