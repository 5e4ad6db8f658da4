"""What a model keeps between calls: written buffers, and generators."""

import pytest
import torch
from torch import nn

import aten_aot
from benchmarks.workloads import Function
from support import runnable
from support.round_trips import check_values, decomposed, reloaded

ONE = torch.ones(2)


class Memory(nn.Module):
    def __init__(self):
        super().__init__()
        self.total = nn.Buffer(torch.zeros(2))
        self.tied = self.total
        self.steps = nn.Buffer(torch.tensor(0), persistent=False)
        self.gain = nn.Buffer(torch.full((2,), 3.0))

    def forward(self, x, writing=True):
        if writing:
            self.total.add_(x * self.gain)
            self.steps += 1
        return self.tied.exp2() + self.steps  # nothing but state, which must not be computed at load


def entry_points(writer, reader):
    return {"write": torch.export.export(writer, (ONE,)), "read": torch.export.export(reader, (ONE, False))}


@pytest.mark.parametrize("step", [lambda program: program, reloaded], ids=["exported", "reloaded"])
def test_entry_point_reads_what_another_writes(target, step):
    programs = entry_points(model := Memory(), model)
    compiled = runnable(
        {name: step(programs[name]) for name in ("read", "write")}, target=target, same_model=True
    )
    compiled.run("write", ONE)
    assert compiled.run("read", ONE).tolist() == [9, 9]
    assert compiled.new_instance().run("read", ONE).tolist() == [1, 1]
    assert compiled.state().keys() == {"total", "tied", "steps"}
    compiled.load_state({"tied": torch.tensor([1.0, 2.0]), "steps": torch.tensor(10)})
    assert compiled.run("read", ONE).tolist() == [12, 14]


def test_buffers_that_differ_between_entry_points_stay_apart():
    later = Memory()
    later.steps += 1
    compiled = aten_aot.compile(entry_points(Memory(), later), same_model=False)
    compiled.run("write", ONE)
    assert compiled.run("read", ONE).tolist() == [2, 2]


def test_bad_state_is_refused_whole():
    compiled = aten_aot.compile(Memory(), (ONE,))
    compiled(ONE)
    before, good = compiled.state(), {"total": ONE, "steps": torch.tensor(7)}
    for state, error, message in [
        ({"total": ONE}, ValueError, "lacks the buffer 'steps'"),
        (good | {"gain": ONE}, ValueError, "unknown buffer 'gain'"),
        (good | {"steps": torch.tensor(7.0)}, TypeError, "'steps': expected dtype int64"),
        (good | {"steps": torch.tensor([7])}, ValueError, "'steps': expected shape"),
        (good | {"steps": 7}, TypeError, "'steps': expected a tensor"),
        (good | {"total": ONE.to_sparse()}, TypeError, "'total': expected a strided tensor"),
        (good | {"tied": ONE * 2}, ValueError, "'total' and 'tied' are one buffer"),
        (None, TypeError, "must be a dict"),
    ]:
        with pytest.raises(error, match=message):
            compiled.load_state(state)
    torch.testing.assert_close(compiled.state(), before)
    with pytest.raises(ValueError, match="'other'"):
        compiled.run("other", ONE)


class Overlapping(nn.Module):
    def __init__(self, keeps_whole):
        super().__init__()
        whole = torch.randn(2, 3)
        self.row, self.column = nn.Buffer(whole[1]), nn.Buffer(whole[:, 1])
        self.bits = nn.Buffer(whole[0].view(torch.int16))
        self.whole = nn.Buffer(whole) if keeps_whole else None

    def forward(self, x):
        self.column.add_(x)
        self.row.mul_(2)
        return self.row * 1, self.column * 1, self.bits + 1


@pytest.mark.parametrize(("keeps_whole", "name"), [(True, "whole"), (False, "row+column+bits")])
def test_written_buffers_that_overlap(target, keeps_whole, name):
    compiled = check_values(Overlapping(keeps_whole), (ONE,), (ONE,), target=target)
    assert list(compiled.state()) == [name]


class Replaced(nn.Module):
    def __init__(self, replace):
        super().__init__()
        self.replace = replace
        self.last = nn.Buffer(torch.zeros(2))
        self.sum = nn.Buffer(torch.zeros(2))

    def forward(self, x):
        self.sum = self.sum + self.last
        self.replace(self.last, x)
        return self.sum + self.last.detach().unsqueeze_(0)


def test_buffers_that_are_assigned_or_given_new_storage():
    check_values(Replaced(lambda last, x: last.set_(last + x).mul_(2)), *[(ONE,)] * 3)
    check_values(Replaced(torch.Tensor.add_), *[(ONE,)] * 3, steps=[decomposed])


@pytest.mark.parametrize(
    ("replace", "message"),
    [
        (lambda last, x: last.resize_(1), "same shape after a call"),
        (lambda last, x: last.resize_(3)[2:], "grow"),
    ],
)
def test_buffer_that_changes_its_shape_is_refused(replace, message):
    model = Replaced(replace)
    model.forward = lambda x: replace(model.last, x) + x
    with pytest.raises(aten_aot.CompileError, match=message):
        aten_aot.compile(model, (ONE,))


def test_generator_is_state(target):
    generator = torch.Generator().manual_seed(5)

    def fn(x):
        own = torch.rand(2, generator=generator) + x.clone().normal_(generator=generator)
        return own, torch.randn(2, generator=torch.default_generator)

    start = generator.get_state()
    compiled = check_values(Function(fn), (ONE,), (ONE,), target=target)
    compiled.reset_state()
    generator.set_state(start)
    torch.testing.assert_close(compiled(ONE)[0], fn(ONE)[0])


class Delay(nn.Module):
    def __init__(self, inner=None):
        super().__init__()
        self.inner = inner
        self.register_buffer("unused", None)
        self.newer, self.older = nn.Buffer(torch.zeros(2)), nn.Buffer(torch.zeros(2))

    def forward(self, x):
        oldest = self.older
        self.newer, self.older = (self.inner(x) if self.inner else x) * 2, self.newer
        return oldest[:]


def test_assigned_buffers_keep_their_old_values_for_others(target):
    model = Delay(Delay())
    compiled = runnable(model, (ONE,), target=target)
    assert not model._forward_hooks
    torch.testing.assert_close(*[[run(ONE * step) for step in range(7)] for run in (compiled, model)])
    torch.testing.assert_close(compiled.state(), dict(model.state_dict()))


class Assigning(Memory):
    def __init__(self, name, value):
        super().__init__()
        self.name, self.value = name, value

    def forward(self, x):
        setattr(self, self.name, self.value(self, x))
        return getattr(self, self.name)


def test_assignments_that_cannot_be_kept():
    with pytest.raises(aten_aot.CompileError, match="changes 'gain' from call to call"):
        aten_aot.compile(Assigning("gain", lambda model, x: torch.cat([model.gain, x])), (ONE,))
    with pytest.raises(aten_aot.CompileError, match="'total', which is tied to 'tied'"):
        aten_aot.compile(Assigning("total", lambda model, x: x * 2), (ONE,))
    assert aten_aot.compile(Assigning("steps", lambda model, x: x * 2), (ONE,))(ONE).tolist() == [2, 2]


def test_later_calls_spare_the_result_of_a_decomposed_program():
    model = Assigning("gain", lambda model, x: model.gain + x)
    compiled = aten_aot.compile(decomposed(torch.export.export(model, (ONE,))))
    torch.testing.assert_close([compiled(ONE), compiled(ONE)], [model(ONE), model(ONE)])


def test_namesakes_are_compared_whatever_their_layout():
    def program(scale):
        model = Assigning(
            "steps", lambda model, x: model.steps + (model.gain * model.phase).imag.sum().long()
        )
        model.gain, model.phase = torch.ones(1, 3)[:, 0], nn.Buffer((ONE * scale).conj())
        return torch.export.export(model, (ONE,))

    compiled = aten_aot.compile({"first": program(1j), "second": program(1j)}, same_model=True)
    assert [compiled.run(name, ONE) for name in ("first", "second")] == [-2, -4]
    with pytest.raises(aten_aot.CompileError, match="'phase' differs"):
        aten_aot.compile({"first": program(1j), "second": program(2j)}, same_model=True)
