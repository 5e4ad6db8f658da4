"""The report's drawing, in a real browser, and names that try to be markup."""

import html
import json
import random
import re
import shutil
import subprocess
from itertools import combinations, pairwise

import pytest
import torch
from markdown_it import MarkdownIt
from torch import nn

import aten_aot
from aten_aot._inspect.plan import read_plan
from aten_aot._inspect.report.drawing.graph import partition
from aten_aot._inspect.report.drawing.layout import lay_out
from support import Function

HOSTILE = '<img src=x onerror="ran=1">|</svg><script>ran=1</script>[a](b)*c*`d`&amp;'

MEASURE = """<script>
addEventListener("load", () => {
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const bounds = element => element.getBoundingClientRect();
  const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  const holds = (a, b) => a.left <= b.left && b.right <= a.right && a.top <= b.top && b.bottom <= a.bottom;
  const folded = all("details:not([open])").length;
  all("details").forEach(details => details.open = true);
  const boxes = all(".box rect").map(bounds);
  const colour = selector => getComputedStyle(document.querySelector(selector)).fill;
  document.body.textContent = JSON.stringify({
    ran: "ran" in window,
    loaded: performance.getEntriesByType("resource").length + all("img, link, iframe, [src]").length,
    scripts: document.scripts.length,
    folded,
    boxes: boxes.filter(box => box.width > 0).length,
    overlaps: boxes.filter((a, i) => boxes.slice(0, i).some(b => meet(a, b))).length,
    spilled: all("text").filter(t => !holds(bounds(t.closest(".box").children[1]), bounds(t))).length,
    clipped: all("svg").flatMap(svg => all("rect", svg).filter(r => !holds(bounds(svg), bounds(r)))).length,
    deadLinks: all("a").filter(a => !document.getElementById(a.getAttribute("href").slice(1))).length,
    colours: [colour(".kernel rect"), colour(".fallback rect")],
    titles: all(".box:not(.folded) .title").map(title => title.textContent),
    text: document.body.textContent,
  });
});
</script>"""


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.TransformerEncoderLayer(16, 2, 32) for _ in range(4))
        scope = {}
        exec(compile("def forward(x): return x.sort().values.exp()", HOSTILE + ".py", "exec"), scope)
        self.heads = nn.ModuleDict({HOSTILE: Function(scope["forward"])})

    def forward(self, inputs):
        x = inputs[HOSTILE]
        for layer in self.layers:
            x = layer(x)
        return {HOSTILE: self.heads[HOSTILE](x)}


@pytest.fixture(scope="module")
def report():
    return aten_aot.compile(Model().eval(), ({HOSTILE: torch.randn(6, 16)},)).report()


def test_page_in_a_browser(report, tmp_path):
    browser = shutil.which("chromium") or pytest.skip("chromium is not installed")
    page = tmp_path / "report.html"
    page.write_text(report.render("html").replace("</head>", MEASURE + "</head>"), encoding="utf-8")
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--dump-dom"]
    command = [browser, *options, f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    seen = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))

    assert (seen["ran"], seen["loaded"], seen["scripts"]) == (False, 0, 1)
    assert HOSTILE in seen["text"]
    assert seen["folded"] == 3
    assert seen["boxes"] > 30
    assert [seen[fault] for fault in ("overlaps", "spilled", "clipped", "deadLinks")] == [0, 0, 0, 0]
    assert len(set(seen["colours"])) == 2
    assert sorted(seen["titles"]) == sorted(step.name for step in report.entry_points["main"].steps)


def test_names_stay_text_in_markdown(report):
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(report.render("markdown"))
    spans = [child for token in tokens for child in token.children or []]
    assert {span.type for span in spans} == {"text"}
    assert "html_block" not in {token.type for token in tokens}
    file = HOSTILE.rpartition("/")[2]  # what comes before is taken for folders
    assert {f"heads.{HOSTILE}", f"{file}.py:1"} < {span.content for span in spans}


def test_edges_follow_views_and_writes():
    def function(x, y):
        ordered = x.sort().values
        ordered[0].copy_(y.topk(4).values)
        return ordered.t().median()

    plan = read_plan(aten_aot.compile(Function(function), (torch.randn(3, 4), torch.randn(9)))._model)

    def name(box):
        return box if isinstance(box, str) else box.nodes[-1].operator.split(".")[1]

    sources = {name(box): set(map(name, box.sources)) for box in partition(plan).boxes}
    assert (sources["copy_"], sources["median"]) == ({"sort", "topk"}, {"copy_"})


def test_no_edge_crosses_a_box():
    draw = random.Random(0)
    sizes = [(draw.randint(30, 320), draw.randint(20, 120)) for _ in range(40)]
    layout = lay_out(sizes, [pair for pair in combinations(range(40), 2) if draw.random() < 0.08])
    boxes = [(x, y, x + w, y + h) for (x, y), (w, h) in zip(layout.corners, sizes, strict=True)]
    pieces = [(min(a, c), b, max(a, c), d) for route in layout.routes for (a, b), (c, d) in pairwise(route)]

    def meet(a, b):
        return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]

    assert not any(meet(a, b) for a, b in combinations(boxes, 2))
    assert not any(meet(piece, box) for piece in pieces for box in boxes)
