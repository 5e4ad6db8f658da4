"""Races aten-aot against other ways to run a PyTorch model. `scripts/benchmark` is the command."""
