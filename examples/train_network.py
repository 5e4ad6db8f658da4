"""Write an artifact that trains a small classifier, for train_network.cpp to step."""

import argparse
import sys
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import aten_aot


def build() -> tuple[nn.Module, torch.optim.Optimizer]:
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(2, 32), nn.Tanh(), nn.Dropout(0.1), nn.Linear(32, 2))
    return model, torch.optim.AdamW(model.parameters(), lr=0.02)


def loss_fn(model: nn.Module, points: Tensor, labels: Tensor) -> dict[str, Tensor]:
    """C++ finds the inputs by the names of these arguments, and the result by its key."""
    return {"loss": F.cross_entropy(model(points), labels)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("network.aot"))
    options = parser.parse_args()

    model, optimizer = build()
    example = torch.randn(64, 2), torch.zeros(64, dtype=torch.int64)
    programs = aten_aot.export_training(model, optimizer, example, loss_fn=loss_fn)
    aten_aot.compile(programs).save(options.output)
    print(f"Wrote {options.output}. Train it with: build/release/bin/train_network {options.output}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
