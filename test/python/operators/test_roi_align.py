"""torchvision's RoIAlign."""

import pytest
import torch
from torch.export import Dim
from torchvision.ops import roi_align

import aten_aot
from support import Function


def inputs(count, dtype=torch.float32):
    """Boxes may be empty, reversed, or partly or wholly outside. Whole corners put samples on the edges."""
    corners = torch.randint(-8, 30, (count, 4)) + torch.rand(count, 4) * torch.randint(2, (count, 1))
    boxes = torch.cat([torch.randint(2, (count, 1)), corners], 1)
    return torch.randn(2, 19, 9, 11, dtype=dtype), boxes.to(dtype)


@pytest.mark.parametrize(
    ("aligned", "samples", "dtype"),
    [(False, 2, torch.float32), (True, 1, torch.float32), (True, 3, torch.float64)],
)
def test_any_boxes(check, aligned, samples, dtype):
    def pool(x, boxes):
        return roi_align(x, boxes, (3, 2), 0.5, samples, aligned)

    with_nan = inputs(20, dtype)
    with_nan[0][0, 1, 0, 0] = with_nan[0][1, 2, 4, 5] = torch.nan
    more = [inputs(count, dtype) for count in (0, 1, 60)] + [with_nan]
    check(pool, inputs(5, dtype), dynamic_shapes=(None, {0: Dim.DYNAMIC}), more_args=more)


def test_adaptive_sampling_runs_in_eager():
    compiled = aten_aot.compile(Function(lambda x, boxes: roi_align(x, boxes, 3)), inputs(5))
    assert [call.operator for call in compiled.report().fallbacks] == ["torchvision.roi_align.default"]


@pytest.mark.parametrize("image", [2, -1, torch.nan, 1e30])
def test_a_box_of_no_image_is_refused(image):
    x, boxes = inputs(3)
    compiled = aten_aot.compile(
        Function(lambda x, boxes: roi_align(x, boxes, 3, sampling_ratio=2)), (x, boxes)
    )
    boxes[1, 0] = image
    with pytest.raises(RuntimeError, match="outside the batch"):
        compiled(x, boxes)
