"""Products of groups of rows, each with its own weight."""

import torch
import transformers.integrations.moe  # noqa: F401  (defines the operator)
from torch import nn
from torch.export import Dim

import aten_aot
from support import assert_matches, check

READS_OFFSETS = ["_local_scalar_dense"]


class Experts(nn.Module):
    def __init__(self, product, dtype=torch.float32):
        super().__init__()
        self.product, self.weight = product, nn.Parameter(torch.randn(4, 40, 48).to(dtype))

    def forward(self, x, offsets):
        return self.product(x, self.weight.transpose(1, 2), offsets)


def inputs(rows, *ends, dtype=torch.float32):
    return torch.randn(rows, 48).to(dtype), torch.tensor(ends, dtype=torch.int32)


def experts():
    return Experts(torch.ops.transformers.grouped_mm_fallback)


def test_groups_of_any_size():
    more = [
        inputs(70, 0, 0, 69, 70),
        inputs(9, 1, 2, 3, 5),  # rows without a group
        inputs(9, 4, 8, 20, 30),  # groups without rows
        inputs(9, 6, 2, -1, 9),  # offsets that go back
        inputs(1, 0, 1, 1, 1),
        inputs(0, 0, 0, 0, 0),
    ]
    sizes = ({0: Dim.DYNAMIC}, None)
    check(
        experts(),
        inputs(12, 3, 6, 9, 12),
        dynamic_shapes=sizes,
        more_args=more,
        may_fall_back=READS_OFFSETS,
        normwise=True,
    )


def test_bfloat16():
    args = inputs(37, 5, 5, 30, 37, dtype=torch.bfloat16)
    check(Experts(torch._grouped_mm, torch.bfloat16), args, may_fall_back=READS_OFFSETS, normwise=True)


@torch.no_grad()
def test_all_weights_are_packed_at_load_and_at_a_swap():
    args, other = inputs(12, 3, 6, 9, 12), experts()
    compiled = aten_aot.compile(experts(), args)
    compiled.load_weights(other.state_dict())
    assert_matches(compiled(*args), other(*args), normwise=True)
    schedules = [step.schedule for step in compiled.profile(*args).steps if step.name.startswith("kernel")]
    assert "contraction" in schedules
    assert "transpose" not in schedules


def test_cuda_keeps_the_call_whole():
    compiled = aten_aot.compile(experts(), inputs(12, 3, 6, 9, 12), target="cuda:sm_90")
    (fallback,) = compiled.report().fallbacks
    assert fallback.operator == "transformers.grouped_mm_fallback.default"
