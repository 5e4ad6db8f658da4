"""compile, export, load and the compiled object."""

import copy

import pytest
import torch
from safetensors.torch import save_file
from torch import nn

import aten_aot
from aten_aot import _compiler, _safetensors
from benchmarks.workloads import Function


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.step = nn.Parameter(torch.full((2,), 3.0))
        self.total = nn.Buffer(torch.zeros(2))

    def forward(self, x, reading=False):
        if not reading:
            self.total.add_(x * self.step)
        return self.total * 1


@pytest.mark.parametrize(
    "separate", [lambda model: model, copy.deepcopy], ids=["same module", "equal module"]
)
def test_entry_points_share_state_and_instances_do_not(separate):
    model, one = Counter(), torch.ones(2)
    add, read = torch.export.export(model, (one,)), torch.export.export(separate(model), (one, True))
    compiled = aten_aot.compile(
        {"add": add, "read": read}, same_model=True if separate is copy.deepcopy else None
    )
    other = compiled.new_instance()
    compiled.run("add", one)
    saved = compiled.state()
    compiled.run("add", one)
    assert compiled.run("read", one).tolist() == [6, 6]
    assert other.run("read", one).tolist() == [0, 0]
    other.load_state(saved)
    assert other.run("read", one).tolist() == [3, 3]
    compiled.reset_state()
    assert compiled.run("read", one).tolist() == [0, 0]
    assert model.total.tolist() == [0, 0]


def test_entry_points_keep_different_weights_of_one_name_apart():
    models, x = {"a": nn.Linear(2, 2), "b": nn.Linear(2, 2)}, torch.randn(2)
    compiled = aten_aot.compile({name: torch.export.export(model, (x,)) for name, model in models.items()})
    for name, model in models.items():
        torch.testing.assert_close(compiled.run(name, x), model(x))


def test_weights_are_a_snapshot():
    model = Counter()
    compiled = aten_aot.compile(model, (torch.ones(2),))
    nn.init.zeros_(model.step)
    assert compiled(torch.ones(2)).tolist() == [3, 3]


def test_one_example_for_two_inputs():
    model, x = Function(torch.sub), torch.ones(2)
    assert aten_aot.compile(model, (x, x))(x * 5, x).tolist() == [4, 4]
    with pytest.warns(UserWarning, match="one tensor for several inputs"):
        aten_aot.compile(torch.export.export(model, (x, x)))


def test_report_lists_fallbacks():
    compiled = aten_aot.compile(Function(lambda x: (x * 2).sort()[0] + 1), (torch.randn(5),))
    report = compiled.report()
    assert report.kernel_count == 2
    assert [fallback.operator for fallback in report.fallbacks] == ["aten.sort.default"]
    assert "aten.sort.default" in str(report)


def test_fallback_can_be_forbidden_or_forced():
    x = torch.randn(5)
    with pytest.raises(aten_aot.CompileError, match=r"aten\.sort"):
        aten_aot.compile(Function(torch.sort), (x,), fallback=False)
    report = aten_aot.compile(nn.GELU(), (x,), force_fallback=["aten.gelu"]).report()
    assert (report.kernel_count, len(report.fallbacks)) == (0, 1)


@pytest.mark.parametrize("name", ["aten.gleu", "aten.gelu.Tensor", "aten.", "aten.name"])
def test_a_misspelt_fallback_is_refused(name):
    with pytest.raises(ValueError, match=f"'{name}', but PyTorch has no such operator"):
        aten_aot.compile(nn.GELU(), (torch.randn(5),), force_fallback=["aten.relu.default", name])


def test_cuda_artifact_needs_no_gpu(tmp_path):
    aten_aot.compile(nn.GELU(), (torch.randn(5),), target="cuda:sm_90").save(tmp_path / "gpu.aot")
    assert aten_aot.load(tmp_path / "gpu.aot").report().kernel_count == 1


@pytest.mark.filterwarnings("ignore:CUDA is not available")
def test_device_specific_code_does_what_it_did_in_the_example(check):
    def fn(x):
        with torch.autocast("cuda"):
            y = x @ x
        return y.to("cpu") + torch.ones(5, device="cpu")

    check(fn, (torch.randn(5, 5),))


def test_autocast_and_grad_regions(check):
    def fn(x):
        with torch.autocast("cpu"), torch.enable_grad():
            y = torch.einsum("ij,kj->ik", x, x)
            with torch.autocast("cpu", enabled=False):
                z = x @ x.t()
        return y, z

    check(fn, (torch.randn(3, 4),), normwise=True)


def test_autocast_around_the_compile():
    model, x = nn.Linear(4, 3), torch.randn(2, 4)
    with torch.autocast("cpu"):
        compiled, want = aten_aot.compile(model, (x,)), model(x)
    torch.testing.assert_close(compiled(x), want)


def test_module_typed_by_hand_takes_flat_arguments(tmp_path):
    source = tmp_path / "typed.mlir"
    source.write_text("""
        func.func @main(%x: tensor<2xf32> {aten.name = "x"}) -> (tensor<2xf32>, tensor<2xf32>) {
          %0 = aten.relu %x : tensor<2xf32>
          %1 = aten.neg %x : tensor<2xf32>
          return %0, %1 : tensor<2xf32>, tensor<2xf32>
        }""")
    _compiler.compile_file(source, tmp_path / "typed.aot", "cpu", True, [])
    x = torch.tensor([-1.0, 2.0])
    torch.testing.assert_close(aten_aot.load(tmp_path / "typed.aot")(x=x), (x.relu(), -x))


def test_export_spares_a_checkpoint(tmp_path):
    model, path, weights = nn.Linear(2, 2), tmp_path / "model.mlir", tmp_path / "model.safetensors"
    save_file(model.state_dict(), weights)
    checkpoint = weights.read_bytes()
    with pytest.raises(FileExistsError, match="which no export wrote"):
        aten_aot.export(model, (torch.ones(2),), path=path)
    assert weights.read_bytes() == checkpoint

    weights.unlink()
    for _ in range(2):  # its own weights are no obstacle, even without their module
        aten_aot.export(model, (torch.ones(2),), path=path)
        path.unlink()


def test_failed_export_leaves_earlier_files(tmp_path, monkeypatch):
    def fill_the_disk(file, tensors, metadata):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    aten_aot.export(nn.Linear(2, 2), (torch.ones(2),), path=tmp_path / "model.mlir")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(_safetensors, "write", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        aten_aot.export(nn.Linear(3, 3), (torch.ones(3),), path=tmp_path / "model.mlir")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


X = torch.ones(2)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: aten_aot.compile(torch.relu, (X,)), TypeError, "must be an nn.Module"),
        (lambda: aten_aot.compile(nn.ReLU()), TypeError, "needs example inputs"),
        (lambda: aten_aot.compile(nn.ReLU(), X), TypeError, "must be a tuple"),
        (lambda: aten_aot.compile({}), ValueError, "empty"),
        (lambda: aten_aot.compile({"a": nn.ReLU()}), TypeError, "'a' must be an ExportedProgram"),
        (lambda: aten_aot.compile(torch.export.export(nn.ReLU(), (X,)), (X,)), TypeError, "takes no args"),
        (lambda: aten_aot.compile(nn.ReLU(), (X,), target="abacus"), aten_aot.CompileError, "abacus"),
    ],
)
def test_misuse_is_explained(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_weight_as_the_example():
    model, x = torch.nn.Linear(2, 2), torch.randn(2)
    torch.testing.assert_close(aten_aot.compile(model, (model.bias,))(x), model(x))
    with pytest.warns(UserWarning, match="an input and a weight"):
        aten_aot.compile(torch.export.export(model, (model.bias,)))
