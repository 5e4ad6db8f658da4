"""Checks CUDA artifacts on a host that has a GPU and PyTorch, but no MLIR and no network."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]  # the project, or a bundle, which has the same layout
