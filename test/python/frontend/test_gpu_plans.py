"""An artifact for several GPUs has a second plan only where tensor cores call for one."""

import pytest
import torch
from torch import nn

import aten_aot
from support import Function, assert_matches, runnable

TARGET = "cuda:sm_75,sm_80,sm_90"


def layer(dtype):
    return nn.Sequential(nn.Linear(512, 256), nn.ReLU()).to(dtype).requires_grad_(False)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    torch.manual_seed(0)
    model, x = layer(torch.bfloat16), torch.randn(40, 512).bfloat16()
    path = tmp_path_factory.mktemp("plans") / "model.aot"
    aten_aot.compile(model, (x,), target=TARGET, libraries="none").save(path)
    return model, x, path


@pytest.mark.parametrize(("gpu", "plan"), [("sm_75", ["sm_75"]), ("sm_86", ["sm_80", "sm_90"])])
def test_each_gpu_runs_its_plan_and_saves_both(saved, gpu, plan, monkeypatch, tmp_path):
    model, x, path = saved
    monkeypatch.setenv("ATEN_AOT_SIMULATED_GPU", gpu)
    compiled = aten_aot.load(path, simulate=True)
    assert compiled.report().architectures == plan
    assert f"the plan for {', '.join(plan)}." in compiled.report().render()
    assert_matches(compiled(x), model(x))

    other = layer(torch.bfloat16)
    compiled.load_weights(other.state_dict())
    compiled.save(tmp_path / "swapped.aot")
    monkeypatch.setenv("ATEN_AOT_SIMULATED_GPU", "sm_90" if gpu == "sm_75" else "sm_75")
    assert_matches(aten_aot.load(tmp_path / "swapped.aot", simulate=True)(x), other(x))


def test_weights_are_stored_once_and_only_the_newer_plan_has_tensor_cores(saved):
    model, _, path = saved
    data = path.read_bytes()
    assert data.count(model[0].weight.view(torch.uint8).numpy().tobytes()) == 1
    newer, older = data.index(b".target sm_80\n"), data.index(b".target sm_75\n")
    assert newer < data.index(b"mma.sync") <= data.rindex(b"mma.sync") < older
    assert aten_aot.load(path).report().architectures == ["sm_80", "sm_90"]


def test_verify_watches_the_plan_that_runs(saved, monkeypatch):
    model, x, path = saved
    monkeypatch.setenv("ATEN_AOT_SIMULATED_GPU", "sm_75")
    assert aten_aot.verify(model, (x,), artifact=path).ok


@pytest.mark.parametrize(
    ("model", "dtype", "libraries"),
    [
        (layer(torch.float32), torch.float32, "none"),
        (layer(torch.float16), torch.float16, "all"),
        (Function(torch.relu), torch.bfloat16, "none"),
    ],
    ids=["f32 product", "library call", "no product"],
)
def test_one_plan_serves_all_where_tensor_cores_have_no_work(model, dtype, libraries):
    compiled = runnable(model, (torch.ones(40, 512, dtype=dtype),), target=TARGET, libraries=libraries)
    assert compiled.report().architectures == ["sm_75", "sm_80", "sm_90"]


def test_an_unknown_simulated_gpu_is_refused(saved, monkeypatch):
    monkeypatch.setenv("ATEN_AOT_SIMULATED_GPU", "h100")
    with pytest.raises(ValueError, match="ATEN_AOT_SIMULATED_GPU: unknown architecture 'h100'"):
        aten_aot.load(saved[2], simulate=True)
