"""Models and dtypes compile to cubins. Nothing here runs them."""

import pytest
import torch
import torch.nn.functional as F
import transformers
from torch.export import Dim

import aten_aot
from benchmarks import workloads


def assert_has_cubin(compiled, path):
    assert compiled.report().kernel_count > 0
    compiled.save(path)
    assert b"-arch sm_90" in path.read_bytes()  # a cubin records the options of ptxas


def test_resnet18_with_any_batch(tmp_path):
    module, _ = workloads.build("resnet18")
    shapes = ({0: Dim("batch", min=1, max=64)},)
    compiled = aten_aot.compile(
        module, (torch.randn(2, 3, 64, 96),), dynamic_shapes=shapes, target="cuda:sm_90"
    )
    assert_has_cubin(compiled, tmp_path / "model.aot")


def test_gpt2(tmp_path):
    config = transformers.GPT2Config(vocab_size=100, n_embd=48, n_layer=1, n_head=4, use_cache=False)
    module = workloads.FirstOutput(transformers.GPT2LMHeadModel(config)).eval()
    compiled = aten_aot.compile(module, (torch.randint(1, 100, (1, 19)),), target="cuda:sm_90")
    assert_has_cubin(compiled, tmp_path / "model.aot")


def every_schedule(x):
    return x.amax(1), x.sum(0), x.reshape(-1, 2).amin(1), x.t().contiguous(), F.pad(x, (1, 2))


@pytest.mark.parametrize("dynamic", [False, True])
def test_every_schedule_in_every_width_of_element(tmp_path, dynamic):
    dtypes = [torch.bool, torch.uint8, torch.float16, torch.bfloat16, torch.int32, torch.float64]
    args = tuple(torch.ones(100, 136, dtype=dtype) for dtype in dtypes)
    module = workloads.Function(lambda *tensors: [every_schedule(x) for x in tensors])
    shapes = (({0: Dim.DYNAMIC},) * len(args),) if dynamic else None
    compiled = aten_aot.compile(module, args, dynamic_shapes=shapes, target="cuda:sm_90", fallback=False)
    assert_has_cubin(compiled, tmp_path / "model.aot")
