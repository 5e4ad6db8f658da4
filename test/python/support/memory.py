"""What a call allocates."""

import torch


def largest_allocation(call):
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        call()
    return max(event.nbytes() for event in profile.kineto_results.events())
