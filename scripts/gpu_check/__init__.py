"""Checks and times CUDA code on a host that has a GPU and PyTorch, but no MLIR and no network.

pack.py makes a bundle here, and install.py builds it there. run.py hands the cases to the processes of
pool.py, and report.py writes what comes back. A case uses race.py, and so check.py and timing.py.
"""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]  # the project, or a bundle, which has the same layout
MANIFEST = "bundle.json"  # which only a bundle has
