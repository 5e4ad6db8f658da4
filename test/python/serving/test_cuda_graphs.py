"""cuda_graphs=True in the simulator: a replay gives what a plain call does."""

import contextlib
import copy
import pickle
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

import aten_aot
from support import Function, assert_matches
from support.compare import sharing

TARGET = "cuda:sm_90"


@pytest.fixture(autouse=True)
def no_grad():
    with torch.no_grad():
        yield


@contextlib.contextmanager
def counting():
    """Count the captures and the replays, which PyTorch's profiler sees."""
    counts = Counter()
    with torch.autograd.profiler.profile() as profile:
        yield counts
    names = [event.name.removeprefix("aten_aot::") for event in profile.function_events]
    counts.update(name for name in names if name in ("capture", "replay"))


def with_graphs(model, args, folder, **options):
    aten_aot.compile(model, args, target=TARGET, **options).save(folder / "model.aot")
    return aten_aot.load(folder / "model.aot", simulate=True, cuda_graphs=True)


class Decoder(nn.Module):
    """Kernels, a library call, a fallback, state and a weight that is derived at load."""

    def __init__(self):
        super().__init__()
        self.embedding, self.linear = nn.Embedding(11, 8), nn.Linear(8, 8)
        self.gain = nn.Parameter(torch.randn(8))
        self.register_buffer("total", torch.zeros(8))

    def forward(self, tokens):
        x = self.linear(self.embedding(tokens) * self.gain.exp()).tanh()
        self.total += x.sum(0)
        return (x + self.total).topk(3).values * 2


@pytest.fixture(scope="module")
def decoder(tmp_path_factory):
    model, folder = Decoder(), tmp_path_factory.mktemp("decoder")
    shapes = ({0: Dim("length")},)
    with_graphs(copy.deepcopy(model), (tokens(4),), folder, dynamic_shapes=shapes, libraries="all")
    return model, folder / "model.aot"


@pytest.fixture
def pair(decoder):
    return copy.deepcopy(decoder[0]), aten_aot.load(decoder[1], simulate=True, cuda_graphs=True)


def tokens(count):
    return torch.randint(11, (count,))


def assert_follows(compiled, model, inputs):
    """Return the counts. Results are compared at the end, so that one which a later call overwrote shows."""
    with counting() as counts:
        results = [compiled(x) for x in inputs]
    for got, x in zip(results, inputs, strict=True):
        assert_matches(got, model(x))
    return counts


def test_the_second_call_of_each_size_is_captured(pair):
    model, compiled = pair
    assert {step.kind for step in compiled.report().entry_points["main"].steps} >= {"library", "fallback"}
    assert "A CUDA graph can repeat a call." in compiled.report().render()
    counts = assert_follows(compiled, model, [tokens(size) for size in [3, 5] * 4])
    assert counts == {"capture": 2, "replay": 4}
    assert_matches(compiled.state()["total"], model.total)


def test_graphs_are_off_by_default(decoder):
    compiled = aten_aot.load(decoder[1], simulate=True)
    assert not assert_follows(compiled, copy.deepcopy(decoder[0]), [tokens(3)] * 3)


def test_an_input_is_read_in_place_until_it_moves(pair):
    model, compiled = pair
    fixed = tokens(4)
    with counting() as counts:
        for _ in range(4):
            assert_matches(compiled(fixed.copy_(tokens(4))), model(fixed))
    assert counts == {"capture": 1, "replay": 2}
    assert assert_follows(compiled, model, [tokens(4), fixed, tokens(5)[1:]]) == {"capture": 1, "replay": 2}


def test_other_strides_get_a_graph_of_their_own(pair):
    inputs = [x for _ in range(3) for x in (tokens(4), tokens(8)[::2], tokens(1).expand(4))]
    assert assert_follows(pair[1], pair[0], inputs) == {"capture": 3, "replay": 3}


def test_the_least_recently_used_sizes_are_dropped(pair):
    model, compiled = pair
    assert_follows(compiled, model, [tokens(size) for size in (2, 2, 3, 3, 2, *range(4, 19))])
    assert assert_follows(compiled, model, [tokens(2), tokens(3)]) == {"replay": 1}


def test_state_is_loaded_and_reset_under_a_graph(pair):
    model, compiled = pair
    assert_follows(compiled, model, [tokens(3) for _ in range(2)])
    compiled.load_state({"total": model.total.normal_()})
    assert assert_follows(compiled, model, [tokens(3)]) == {"replay": 1}
    compiled.reset_state()
    model.total.zero_()
    assert assert_follows(compiled, model, [tokens(3)]) == {"replay": 1}


def test_instances_keep_their_state_and_all_follow_a_swap(pair):
    model, compiled = pair
    pairs = [(compiled, model), (compiled.new_instance(), copy.deepcopy(model))]
    weights = {name: x for name, x in Decoder().state_dict().items() if name != "total"}
    for _ in range(2):
        for instance, eager in pairs:
            counts = assert_follows(instance, eager, [tokens(3) for _ in range(3)])
            assert counts == {"capture": 1, "replay": 1}
        compiled.load_weights(weights, strict=False)
        for _, eager in pairs:
            eager.load_state_dict(weights, strict=False)


def test_a_setting_of_the_libraries_is_not_baked_in(pair):
    model, compiled = pair
    assert_follows(compiled, model, [tokens(3) for _ in range(2)])
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        assert assert_follows(compiled, model, [tokens(3) for _ in range(2)]) == {"capture": 1}


@pytest.mark.parametrize("good_calls", [1, 2], ids=["capture", "replay"])
def test_a_failure_is_the_plain_one_and_leaves_the_model_usable(pair, good_calls):
    model, compiled = pair
    inputs = [tokens(3) for _ in range(good_calls)]
    assert_follows(compiled, model, inputs)
    with pytest.raises(IndexError, match=r"aten\.embedding"):
        compiled(tokens(3) + 11)
    assert assert_follows(compiled, model, [tokens(3) for _ in range(2)])["replay"] == good_calls


def test_a_pickle_keeps_the_option(pair):
    copied = pickle.loads(pickle.dumps(pair[1]))
    assert assert_follows(copied, pair[0], [tokens(3)] * 3) == {"capture": 1, "replay": 1}


def test_threads_share_a_graph_while_weights_are_swapped(tmp_path):
    model = nn.Sequential(nn.Linear(8, 8), nn.Softmax(-1))
    compiled = with_graphs(model, (torch.randn(4, 8),), tmp_path, libraries="all")

    def call(number):
        if number % 16 == 15:
            compiled.load_weights(model.state_dict())
        return compiled(inputs[number])

    inputs = torch.randn(64, 4, 8)
    with ThreadPoolExecutor(4) as pool:
        assert_matches(torch.stack(list(pool.map(call, range(64)))), model(inputs))


class Aliases(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(4))
        self.register_buffer("last", torch.zeros(4))

    def forward(self, x, written, rows, shift):
        written[rows] = x[:2] + shift
        self.last.copy_(x)
        y = x * self.weight
        return y, y, y[1:], x, x[2:], written, written[1:], self.last[1:], self.weight[:2], shift + 1


@pytest.mark.parametrize("moves", [False, True], ids=["in place", "copied"])
def test_writes_aliases_and_numbers(moves, tmp_path):
    def arguments(shift):
        matrix = torch.randn(5, 3)
        return [matrix[1:, 0], matrix[1:, 2], torch.randperm(4)[:2], shift]

    model, shapes = Aliases(), (None, None, None, Dim.DYNAMIC)
    compiled = with_graphs(copy.deepcopy(model), tuple(arguments(7)), tmp_path, dynamic_shapes=shapes)
    plain = aten_aot.load(tmp_path / "model.aot", simulate=True)
    shifts = [2, 2, 2, 3, 2]
    calls = [arguments(shift) for shift in shifts]
    with counting() as counts:
        for shift, fresh in zip(shifts, calls, strict=True):
            given = fresh if moves else [*map(torch.Tensor.copy_, calls[0][:3], fresh[:3]), shift]
            others, version = copy.deepcopy(given), given[1]._version
            got, want = [*compiled(*given), *given], [*plain(*others), *others]
            assert given[1]._version > version
            assert given[0].untyped_storage().tolist() == others[0].untyped_storage().tolist()
            assert sharing(got) == sharing(want)
            assert [[a is b for a in got] for b in got] == [[a is b for a in want] for b in want]
            for value, expected in zip(got, want, strict=True):
                assert_matches(value, expected, exact=True)
            got[8].zero_()
    assert counts == {"capture": 1, "replay": 2}
    got[7].fill_(5)
    assert compiled.state()["last"][1:].tolist() == [5, 5, 5]


@torch.library.custom_op("graphs::negate", mutates_args=())
def negate(x: torch.Tensor) -> torch.Tensor:
    return -x


negate.register_fake(torch.empty_like)


def attend(x):
    return F.scaled_dot_product_attention(*[x.view(1, 1, 2, 3)] * 3, dropout_p=0.5)


OBSTACLES = {
    "aten.nonzero at .* may wait for the GPU": torch.nonzero,
    "brings a number to the host": lambda x: torch.full((2,), x.long()[0].item()),
    "a branch depends on data": lambda x: torch.cond(x.sum() > 0, torch.neg, torch.abs, (x,)),
    "aten.rand_like at .* draws random numbers": torch.rand_like,
    "attention at .* draws random numbers": attend,
    "graphs.negate at .* is a custom operator": negate,
    "where an input begins": lambda x: x.as_strided([2], [1], 3) * 2,
    "it gives the GPU no work": lambda x: x[1:],
}


@pytest.mark.parametrize("reason", OBSTACLES)
def test_what_cannot_be_captured_runs_plainly(reason, tmp_path):
    model = Function(OBSTACLES[reason])
    compiled = with_graphs(model, (torch.randn(6),), tmp_path, libraries="all")
    report = compiled.report()
    assert not report.entry_points["main"].capturable
    assert re.search(
        f"No CUDA graph can repeat a call: .*{reason}", report.render("markdown").replace("\\", "")
    )
    inputs = [torch.randn(6).relu() * 4 - shift for shift in (0, 9, 0)]
    torch.manual_seed(1)
    with counting() as counts:
        results = [compiled(x) for x in inputs]
    torch.manual_seed(1)
    torch.testing.assert_close(results, [model(x) for x in inputs])
    assert not counts


def test_an_artifact_of_an_earlier_version_runs_plainly():
    path = Path(__file__).parents[2] / "fixtures/v2/decoder.cuda.aot"
    compiled = aten_aot.load(path, simulate=True, cuda_graphs=True)
    assert compiled.report().entry_points["prefill"].capture_obstacle == "an earlier release compiled it"
    with counting() as counts:
        for _ in range(3):
            compiled.run("prefill", tokens(5))
    assert not counts


def test_an_artifact_for_a_cpu_is_refused():
    with pytest.raises(ValueError, match="cannot use CUDA graphs: the artifact was compiled for cpu"):
        aten_aot.load(Path(__file__).parents[2] / "fixtures/v2/decoder.cpu.aot", cuda_graphs=True)


def test_the_back_end_replays_both_passes():
    model = nn.LayerNorm(8)
    options = {"target": TARGET, "simulate": True, "cuda_graphs": True}
    eager, compiled = copy.deepcopy(model), torch.compile(model, backend="aten_aot", options=options)
    with torch.enable_grad():
        compiled(torch.randn(4, 8)).sin().sum().backward()
        model.zero_grad()
        inputs = torch.randn(8, 4, 8)
        with counting() as counts:
            losses = [compiled(x).sin().sum() for x in inputs]
            sum(losses).backward()
        eager(inputs).sin().sum().backward()
    assert counts["replay"] > len(inputs)
    assert_matches(model.weight.grad, eager.weight.grad, normwise=True)
