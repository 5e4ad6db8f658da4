"""Swapping weights. The runtime's unit tests cover running calls and the lack of memory."""

import copy
import platform

import pytest
import torch
from safetensors.torch import save_file, save_model
from torch import nn
from torch.testing import assert_close
from torch.testing._internal.two_tensor import TwoTensor

import aten_aot
from support import fresh_statistics, runnable
from support.round_trips import reloaded

IMAGE, ONE = torch.linspace(-1, 1, 96).view(2, 3, 4, 4), torch.ones(2)


@pytest.fixture(autouse=True)
def no_grad():
    with torch.no_grad():
        yield


class Net(nn.Module):
    """Init folds and packs its weights. It has every kind of name that a state dict holds or lacks."""

    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(3, 32, 3), fresh_statistics(nn.BatchNorm2d(32))
        self.first, self.tied, self.unused = nn.Linear(32, 32), nn.Linear(32, 32), nn.Linear(2, 2)
        self.tied.weight = self.first.weight
        self.scale = nn.Buffer(torch.full([32], 2.0), persistent=False)
        self.shift = torch.ones(32)
        self.eval()

    def forward(self, x):
        x = self.norm(self.conv(x)).mean((2, 3))
        return self.tied(self.first(x).relu()) * self.scale + self.shift


class Wrapper(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model, self.gain, self.total = model, nn.Parameter(torch.rand(2)), nn.Buffer(torch.zeros(2))

    def forward(self, x):
        self.total += self.model(x) * self.gain
        return self.total * 1


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    model, path = Net(), tmp_path_factory.mktemp("weights") / "net.aot"
    nn.init.zeros_(model.first.bias), nn.init.zeros_(model.tied.bias)  # equal, but not tied
    aten_aot.compile(model, (IMAGE,)).save(path)
    return path


@pytest.fixture
def compiled(saved):
    return aten_aot.load(saved)


@pytest.fixture(scope="module")
def wrapped(tmp_path_factory):
    model, path = Wrapper(nn.Linear(2, 2)), tmp_path_factory.mktemp("weights") / "wrapper.aot"
    aten_aot.compile(model, (ONE,)).save(path)
    return model, path


def test_all_instances_switch_to_a_snapshot(compiled):
    other, new = compiled.new_instance(), Net().to(memory_format=torch.channels_last)
    new.first.weight.data = new.first.weight.t().contiguous().t()
    expected = new(IMAGE)
    with torch.enable_grad():
        assert compiled.load_weights(new.state_dict(keep_vars=True)) == ([], [])
    for tensor in new.parameters():
        tensor.zero_()
    assert_close([compiled(IMAGE), other(IMAGE)], [expected] * 2)


@pytest.mark.parametrize("steps", [[], [reloaded]], ids=["exported", "reloaded"])
def test_names_that_a_strict_export_leaves_out(steps):
    program, new = torch.export.export(Net(), (IMAGE,), strict=True), Net()
    for step in steps:
        program = step(program)
    compiled = aten_aot.compile(program)
    compiled.load_weights(new.state_dict())
    assert_close(compiled(IMAGE), new(IMAGE))


def test_simulated_gpu():
    compiled, new = runnable(Net(), (IMAGE,), target="cuda:sm_90"), Net()
    compiled.load_weights(new.state_dict())
    assert_close(compiled(IMAGE), new(IMAGE))


@pytest.mark.parametrize("left_out", ["first.weight", "tied.weight"])
def test_file_with_one_of_the_tied_names(compiled, left_out, tmp_path):
    new, path = Net(), tmp_path / "poids réglés.safetensors"
    save_file({name: tensor for name, tensor in new.state_dict().items() if name != left_out}, path)
    compiled.load_weights(path)
    path.write_bytes(b"")
    assert_close(compiled(IMAGE), new(IMAGE))


def test_what_a_set_leaves_out_keeps_its_value(compiled):
    new = Net()
    new.scale.fill_(3), new.shift.fill_(4)
    compiled.load_weights({"scale": new.scale, "shift": new.shift}, strict=False)
    compiled.load_weights(
        {name: tensor for name, tensor in new.state_dict().items() if not name.startswith("unused")}
    )
    new.conv.bias.add_(1)
    unmatched = compiled.load_weights({"conv.bias": new.conv.bias, "extra": ONE}, strict=False)
    assert unmatched.unexpected_keys == ["extra"]
    assert "conv.weight" in unmatched.missing_keys and "conv.bias" not in unmatched.missing_keys
    assert_close(compiled(IMAGE), new(IMAGE))


def test_bad_sets_are_refused_whole(compiled, tmp_path):
    before, good, freed = compiled(IMAGE), Net().state_dict(), torch.ones(32)
    freed.untyped_storage().resize_(0)
    renamed = {name.replace("conv.bias", "conv.offset"): tensor for name, tensor in good.items()}
    save_model(Net(), cut := tmp_path / "cut.safetensors")
    cut.write_bytes(cut.read_bytes()[:-1])
    for weights, error, message in [
        (renamed, ValueError, "missing 'conv.bias'; unknown 'conv.offset'$"),
        ({f"n{i}": ONE for i in range(25)}, ValueError, "'n17' and 15 more$"),
        (good | {"conv.bias": ONE, "norm.bias": ONE}, ValueError, r"'conv.bias': .*\[32\], got \[2\].*'norm"),
        (good | {"unused.bias": torch.ones(3)}, ValueError, "'unused.bias': expected shape"),
        (good | {"norm.bias": torch.ones(32).double()}, TypeError, "'norm.bias': expected dtype float32"),
        (good | {"norm.bias": torch.ones(32, device="meta")}, TypeError, "'norm.bias': .* a meta tensor"),
        (good | {"norm.bias": torch.ones(32).to_sparse()}, TypeError, "'norm.bias': expected a strided"),
        (good | {"norm.bias": freed}, ValueError, "'norm.bias': expected a storage of at least 128"),
        (good | {"norm.bias": 1.0}, TypeError, "'norm.bias': expected a tensor"),
        (good | {"tied.weight": good["tied.weight"].t()}, ValueError, "'first.weight' and 'tied.weight' are"),
        (cut, RuntimeError, "cut.safetensors' is not a valid safetensors file"),
        (tmp_path / "absent", OSError, "absent"),
        (Net(), TypeError, "a state dict or a path"),
    ]:
        with pytest.raises(error, match=message):
            compiled.load_weights(weights)
    with pytest.raises(ValueError, match=r"with the prefix 'net.': unknown 'conv.bias'"):
        compiled.load_weights(good, prefix="net.", strict=False)
    with pytest.raises(ValueError, match=r"with the prefix 'net.': missing 'conv.bias'"):
        compiled.load_weights({}, prefix="net.")
    assert torch.equal(compiled(IMAGE), before)


def test_prefix_that_the_set_has(compiled):
    new = Wrapper(Net())
    compiled.load_weights(new.state_dict(), prefix="model.")
    assert_close(compiled(IMAGE), new.model(IMAGE))


def test_prefix_that_the_model_has(wrapped):
    model, compiled = copy.deepcopy(wrapped[0]), aten_aot.load(wrapped[1])
    assert_close(compiled(ONE), model(ONE))
    model.model = nn.Linear(2, 2)
    with pytest.raises(ValueError, match=r"missing 'model.bias'$"):
        compiled.load_weights({"weight": model.model.weight}, prefix="model.")
    compiled.load_weights(model.model.state_dict(), prefix="model.")
    assert_close(compiled(ONE), model(ONE))


def test_written_buffers_become_the_initial_state(wrapped, tmp_path):
    compiled, new = aten_aot.load(wrapped[1]), Wrapper(nn.Linear(2, 2))
    earlier, step = compiled.new_instance(), new(ONE)
    compiled.load_weights(new.state_dict())
    assert_close([compiled(ONE), compiled(ONE), earlier(ONE)], [2 * step, 3 * step, step])
    compiled.save(tmp_path / "new.aot")
    earlier.reset_state()
    for fresh in (earlier, compiled.new_instance()):
        assert_close(fresh.state(), {"total": step})
    assert_close(aten_aot.load(tmp_path / "new.aot").state(), {"total": 3 * step})
    compiled.load_weights(dict(new.named_parameters()))
    assert_close(compiled.state(), {"total": 3 * step})


def test_training_artifact_takes_the_models_state_dict():
    model, new = nn.Linear(2, 1), nn.Linear(2, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    with torch.enable_grad():
        trainer = aten_aot.compile(aten_aot.export_training(model, optimizer, (ONE,)))
    with pytest.raises(ValueError, match=r"missing 'bias'$"):
        trainer.load_weights({"weight": new.weight})
    trainer.load_weights(new.state_dict())
    assert_close(trainer(ONE), new(ONE))
    trainer.load_weights(trained := trainer.state(), strict=False)
    assert_close(trainer.new_instance().state(), trained)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the levels are those of x86-64")
def test_saving_gives_every_cpu_the_new_weights(tmp_path, monkeypatch):
    new, path = nn.Linear(2, 2), tmp_path / "new.aot"
    compiled = aten_aot.compile(nn.Linear(2, 2), (ONE,), target="cpu:x86-64-v3,x86-64-v4")
    compiled.load_weights(new.state_dict())
    for hidden in ("avx512f", ""):
        compiled.save(path)
        monkeypatch.setenv("ATEN_AOT_HIDE_CPU_FEATURES", hidden)
        compiled = aten_aot.load(path)
        assert_close(compiled(ONE), new(ONE))
        compiled.load_weights({"bias": new.bias.add_(1)}, strict=False)


def test_two_models_do_not_share_weights_that_are_equal_by_chance():
    models = {name: nn.Sequential(nn.LayerNorm(2), nn.Linear(2, 2)) for name in ("a", "b")}
    compiled = aten_aot.compile({name: torch.export.export(m, (ONE,)) for name, m in models.items()})
    models["b"][0].bias.add_(1)
    compiled.load_weights(models["b"].state_dict(), prefix="b.")
    assert_close([compiled.run(name, ONE) for name in models], [m(ONE) for m in models.values()])


class Unusual(nn.Module):
    """Weights that are stored in another form."""

    def __init__(self, keeps_whole):
        super().__init__()
        whole, diagonal = torch.randn(2, 2), torch.rand(2).diag()
        self.row, self.column = nn.Buffer(whole[1]), nn.Buffer(whole[:, 1])
        self.whole = nn.Buffer(whole) if keeps_whole else None
        self.wide = nn.Buffer(torch.randn(2, dtype=torch.cdouble).conj())
        self.packed = nn.Buffer(torch.randint(99, [2]).byte().view(torch.float4_e2m1fn_x2))
        self.coo, self.csr = nn.Buffer(diagonal.to_sparse()), nn.Buffer(diagonal.to_sparse_csr())

    def forward(self, x):
        self.column.add_(x)
        sparse = self.coo @ x[:, None], self.csr @ x[:, None]
        return self.row * 1, self.wide * x, self.packed.view(torch.uint8) + x, sparse


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("keeps_whole", [True, False])
def test_weights_that_are_stored_in_another_form(keeps_whole):
    compiled, new = aten_aot.compile(Unusual(keeps_whole), (ONE,)), Unusual(keeps_whole)
    compiled.load_weights(new.state_dict())
    with pytest.raises(ValueError, match="'coo' is sparse, so only its values can change"):
        compiled.load_weights(new.state_dict() | {"coo": torch.eye(2).flip(0).to_sparse()})
    with pytest.raises(ValueError, match=r"unknown .*'row'$"):
        compiled.load_weights(new.state_dict() | {"row": ONE})
    assert_close(compiled(ONE), new(ONE))


class Paired(nn.Module):
    def __init__(self):
        super().__init__()
        self.pair = nn.Parameter(TwoTensor(torch.randn(2), torch.randn(2)))

    def forward(self, x):
        return (self.pair * x).b + 1


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_weight_of_a_tensor_subclass():
    compiled, new = aten_aot.compile(nn.Sequential(Paired()), (ONE,)), nn.Sequential(Paired())
    compiled.load_weights(new.state_dict())
    assert_close(compiled(ONE), new(ONE))
