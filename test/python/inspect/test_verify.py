"""Models that are compiled rightly pass, whatever they do, and bad input is refused."""

import copy
import json

import pytest
import safetensors.torch
import torch
from torch import nn

import aten_aot
from aten_aot._cli import main
from aten_aot._inspect.verify import store, verify
from aten_aot._inspect.verify.eager import Evaluator, WideEvaluator
from aten_aot._inspect.verify.subject import Subject
from aten_aot._scratch import Scratch


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.BatchNorm1d(8)
        self.register_buffer("total", torch.zeros(8))

    def forward(self, x, *, cache, scale=2):
        y = nn.functional.dropout(self.norm(x), 0.5) * scale + torch.rand_like(x)
        cache[1:3] += y[:2]
        self.total += y.sum(0)
        return {"y": y, "rows": x.shape[0], "nothing": None}


def verdicts(found):
    return {f"{each.kind} {each.name}": each.difference.verdict for each in found.comparisons}


def test_writes_are_compared_and_the_caller_sees_none(target):
    model, x, cache = Stateful(), torch.randn(6, 8), torch.zeros(4, 8)
    state, generator = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    found = verify(model, (x,), {"cache": cache, "scale": 3}, target=target)
    assert found.ok and found.fault is None and not found.notes, found
    buffers = "total", "norm.running_mean", "norm.running_var", "norm.num_batches_tracked"
    results = "result y", "result rows", "result nothing"
    assert set(verdicts(found)) == {*results, "input cache", *(f"buffer {name}" for name in buffers)}
    assert ("in the simulator" in str(found)) == (target != "cpu" and not torch.cuda.is_available())
    torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)
    assert not cache.any() and torch.equal(torch.get_rng_state(), generator)


def test_an_entry_point_of_a_compiled_model_whose_state_has_moved_on():
    call = (torch.randn(6, 8),), {"cache": torch.zeros(4, 8)}
    program = torch.export.export(Stateful(), *call).run_decompositions({})
    compiled = aten_aot.compile({"other": torch.export.export(nn.Tanh(), call[0]), "step": program})
    compiled.run("step", *call[0], **call[1])
    state = compiled.state()
    found = verify(program, artifact=compiled, entry_point="step")
    assert found.ok and {"input cache", "buffer total"} < set(verdicts(found)), found
    torch.testing.assert_close(compiled.state(), state, rtol=0, atol=0)


class Ties(nn.Module):
    """Each column sums the same terms, in another order."""

    def forward(self, x, weight):
        sums = x @ weight
        return sums.argmax(-1), sums[:, :1] > sums, (sums - sums[:, :1]).floor()


def test_near_ties_may_go_either_way():
    terms = torch.randn(2048)
    weight = torch.stack([terms[torch.randperm(2048)] for _ in range(4)], 1)
    found = verify(Ties(), (torch.randn(16, 1).expand(16, 2048).contiguous(), weight))
    assert set(verdicts(found).values()) == {"rounding"}, found
    assert all(each.difference.mismatched for each in found.comparisons)


class Casts(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(32, 64), nn.GELU(), nn.LayerNorm(64), nn.Linear(64, 32))

    def forward(self, x):
        with torch.autocast("cpu", torch.bfloat16):
            y = self.layers(x)
        copied = y.float().mul_(2)
        bits = x.view(torch.int32) & 7
        return y.softmax(-1, dtype=torch.float32), copied + y + bits + torch.ones(32), y.argmax(-1)


def test_the_wide_run_follows_casts_and_bits():
    program = torch.export.export(Casts(), (torch.randn(16, 32),))
    subject = Subject({"main": program}, "main", None)
    subject.inputs = subject.flatten(None, None)
    eager, wide = Evaluator(subject).run(), WideEvaluator(subject).run()
    for key in ("result", "0"), ("result", "1"):
        assert wide[key].dtype == torch.float64
        torch.testing.assert_close(wide[key].float(), eager[key], rtol=0, atol=0.05)
    assert verify(program)


def test_what_export_gets_wrong_is_told_apart():
    class Shy(nn.Module):
        def forward(self, x):
            return x + (1 if torch.compiler.is_exporting() else 2)

    found = verify(Shy(), (torch.randn(4),))
    assert not found and found.fault is None
    assert "differs from the module" in str(found)


def test_values_beyond_the_memory_limit_go_to_a_file(monkeypatch):
    monkeypatch.setattr(store, "_MEMORY_BYTES", 100)
    with Scratch() as scratch:
        kept, values = store.Store(scratch), torch.randn(3, 16)
        kept.put(1, torch.zeros(99))
        for number, row in enumerate(values.clone()):
            kept.put(number, row)
            row.zero_()
        assert torch.equal(torch.stack([kept.get(number) for number in range(3)]), values)
        assert kept._path.stat().st_size > 2 * values[0].nbytes


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("verify")
    shapes = ({0: torch.export.Dim("batch")},)
    program = torch.export.export(nn.Linear(8, 3), (torch.ones(4, 8),), dynamic_shapes=shapes)
    torch.export.save(program, folder / "model.pt2")
    aten_aot.compile(program).save(folder / "model.aot")
    safetensors.torch.save_file({"input": torch.ones(7, 8)}, folder / "in.safetensors")
    safetensors.torch.save_file({"input": torch.ones(7, 9)}, folder / "wide.safetensors")
    return folder


def test_the_command_takes_inputs_of_another_size(saved, monkeypatch):
    monkeypatch.chdir(saved)
    options = "--artifact=model.aot", "--inputs=in.safetensors", "-o", "out.json"
    assert main(["verify", "model.pt2", *options]) == 0
    found = json.loads((saved / "out.json").read_text())
    assert found["ok"] and [each["count"] for each in found["comparisons"]] == [21]


REFUSED = {
    "--artifact model.aot --inputs wide.safetensors": "input",
    "--artifact model.aot --entry decode": "decode",
    "--artifact model.aot --force-fallback aten.linear": "compiled already",
    "--artifact model.aot -o model.aot": "would replace the input",
    "--artifact missing.aot": "missing.aot",
    "--artifact model.pt2": "model.pt2",
    "--reproducer model.aot": "not a folder",
    "--target tpu": "tpu",
}


@pytest.mark.parametrize("options", REFUSED)
def test_bad_input_gets_one_message(options, saved, monkeypatch, capsys):
    monkeypatch.chdir(saved)
    assert main(["verify", "model.pt2", *options.split()]) == 1
    output = capsys.readouterr()
    assert not output.out and REFUSED[options] in output.err
