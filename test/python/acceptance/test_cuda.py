"""What is particular to CUDA artifacts. Kernels run in the simulator, and library calls on the CPU."""

import subprocess
from pathlib import Path

import pytest
import safetensors.torch
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

import aten_aot
from aten_aot._inspect.plan import read_plan
from benchmarks.counters import count_call
from support import Function, assert_matches, check, runnable

TARGET = "cuda:sm_90"


def operators_called(compiled):
    return [
        s.name.split(".")[1] for s in read_plan(compiled._model).steps if s.kind in ("library", "fallback")
    ]


def every_schedule(x):
    return x.amax(1), x.sum(0), x.reshape(-1, 2).amin(1), x.t().contiguous(), F.pad(x, (1, 2))


@pytest.mark.parametrize("dynamic", [False, True])
def test_every_schedule_in_every_width_of_element(dynamic):
    dtypes = [torch.bool, torch.uint8, torch.float16, torch.bfloat16, torch.int32, torch.float64]
    args = tuple(torch.randint(0, 2, (100, 136)).to(dtype) for dtype in dtypes)
    shapes = ({0: Dim.DYNAMIC},) * len(args) if dynamic else None
    check(lambda *tensors: [every_schedule(x) for x in tensors], args, dynamic_shapes=shapes, target=TARGET)


@pytest.mark.parametrize("target", ["cuda:sm_75", "cuda:sm_120", "cuda"])
def test_other_architectures_are_simulated(target):
    check(lambda x: (x * 3).softmax(-1), (torch.randn(5, 70, dtype=torch.bfloat16),), target=target)


def test_bias_moves_into_the_next_kernel():
    def function(x, w, b, image, filters):
        products = F.linear(x, w, b), torch.addmm(b, x[0], w), torch.baddbmm(b, x, w.expand(2, 8, 8))
        images = F.conv2d(image, filters, b), F.conv_transpose2d(image, filters, b)
        return [t.relu() for t in (*products, *images)]

    def inputs(n):
        image = torch.randn(n, 8, 8, 8).contiguous(memory_format=torch.channels_last)
        return torch.randn(2, n, 8), torch.randn(8, 8), torch.randn(8), image, torch.randn(8, 8, 3, 3)

    options = {"dynamic_shapes": ({1: Dim.DYNAMIC}, {}, {}, {0: Dim.DYNAMIC}, {}), "more_args": [inputs(8)]}
    compiled = check(function, inputs(3), target=TARGET, normwise=True, **options)
    assert operators_called(compiled) == ["linear", "mm", "bmm", "convolution", "convolution"]
    assert not compiled.report().fallbacks


@pytest.mark.filterwarnings("ignore:The tensor attributes")  # export, about the LSTM's flat weights
def test_recurrent_layer_is_a_library_call():
    lstm, x = nn.LSTM(4, 6).eval(), torch.randn(5, 2, 4)
    compiled = runnable(lstm, (x,), target=TARGET, fallback=False)
    assert operators_called(compiled) == ["lstm"]
    assert_matches(compiled(x)[0], lstm(x)[0].detach())


def test_attention_that_was_decomposed_on_the_cpu():
    def attention(q, k):
        return torch.ops.aten._scaled_dot_product_flash_attention_for_cpu(q, k, k, is_causal=True)[0] * 2

    compiled = check(attention, (torch.randn(2, 4, 20, 8), torch.randn(2, 2, 20, 8)), target=TARGET)
    assert operators_called(compiled) == ["scaled_dot_product_attention"]


def test_counters_describe_each_launch():
    x, w = torch.randn(64, 40), torch.randn(32, 8)
    compiled = runnable(Function(lambda x, w: x[:, :32].exp() @ w), (x, w), target=TARGET)
    result, counts = count_call(compiled, x, w)
    assert_matches(result, x[:, :32].exp() @ w, normwise=True)
    assert (counts["library_calls"], counts["fallbacks"]) == (1, 0)
    (launch,) = counts["launches"]
    source, written = launch["operands"]
    assert launch["schedule"] == "loop"
    assert (source["size"], source["reads"]["bytes"], source["is_result"]) == (x.nbytes, 64 * 32 * 4, False)
    assert (written["size"], written["writes"]["bytes"]) == (64 * 32 * 4, 64 * 32 * 4)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_call_without_a_gpu_says_what_to_do():
    compiled = aten_aot.compile(nn.GELU(), (torch.randn(5),), target=TARGET)
    with pytest.raises(RuntimeError, match=r"cannot run a CUDA artifact: .* simulate=True"):
        compiled(torch.randn(5))


def test_run_tool_simulates(tmp_path):
    x = torch.randn(3, 50)
    aten_aot.compile(nn.Softmax(1), (x,), target=TARGET).save(tmp_path / "model.aot")
    safetensors.torch.save_file({"input": x}, tmp_path / "in")
    tool = Path(aten_aot.__file__).parent / "_bin" / "aten-aot-run"
    command = [tool, "model.aot", "--inputs=in", "--outputs=out", "--simulate"]
    subprocess.run(command, cwd=tmp_path, check=True)
    (result,) = safetensors.torch.load_file(tmp_path / "out").values()
    assert_matches(result, x.softmax(1))
    timed = subprocess.run([*command, "--benchmark"], cwd=tmp_path, capture_output=True, text=True)
    assert timed.returncode == 2 and "does not go with --simulate" in timed.stderr


def test_index_out_of_range_leaves_a_simulated_model_usable():
    table, index = torch.randn(5, 8), torch.tensor([4, 0])
    compiled = runnable(Function(F.embedding), (index, table), target=TARGET, fallback=False)
    with pytest.raises(IndexError, match="index"):
        compiled(index + 1, table)
    assert_matches(compiled(index, table), table[index], exact=True)
