"""What a call changes besides the contents of tensors is carried, or refused with its line."""

import copy
import dataclasses
import inspect
import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import initial_seed as renamed
from torch import nn

import aten_aot
from benchmarks.workloads import Function

X = torch.arange(3.0)
CALLS = 0


@dataclasses.dataclass(slots=True)
class Slotted:
    count: int = 0


class Model(nn.Module):
    instances = 0

    def __init__(self, step):
        super().__init__()
        self.step = step
        self.weight = nn.Parameter(torch.full((3,), 5.0))
        self.weight.gain = 3
        self.total, self.count = nn.Buffer(torch.zeros(3)), nn.Buffer(torch.tensor(0))
        self.register_buffer("empty", None)
        self.plain, self.turns, self.slotted = torch.tensor(0), itertools.cycle([1, 2, 3]), Slotted()
        self.number, self.is_first, self.kept, self.history = 0, True, None, []
        self.hidden, self.ticks, self.generator = torch.zeros(3), itertools.count(), torch.Generator()

    def forward(self, x):
        return self.step(self, x)


def clip(self, x):
    self.weight.data = self.weight.clamp(max=4) - 1
    return self.weight * x


def swap_for_a_while(self, x):
    old = self.weight.data
    self.weight.data = old.sign()
    y = self.weight * x
    self.weight.data = old
    return y + self.weight


def write_data(self, x):
    self.weight.data.mul_(2)
    self.total.data += x
    return self.weight * self.total


def plain_counter(self, x):
    self.plain += 1
    return x * self.plain


def assign(self, x):
    self.total = self.total + x
    return self.total * 1


def assign_a_parameter(self, x):
    self.weight = nn.Parameter(self.weight + x)
    return self.weight * 1


def only_write(self, x):
    self.kept = self.empty = x.sin()
    return self.kept + 1


def fill_a_cache(self, x):
    if self.kept is None:
        self.kept = self.weight.new_ones(3, 3)
        self.kept[0] = torch.tensor([1.0, 2.0, 3.0])
    return self.kept @ x.clone().relu_()


def attribute_of_a_weight(self, x):
    self.weight.last = x
    return self.weight.last * getattr(self.weight, "gain", 1)


def draw(self, x):
    return x + torch.rand(3, generator=self.generator)


def unused_draw(self, x):
    torch.rand(3)
    return torch.vmap(torch.neg)(x) + torch.rand(3)


@pytest.mark.parametrize(
    ("step", "strict"),
    [
        (attribute_of_a_weight, False),
        *[(step, False) for step in (swap_for_a_while, assign_a_parameter, fill_a_cache, draw, unused_draw)],
        *itertools.product((clip, write_data, plain_counter, assign, only_write), (False, True)),
    ],
)
def test_effect_is_carried(step, strict):
    model = Model(step)
    before = dict(vars(model))
    compiled = aten_aot.compile(model, (X,), strict=strict)
    assert vars(model).keys() == before.keys()
    assert all(vars(model)[name] is value for name, value in before.items())
    for call in range(3):
        torch.manual_seed(call)
        got = compiled(X + call)
        torch.manual_seed(call)
        torch.testing.assert_close(got, model(X + call))


def counter(self, x):
    y = x * 2
    self.number += 1  # here
    return y if self.number < 100 else x


def flag(self, x):
    if self.is_first:
        self.is_first = False  # here
        return x * 2
    return x


def recurrence(self, x):
    self.hidden = self.hidden + x  # here
    return self.hidden


def previous_input(self, x):
    y = x if self.kept is None else self.kept
    self.kept = x  # here
    return y + 1


def stale_cache(self, x):
    if self.kept is None:
        self.kept = self.total.clone()  # here
    return self.total.add_(x) - self.kept


def from_none(self, x):
    self.empty = x if self.empty is None else self.empty + x  # here
    return self.empty * 1


def other_dtype(self, x):
    self.count = self.count + x[1] / 2  # here
    return self.count * 1


def history(self, x):
    self.history.append(x)  # here
    return sum(self.history[-3:])


def global_counter(self, x):
    global CALLS
    CALLS += 1  # here
    return x * CALLS


def class_counter(self, x):
    type(self).instances += 1  # here
    return x * self.instances


def iterator(self, x):
    return x * next(self.ticks)  # here


def cycle(self, x):
    return x * next(self.turns)  # here


def slot(self, x):
    self.slotted.count += 1  # here
    return x * self.slotted.count


def default_argument(self, x, seen=[]):  # noqa: B006
    seen.append(1)  # here
    return x * len(seen)


def default_dtype(self, x):
    torch.set_default_dtype(torch.float64)
    return x + torch.ones(3)  # here


def python_draw(self, x):
    return x * random.random()  # here


def seed(self, x):
    torch.manual_seed(0)  # here
    return x + torch.rand(3)


def rewind(self, x):
    state = torch.get_rng_state()
    y = x + torch.rand(3)
    torch.set_rng_state(state)  # here
    return y


def seed_own(self, x):
    self.generator.manual_seed(1)  # here
    return draw(self, x)


def counter_on_a_weight(self, x):
    self.weight.gain += 1  # here
    return x * self.weight.gain


def counter_on_a_plain_tensor(self, x):
    self.plain.calls = getattr(self.plain, "calls", 0) + 1  # here
    return x * self.plain.calls


def counter_on_an_input(self, x):
    x.calls = getattr(x, "calls", 0) + 1  # here
    return x * x.calls


def read_seed(self, x):
    return x * (torch.initial_seed() % 2)  # here


def read_seed_in_a_helper(self, x):
    return x * (lambda: renamed() % 2)()  # here


def read_own_seed(self, x):
    return draw(self, x) * (self.generator.initial_seed() % 2)  # here


def read_state(self, x):
    return x * torch.get_rng_state().sum()  # here


def read_state_as_a_number(self, x):
    return x * torch.default_generator.get_state().tolist()[0]  # here


def data_of_another_dtype(self, x):
    self.weight.data = self.weight.double()  # here
    return x


@pytest.mark.parametrize(
    "step",
    [
        *(counter_on_a_weight, counter_on_a_plain_tensor, counter_on_an_input),
        *(read_seed, read_seed_in_a_helper, read_own_seed, read_state, read_state_as_a_number),
        *(cycle, slot, default_argument, default_dtype),
        *(counter, flag, recurrence, previous_input, stale_cache, from_none, other_dtype, history),
        *(
            global_counter,
            class_counter,
            iterator,
            python_draw,
            seed,
            rewind,
            seed_own,
            data_of_another_dtype,
        ),
    ],
)
def test_effect_is_refused_with_its_line(step):
    lines, first = inspect.getsourcelines(step)
    line = first + next(index for index, text in enumerate(lines) if "# here" in text)
    torch.manual_seed(0)
    model, state = Model(step), torch.get_rng_state()
    with pytest.raises(aten_aot.CompileError, match=f"test_effects.py:{line}: "):
        aten_aot.compile(model, (X,))
    assert (model.number, model.kept, model.history, Model.instances, CALLS) == (0, None, [], 0, 0)
    assert (model.weight.gain, vars(model.plain), vars(X)) == (3, {}, {})
    assert torch.equal(torch.get_rng_state(), state)


def test_strict_export_does_not_freeze_a_counter():
    with pytest.raises(aten_aot.CompileError, match="changes 'number'"):
        aten_aot.compile(Model(counter), (X,), strict=True)


def test_model_with_a_call_of_its_own():
    class Direct(Model):
        def __call__(self, x):
            return self.forward(x)

    with pytest.raises(aten_aot.CompileError, match="changes 'number'"):
        aten_aot.compile(Direct(counter), (X,))


def graph_around(leaf):
    graph = torch.fx.Graph()
    x, y = graph.placeholder("x"), graph.placeholder("y")
    graph.output(graph.call_function(torch.sub, (graph.call_module("leaf", (x,)), y)))
    return torch.fx.GraphModule({"leaf": leaf}, graph)


def test_state_in_a_leaf_of_a_graph_module():
    with pytest.raises(aten_aot.CompileError, match=r"test_effects.py:\d+: .*changes 'leaf.number'"):
        aten_aot.compile(graph_around(Model(counter)), (X, X + 1))


def test_graph_module_keeps_its_hooks_keywords_and_assignments():
    model, kwargs = graph_around(Model(assign)), {"y": X * 5, "x": X + 1}
    model.register_forward_hook(lambda module, args, result: result * 2)
    compiled = aten_aot.compile(model, (), kwargs)
    torch.testing.assert_close([compiled(**kwargs), compiled(**kwargs)], [model(**kwargs), model(**kwargs)])


def test_module_of_a_program_keeps_its_lines():
    program = torch.export.export(Model(lambda self, x: x.sort().values), (X,))
    compiled = aten_aot.compile(program.module(), (X,))
    torch.testing.assert_close(compiled(-X), -X.flip(0))
    assert "test_effects.py" in str(compiled.report())


def test_size_that_is_kept_must_not_reach_the_next_call():
    def longest(self, x):
        self.number = max(self.number, x.size(0))
        return x / self.number

    def last(self, x):
        self.number = x.size(0)
        return x / self.number

    sizes = ({0: torch.export.Dim("n")},)
    torch.testing.assert_close(aten_aot.compile(Model(last), (X,), dynamic_shapes=sizes)(X[:2]), X[:2] / 2)
    with pytest.raises(aten_aot.CompileError, match="changes 'number'"):
        aten_aot.compile(Model(longest), (X,), dynamic_shapes=sizes)


def test_buffers_that_an_assignment_ties_are_refused():
    def tie(self, x):
        y = self.total.add_(x) + self.weight
        self.weight = nn.Parameter(self.total)
        return y

    with pytest.raises(aten_aot.CompileError, match="'weight' share memory with 'total'"):
        aten_aot.compile(Model(tie), (X,))


def test_generator_that_is_made_in_each_call_is_refused():
    model = Function(lambda x: x + torch.rand(3, generator=torch.Generator().manual_seed(1)))
    with pytest.raises(aten_aot.CompileError, match="generator that it makes in each call"):
        aten_aot.compile(model, (X,))


def test_tensor_that_is_put_into_an_argument_must_be_returned():
    def extend(past):
        past.append(past[0] * 2)
        return past

    torch.testing.assert_close(aten_aot.compile(Function(extend), ([X],))([X]), [X, X * 2])
    line = extend.__code__.co_firstlineno + 1
    with pytest.raises(aten_aot.CompileError, match=f"test_effects.py:{line}: .*into one of its arguments"):
        aten_aot.compile(Function(lambda past: sum(extend(past))), ([X],))


def test_hooks_that_collect_values_or_compute_weights():
    with pytest.warns(FutureWarning):
        model = nn.Sequential(nn.utils.weight_norm(nn.Linear(3, 3)), nn.utils.spectral_norm(nn.Linear(3, 3)))
    seen = []
    model[0].register_forward_hook(lambda module, args, result: seen.append(result))
    compiled = aten_aot.compile(model, (X,))
    assert not seen
    torch.testing.assert_close([compiled(X), compiled(X)], [model(X), model(X)])


def test_compiles_on_several_threads_take_turns():
    first = nn.Sequential(*[nn.Linear(3, 3) for _ in range(6)])
    models = [first, first, copy.deepcopy(first)]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda model: aten_aot.compile(model, (X,)), models))
    for compiled in results:
        torch.testing.assert_close(compiled(X), first(X))
