"""Whatever a model makes of a weight or of its extra state follows a swap, or is refused."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import aten_aot

X = torch.ones(3)


class Viewer(nn.Module):
    def __init__(self, step):
        super().__init__()
        self.step, self.weight = step, nn.Parameter(torch.tensor([1.0, 2.0, 3.0]))
        self.first, self.listed = self.weight.detach()[0], [self.weight.detach()[1:]]
        self.array = self.weight.detach().numpy()
        self.arrays, self.tail = (self.array[::-1],), torch.from_numpy(self.array[1:])

    def forward(self, x):
        return self.step(self, x) + self.weight


FOLLOWERS = {
    "item": lambda self, x: x * self.first.item(),
    "item of a product": lambda self, x: x * (self.first * 2).item(),
    "tolist": lambda self, x: x * self.listed[0].tolist()[1],
    "through NumPy": lambda self, x: x * self.tail[1] * len(self.array),
}


@pytest.mark.parametrize("name", FOLLOWERS)
def test_view_follows_a_swap(name):
    compiled, new = aten_aot.compile(Viewer(FOLLOWERS[name]), (X,)), Viewer(FOLLOWERS[name])
    new.weight.detach().mul_(5)
    compiled.load_weights(new.state_dict())
    assert_close(compiled(X), new(X))


@pytest.mark.parametrize(
    "step", [lambda self, x: x * float(self.array[0]), lambda self, x: x * self.arrays[0].max()]
)
def test_array_that_is_read_is_refused(step):
    model = Viewer(step)
    with pytest.raises(aten_aot.CompileError, match=r"reads 'array.*', a NumPy view of 'weight'"):
        aten_aot.compile(model, (X,))
    assert model.array.tolist() == model.arrays[0].tolist()[::-1] == [1, 2, 3]


def test_constant_that_reaches_past_a_weight_is_refused():
    model, array = Viewer(lambda self, x: x * self.tail.sum()), torch.ones(4).numpy()
    model.weight, model.tail = nn.Parameter(torch.from_numpy(array[1:])), torch.from_numpy(array)
    with pytest.raises(aten_aot.CompileError, match="'tail' overlaps 'weight'"):
        aten_aot.compile(model, (X,))


class Scaled(nn.Linear):
    def __init__(self, scale):
        super().__init__(3, 3)
        self.scale = scale

    def get_extra_state(self):
        return {"scale": self.scale, "history": torch.ones(2)}

    def forward(self, x):
        return super().forward(x) * self.scale


def test_extra_state_must_be_the_compiled_one(tmp_path):
    aten_aot.compile(nn.Sequential(Scaled(2.0)), (X,)).save(tmp_path / "model.aot")
    compiled = aten_aot.load(tmp_path / "model.aot")
    for wrap, prefix in [
        (nn.Sequential, ""),
        (lambda m: m, "0."),
        (lambda m: nn.Sequential(nn.Sequential(m)), "0."),
    ]:
        same = Scaled(2.0)
        assert compiled.load_weights(wrap(same).state_dict(), prefix=prefix) == ([], [])
        with pytest.raises(ValueError, match="_extra_state' differs"):
            compiled.load_weights(wrap(Scaled(3.0)).state_dict(), prefix=prefix, strict=False)
        assert_close(compiled(X), same(X))


def test_a_program_has_no_record_of_extra_state():
    compiled, new = aten_aot.compile(torch.export.export(Scaled(2.0), (X,))), Scaled(3.0).state_dict()
    with pytest.raises(ValueError, match="unknown '_extra_state'"):
        compiled.load_weights(new)
    assert compiled.load_weights(new, strict=False) == ([], ["_extra_state"])
