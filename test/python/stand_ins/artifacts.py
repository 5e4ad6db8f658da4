"""Artifacts on a GPU. Values are compared wherever only our kernels compute them."""

import copy
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import safetensors.torch
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim
from torch.nn.attention import sdpa_kernel
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from torch.utils._python_dispatch import TorchDispatchMode

import aten_aot
from _aten_aot_tools import executable
from stand_ins.attention import Attention, each_kind, heads, operators_in
from stand_ins.log import only_queuing, watching
from support import Function, assert_matches

TARGET = "cuda:sm_90"


@pytest.fixture(autouse=True)
def no_grad():
    with torch.no_grad():
        yield


class Running(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.randn(8))
        self.register_buffer("total", torch.zeros(8))

    def forward(self, x):
        self.total += x.sum(0)
        return (x * self.gain.exp() + self.total).softmax(-1)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """The module, and its artifact from an export on the GPU."""
    model, path = Running(), tmp_path_factory.mktemp("running") / "model.aot"
    on_gpu, x = copy.deepcopy(model).cuda(), torch.ones(4, 8).cuda()
    aten_aot.compile(on_gpu, (x,), dynamic_shapes=({0: Dim("batch")},), target=TARGET).save(path)
    return model, path


@pytest.fixture
def pair(running):
    return copy.deepcopy(running[0]), aten_aot.load(running[1], device="cuda")


def test_the_host_cannot_read_device_memory():
    x = torch.ones(3).cuda()
    with open("/proc/self/maps") as maps:
        ranges = [(*(int(end, 16) for end in line.split()[0].split("-")), line.split()[1]) for line in maps]
    assert [access for start, end, access in ranges if start <= x.data_ptr() < end] == ["---p"]
    with watching() as log:
        assert x.tolist() == [1, 1, 1]
    assert log == {"download": 1, "wait": 1}


def test_a_call_with_state_and_any_batch_only_queues(pair):
    model, compiled = pair
    for x in torch.randn(3, 8), torch.randn(70, 8):
        given = x.cuda()
        with only_queuing(writes_back=True):
            result = compiled(given)
        assert result.is_cuda
        assert_matches(result.cpu(), model(x))


def test_an_input_on_the_cpu_is_refused(pair):
    with pytest.raises(ValueError, match="expected device cuda:0, got cpu"):
        pair[1](torch.ones(3, 8))


def test_a_side_stream_in_another_thread(pair):
    model, compiled = pair
    x = torch.randn(3, 8)

    def call(given):
        with torch.cuda.stream(torch.cuda.Stream()), only_queuing(writes_back=True) as log:
            return compiled(given), log

    with ThreadPoolExecutor(1) as pool:
        result, log = pool.submit(call, x.cuda()).result()
    assert log.streams != {0}
    assert_matches(result.cpu(), model(x))


def test_state(pair):
    model, compiled = pair
    x = torch.randn(3, 8)
    first = model(x)
    compiled(x.cuda())
    state = compiled.state()
    assert_matches(state["total"].cpu(), model.total)
    other = compiled.new_instance()
    other.load_state({"total": state["total"].cpu()})
    assert_matches(other(x.cuda()).cpu(), model(x))
    compiled.reset_state()
    assert_matches(compiled(x.cuda()).cpu(), first)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_swap_is_used_and_saved(pair, device, tmp_path):
    _, compiled = pair
    model, x = Running(), torch.randn(3, 8)
    compiled.load_weights({name: value.to(device) for name, value in model.state_dict().items()})
    compiled.save(tmp_path / "swapped.aot")
    expected, given = model(x), x.cuda()
    with only_queuing(writes_back=True):
        result = compiled(given)
    assert_matches(result.cpu(), expected)
    assert_matches(aten_aot.load(tmp_path / "swapped.aot")(given).cpu(), expected)


def test_the_run_tool(running, tmp_path):
    model, x = copy.deepcopy(running[0]), torch.randn(3, 8)
    safetensors.torch.save_file({"x": x}, tmp_path / "in")
    command = [executable("aten-aot-run"), running[1], "--inputs=in", "--outputs=out", "--device=cuda:0"]
    subprocess.run(command, cwd=tmp_path, check=True)
    (result,) = safetensors.torch.load_file(tmp_path / "out").values()
    assert_matches(result, model(x))


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_plain_call_neither_copies_nor_synchronises(device):
    model = nn.Sequential(
        *(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Flatten(2), nn.Linear(16, 16)),
        nn.TransformerEncoderLayer(16, 2, 8, batch_first=True),
    )
    x = torch.randn(2, 3, 6, 6)
    compiled = aten_aot.compile(
        model.eval().to(device), (x.to(device),), target=TARGET, fallback=False, libraries="all"
    )
    given = x.cuda()
    compiled(given)
    with only_queuing() as log:
        assert compiled(given).shape == (2, 8, 16)
    assert log["foreign_kernel"] >= 7


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_grouped_attention_reaches_fused_kernels_without_copies(dtype):
    def attend(query, key, mask):
        attention = partial(F.scaled_dot_product_attention, key=key, value=key, enable_gqa=True)
        return (
            attention(query[:, :, :1], attn_mask=mask[:1]),
            attention(query, attn_mask=mask),
            attention(query, is_causal=True),
        )

    args = [torch.randn(shape, dtype=dtype).cuda() for shape in [(1, 6, 8, 16), (1, 2, 32, 16), (8, 32)]]
    compiled = aten_aot.compile(Function(attend), tuple(args), target=TARGET, libraries="all")
    compiled(*args)
    operators = operators_in(lambda: compiled(*args))
    assert "scaled_dot_product_attention" in operators
    assert not operators & {"_scaled_dot_product_attention_math", "repeat_interleave", "copy_"}


@each_kind
def test_training_steps_with_attention(kind, operator):
    model, x = Attention(), heads()
    with torch.enable_grad(), sdpa_kernel(kind):
        programs = aten_aot.export_training(model, torch.optim.Adam(model.parameters()), (x,))
    step = aten_aot.compile(programs, target=TARGET, libraries="all")
    assert operator in operators_in(lambda: step(x))
    with only_queuing(writes_back=True):
        step(x)
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        step(x)


def test_training_gives_eagers_weights():
    def loss_fn(model, x):
        return model(x).sin().sum()

    model, x = nn.LayerNorm(8), torch.randn(5, 8)
    on_gpu = copy.deepcopy(model).cuda()
    with torch.enable_grad():
        optimizer = torch.optim.SGD(on_gpu.parameters(), lr=0.1)
        programs = aten_aot.export_training(on_gpu, optimizer, (x.cuda(),), loss_fn=loss_fn)
        step, optimizer = (
            aten_aot.compile(programs, target=TARGET),
            torch.optim.SGD(model.parameters(), lr=0.1),
        )
        for _ in range(2):
            step(x.cuda())
            optimizer.zero_grad()
            loss_fn(model, x).backward()
            optimizer.step()
    assert_matches(step.state()["weight"].cpu(), model.weight.detach())


def test_results_on_the_host_stay_there():
    def function(x):
        moved = (x + 1).cpu()
        return (
            moved,
            moved.t()[1:],
            (moved * 2).sort().values,
            torch.zeros(2),
            torch.zeros(2),
            moved.to(x.device) * 3,
        )

    x = torch.randn(3, 4)
    *hosted, last = aten_aot.compile(Function(function), (x.cuda(),), target=TARGET)(x.cuda())
    assert last.is_cuda
    for got, want in zip((*hosted, last.cpu()), function(x), strict=True):
        assert_matches(got, want)
    storages = [result.untyped_storage().data_ptr() for result in hosted]
    assert [storages.index(storage) for storage in storages] == [0, 0, 2, 3, 4]


def test_inputs_on_the_host_are_read_and_written_there():
    def function(x, scale, rows, calls):
        calls += 1
        return x[rows] * scale, rows * 2, calls

    def inputs(count):
        return torch.randn(4, 3), torch.rand(()), torch.randint(4, (count,)), torch.tensor([3, 4])

    x, *rest = inputs(3)
    shapes = (({}, {}, {0: Dim("count", max=9)}, {}),)
    compiled = aten_aot.compile(Function(function), (x.cuda(), *rest), dynamic_shapes=shapes, target=TARGET)
    x, scale, rows, calls = inputs(5)
    expected = function(x, scale, rows, calls.clone())
    picked, doubled, counted = compiled(x.cuda(), scale, rows, calls)
    assert counted is calls
    for got, want in zip((picked.cpu(), doubled, calls), expected, strict=True):
        assert_matches(got, want)
    assert_matches(compiled(x.cuda(), scale.cuda(), rows.cuda(), calls)[1], rows * 2)
    with pytest.raises(RuntimeError, match="dtype mismatch"):
        compiled(x.cuda(), scale, rows.int(), calls)
    with pytest.raises(RuntimeError, match="at most 9"):
        compiled(x.cuda(), *inputs(10)[1:])


def test_constants_and_numbers_on_the_host_are_not_uploaded():
    offsets = torch.randn(4)

    def function(x, scale):
        return x * (scale + 1) + offsets.to(x.device) * torch.tensor(0.5) + torch.arange(4).to(x.device)

    x, scale = torch.randn(4), torch.tensor(3.0)
    given = x.cuda()
    compiled = aten_aot.compile(Function(function), (given, torch.ones(())), target=TARGET, fallback=False)
    compiled(given, scale)
    with only_queuing():
        result = compiled(given, scale)
    assert_matches(result.cpu(), function(x, scale))


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_lengths_of_packed_sequences(device):
    def function(x, lengths):
        return pad_packed_sequence(pack_padded_sequence(x, lengths))[1]

    x, lengths = torch.randn(5, 2, 4), torch.tensor([5, 3])
    compiled = aten_aot.compile(Function(function), (x.to(device), lengths), target=TARGET)
    expected = lengths if device == "cuda" else lengths.cuda()
    result = compiled(x.cuda(), expected)
    assert (result.device, result.tolist()) == (expected.device, [5, 3])


class RecurrentParameters(TorchDispatchMode):
    """Keeps those of the last recurrent layer."""

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op.overloadpacket.__name__ in ("lstm", "gru", "rnn_tanh", "rnn_relu"):
            self.seen = args[2]
        return op(*args, **kwargs or {})


LAYERS = {
    "lstm": lambda: nn.LSTM(4, 6, num_layers=2, bidirectional=True, batch_first=True),
    "projection": lambda: nn.LSTM(4, 6, proj_size=3, bias=False),
    "gru": lambda: nn.GRU(4, 5, num_layers=2).half(),
    "bfloat16": lambda: nn.GRU(4, 5).bfloat16(),
    "rnn": lambda: nn.RNN(4, 3, nonlinearity="relu"),
}


@pytest.mark.filterwarnings("error:RNN module weights", "ignore:LSTM with projections")
@pytest.mark.parametrize(("name", "device"), [*((name, "cpu") for name in LAYERS), ("lstm", "cuda")])
def test_recurrent_layers_get_flat_weights(name, device):
    first = LAYERS[name]()
    x = torch.randn(5, 2, 4, dtype=first.weight_ih_l0.dtype)
    compiled = aten_aot.compile(copy.deepcopy(first).to(device), (x.to(device),), target=TARGET)
    given = x.cuda()
    for model in first, LAYERS[name]():
        if model is not first:
            compiled.load_weights(model.state_dict())
        with RecurrentParameters() as parameters:
            compiled(given)
        for got, want in zip(parameters.seen, model.parameters(), strict=True):
            assert_matches(got.cpu(), want, exact=True)
        assert {"_cudnn_rnn"} <= operators_in(lambda: compiled(given))
        with watching() as log:
            compiled(given)
        assert log["copy"] == 0


def test_a_draw_on_the_host_uses_its_generator():
    def function(x):
        return x + torch.rand(4).to(x.device) + torch.bernoulli(x.sigmoid().cpu()).to(x.device)

    x = torch.randn(4)
    compiled = aten_aot.compile(Function(function), (x.cuda(),), target=TARGET)
    torch.manual_seed(1)
    result = compiled(x.cuda())
    torch.manual_seed(1)
    assert_matches(result.cpu(), function(x))


@torch.library.custom_op("stand_ins::on_cpu", mutates_args=(), device_types="cpu")
def on_cpu(x: torch.Tensor) -> torch.Tensor:
    return x.flip(0)


on_cpu.register_fake(torch.empty_like)


def test_an_operator_without_a_cuda_kernel_leaves_the_device_and_comes_back():
    def function(x):
        return F.relu(on_cpu(x + 1))

    x = torch.randn(5)
    result = aten_aot.compile(Function(function), (x,), target=TARGET)(x.cuda())
    assert result.is_cuda
    assert_matches(result.cpu(), function(x))
