"""Helpers for code that runs on every rank."""

import torch
import torch.distributed as dist

functional = torch.ops._c10d_functional
wait = functional.wait_tensor
WORLD = "0"  # the name of the default group


def own_randn(*shape, seed=0):
    """Numbers that differ between ranks, and leave alone the random stream that the ranks share."""
    generator = torch.Generator().manual_seed(seed * dist.get_world_size() + dist.get_rank())
    return torch.randn(shape, generator=generator)


def communication(profile):
    """The collectives that reached the process group in a finished profile, in order."""
    events = sorted(profile.function_events, key=lambda event: event.time_range.start)
    return [event.name for event in events if event.name.startswith("c10d::")]
