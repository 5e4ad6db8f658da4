"""A seeded choice of the database's samples, and the page that describes them all."""

import os
import subprocess
import sys
from pathlib import Path

from opinfo import known, page
from opinfo.verdicts import Journal, Outcome, tally

FOLDER = Path(__file__).resolve().parent
GROUPS = {"cpu": 300, "cuda:sm_90": 120}


def run(*arguments):
    """The database changes PyTorch's global settings, so it gets a process of its own."""
    paths = [FOLDER.parent, FOLDER.parents[2], *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
    command = [sys.executable, "-m", "opinfo", *map(str, arguments)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_seeded_samples_match_eager(target, tmp_path):
    run("--target", target, "--groups", GROUPS[target], "--each", 1, "--journals", tmp_path)
    counts = tally(Journal.of(tmp_path, target).verdicts.values())
    assert counts[Outcome.MATCHES] >= 0.9 * GROUPS[target]


def test_known_failures_still_fail_and_windows_outside_an_input_do_not(tmp_path):
    operators = "as_strided.partial_views", *(entry.operator for entry in known.KNOWN)
    run(*operators, "--dtype", "float32", "--journals", tmp_path)
    verdicts = Journal.of(tmp_path, "cpu").verdicts.values()
    assert all(any(entry.covers(verdict.key) for verdict in verdicts) for entry in known.KNOWN)


def test_the_page_lists_what_the_code_has():
    assert page.PATH.read_text().startswith(page.from_code()), "run scripts/opinfo --docs"
