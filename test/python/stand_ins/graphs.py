"""cuda_graphs=True, with PyTorch's own graphs, streams and allocator."""

import copy
import ctypes
import gc
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import safetensors.torch
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim
from torch.nn.attention import sdpa_kernel

import aten_aot
from _aten_aot_tools import executable
from stand_ins.artifacts import TARGET, Running, no_grad, running  # noqa: F401
from stand_ins.attention import each_kind, heads, operators_in
from stand_ins.log import watching
from support import assert_matches


@pytest.fixture
def pair(running):  # noqa: F811
    return copy.deepcopy(running[0]), aten_aot.load(running[1], device="cuda", cuda_graphs=True)


def assert_follows(compiled, model, count):
    """Return the log of `count` calls, whose inputs and results all stay alive."""
    inputs = [torch.randn(3, 8) for _ in range(count)]
    given = [x.cuda() for x in inputs]
    with watching() as log:
        results = [compiled(x) for x in given]
    for got, x in zip(results, inputs, strict=True):
        assert_matches(got.cpu(), model(x))
    return log


def with_graphs(model, folder, *args, **options):
    aten_aot.compile(model, *args, target=TARGET, **options).save(folder / "model.aot")
    return aten_aot.load(folder / "model.aot", device="cuda", cuda_graphs=True)


def graph_pools():
    gc.collect()
    torch.cuda.empty_cache()
    return {segment["segment_pool_id"] for segment in torch.cuda.memory_snapshot()} - {(0, 0)}


def test_a_replay_is_one_launch_between_two_copies(pair):
    model, compiled = pair
    log = assert_follows(compiled, model, 2)
    assert (log["capture"], log["graph"], log["wait"]) == (1, 0, 0)
    log = assert_follows(compiled, model, 3)
    assert (log, log.streams) == ({"graph": 3, "copy": 6}, {0})
    assert_matches(compiled.state()["total"].cpu(), model.total)


def test_no_other_tensor_gets_the_memory_of_a_graph(pair):
    model, compiled = pair
    assert_follows(compiled, model, 2)
    torch.cuda.empty_cache()
    others = [torch.ones(3, 8).cuda() for _ in range(50)]
    assert assert_follows(compiled, model, 1)["graph"] == 1
    assert all(x.cpu().eq(1).all() for x in others)


def test_a_swap_is_captured_again(pair):
    _, compiled = pair
    for model in Running(), Running():
        compiled.load_weights(model.state_dict())
        log = assert_follows(compiled, model, 3)
        assert (log["capture"], log["graph"]) == (1, 1)


def test_a_replay_on_another_stream_waits_for_the_last(pair):
    model, compiled = pair
    assert_follows(compiled, model, 2)
    side = torch.cuda.Stream()

    def call():
        with torch.no_grad(), torch.cuda.stream(side):
            return assert_follows(compiled, model, 2)

    with ThreadPoolExecutor(1) as pool:
        log = pool.submit(call).result()
    assert (log["dependency"], log["graph"], log.streams) == (1, 2, {side.cuda_stream})


def test_a_capture_of_the_caller_gets_the_plain_call(pair):
    model, compiled = pair
    assert_follows(compiled, model, 3)
    graph, x = torch.cuda.CUDAGraph(), torch.randn(3, 8)
    given = x.cuda()
    with torch.cuda.graph(graph):
        result = compiled(given)
    graph.replay()
    assert_matches(result.cpu(), model(x))


def test_a_failed_capture_warns_and_the_calls_go_on(pair):
    model, compiled = pair
    ctypes.CDLL(None).standInsFailNextCapture()
    with pytest.warns(UserWarning, match="cannot capture a CUDA graph"):
        log = assert_follows(compiled, model, 4)
    assert (log["capture"], log["graph"]) == (1, 0)


def test_each_graph_owns_its_workspace_and_frees_it(tmp_path):
    before = graph_pools()
    shapes = ({0: Dim("batch")},)
    compiled = with_graphs(
        nn.Linear(8, 8), tmp_path, (torch.ones(4, 8),), dynamic_shapes=shapes, libraries="all"
    )
    for rows in range(2, 22):
        x = torch.ones(rows, 8).cuda()
        with watching() as log:
            for _ in range(3):
                compiled(x)
        assert (log["capture"], log["graph"], log["wait"] > 0) == (1, 1, rows >= 18)
    pools = graph_pools() - before
    assert len(pools) == 16
    # The results take a few hundred bytes.
    segments = [each for each in torch.cuda.memory_snapshot() if each["allocated_size"] >= 1 << 20]
    assert pools <= {segment["segment_pool_id"] for segment in segments}
    del compiled
    assert graph_pools() <= before


def test_a_capture_frees_the_memory_of_dropped_graphs(pair):
    model, compiled = pair
    reserved = []
    for _ in range(4):
        compiled.load_weights(model.state_dict())
        assert assert_follows(compiled, model, 3)["graph"] == 1
        reserved.append(torch.cuda.memory_reserved())
    assert reserved[-1] <= reserved[1]


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(16, dtype=torch.bfloat16).cuda())

    def forward(self, x):
        return F.scaled_dot_product_attention(*[x * self.gain] * 3, is_causal=True).float().sum()


@each_kind
def test_a_training_step_with_attention(kind, operator, tmp_path):
    model, x = Attention(), heads()
    with torch.enable_grad(), sdpa_kernel(kind):
        programs = aten_aot.export_training(model, torch.optim.Adam(model.parameters()), (x,))
    step = with_graphs(programs, tmp_path, libraries="all")
    entry = step.report().entry_points["main"]
    assert entry.capturable, entry.capture_obstacle
    assert operator in operators_in(lambda: step(x))
    step(x)
    with watching() as log:
        step(x)
    assert log == {"graph": 1, "copy": 1}


def test_a_result_on_the_host_is_an_obstacle(tmp_path):
    class Download(nn.Module):
        def forward(self, x):
            return (x + 1).cpu()

    compiled = with_graphs(Download(), tmp_path, (torch.ones(3).cuda(),))
    assert "needs a tensor on the host" in compiled.report().entry_points["main"].capture_obstacle
    for x in torch.randn(3, 3):
        assert_matches(compiled(x.cuda()), x + 1)


def test_the_run_tool(running, tmp_path):  # noqa: F811
    safetensors.torch.save_file({"x": torch.randn(3, 8)}, tmp_path / "in")
    command = [executable("aten-aot-run"), running[1], "--inputs=in", "--cuda-graphs", "--benchmark"]
    assert (
        "median" in subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout
    )
