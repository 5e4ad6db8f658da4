"""Memory-bound patterns must each fuse into one kernel, or the few that a split reduction needs."""

import pytest

from benchmarks import workloads

MAX_KERNELS = {"column_sum": 2, "group_norm_silu": 2, "layer_norm_backward": 3}


@pytest.mark.parametrize("name", workloads.PATTERNS)
def test_pattern_fuses(check, name):
    check(*workloads.build(name), normwise=True, max_kernels=MAX_KERNELS.get(name, 1))
