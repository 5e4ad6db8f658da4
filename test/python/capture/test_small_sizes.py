"""Export takes each dynamic size for at least 2. Calls with 0 and 1 must give eager's answer all the same."""

import math

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

import aten_aot
from benchmarks.workloads import Function
from support import runnable
from support.compare import sharing
from support.round_trips import reloaded

ROWS = (({0: Dim("n")},),)


def assert_agrees(compiled, model, *calls):
    for args in calls:
        ours, theirs = ([a.clone() if torch.is_tensor(a) else a for a in args] for _ in range(2))
        got, want = compiled(*ours), model(*theirs)
        torch.testing.assert_close((got, ours), (want, theirs), equal_nan=True)
        assert sharing([*ours, got]) == sharing([*theirs, want])


def variant_count(tmp_path, model, args, **options):
    aten_aot.export(model, args, path=tmp_path / "model.mlir", **options)
    return (tmp_path / "model.mlir").read_text().count("aten.variant_of")


def attend(x):
    x = x[None, None]
    return F.scaled_dot_product_attention(
        x, x.repeat(1, 1, 2, 1), x.repeat(1, 1, 2, 1), is_causal=bool(x.size(2) > 1)
    )


BRANCHES = {
    "centre": lambda x: x - x.mean(0) if x.shape[0] > 1 else x,
    "empty": lambda x: x.amax(0) if x.numel() else x.new_zeros(3),
    "shape": lambda x: x * 2 if x.shape == (1, 3) else x * 3,
    "floor": lambda x: x.sum() / max(x.size(0), 1),
    "float": lambda x: x + 1 if x.size(0) * 0.5 < 0.75 else x - 1,
    "derived": lambda x: x.sum(0) if x[:2].size(0) < 2 else x.prod(0),
    "shortened": lambda x: x.sum() + x[-2:].size(0),
    "literal": lambda x: x * torch.tensor(2.0 if x.size(0) != 1 else 5.0),
    "causal": attend,
    "contiguity": lambda x: x + 1 if x.t().is_contiguous() else x + 2,
}


@pytest.mark.parametrize("name", BRANCHES)
def test_branch_on_a_size(name):
    model = Function(BRANCHES[name])
    compiled = aten_aot.compile(model, (torch.randn(4, 3),), dynamic_shapes=(({0: Dim.AUTO},),))
    assert_agrees(compiled, model, *[(torch.randn(n, 3),) for n in (0, 1, 2, 5)])


def test_branch_in_a_strict_export(target):
    model = Function(lambda x: x - x.mean(0) if len(x) > 1 else x + 1)
    compiled = runnable(model, (torch.randn(4, 3),), dynamic_shapes=ROWS, strict=True, target=target)
    assert_agrees(compiled, model, *[(torch.randn(n, 3),) for n in (0, 1, 3)])


def test_branch_in_a_body():
    model = Function(
        lambda x: torch.cond(x.sum() > -99, lambda x: x + (1 if len(x) > 1 else 2), torch.cos, (x,))
    )
    for _ in range(2):  # Dynamo traces bodies, and has a cache
        compiled = aten_aot.compile(model, (torch.randn(4, 3),), dynamic_shapes=ROWS)
        assert [compiled(torch.zeros(n, 3))[0, 0] for n in (1, 2)] == [2, 1]


def test_branch_in_a_body_on_a_larger_size():
    model = Function(
        lambda x: torch.cond(x.sum() > -99, lambda x: x + (2 if len(x) % 2 else 1), torch.cos, (x,))
    )
    compiled = aten_aot.compile(model, (torch.randn(4, 3),), dynamic_shapes=(({0: Dim.AUTO},),))
    assert compiled(torch.zeros(6, 3))[0, 0] == 1
    with pytest.raises(ValueError, match="the inputs fail the check"):
        compiled(torch.zeros(5, 3))


def test_answers_that_only_matter_together():
    def fn(x):
        one_row, one_column = x.size(0) == 1, x.size(1) == 1
        return x + 1 if one_row and one_column else x * 2

    model, sizes = Function(fn), (({0: Dim("m", min=1), 1: Dim("n", min=1)},),)
    compiled = aten_aot.compile(model, (torch.randn(4, 3),), dynamic_shapes=sizes)
    assert_agrees(compiled, model, *[(torch.randn(m, n),) for m in (0, 1, 2) for n in (0, 1, 2)])


def test_branch_on_an_integer_input():
    model = Function(lambda x, k: x * k if k > 0 else x)
    compiled = aten_aot.compile(model, (torch.ones(2), 3), dynamic_shapes=((None, Dim.DYNAMIC),))
    assert_agrees(compiled, model, *[(torch.ones(2), k) for k in (0, 1, 4)])


def test_question_that_changes_nothing_costs_no_variant(tmp_path):
    is_decoder = False
    model = Function(lambda x: x.tril() if x.size(0) > 1 and is_decoder else x.sin())
    assert variant_count(tmp_path, model, (torch.randn(4, 3),), dynamic_shapes=ROWS) == 0
    compiled = aten_aot.compile(model, (torch.randn(4, 3),), dynamic_shapes=ROWS)
    assert_agrees(compiled, model, *[(torch.randn(n, 3),) for n in (0, 1)])
    is_decoder = True
    assert variant_count(tmp_path, model, (torch.randn(4, 3),), dynamic_shapes=ROWS) == 2


def test_size_that_the_model_refuses_names_its_line():
    def spread(x):
        assert x.size(0) > 1
        return x.std(0)

    compiled = aten_aot.compile(Function(spread), (torch.randn(4, 3),), dynamic_shapes=ROWS)
    with pytest.raises(ValueError, match=f"test_small_sizes.py:{spread.__code__.co_firstlineno + 1} "):
        compiled(torch.randn(1, 3))


def test_batch_norm_refuses_to_train_on_one_value():
    compiled = aten_aot.compile(nn.BatchNorm1d(3), (torch.randn(4, 3),), dynamic_shapes=ROWS[0])
    with pytest.raises(
        ValueError, match=r"these sizes.* input.size\(0\) == 1 failed with ValueError: Expected more"
    ):
        compiled(torch.randn(1, 3))


def test_failure_of_a_variant_is_named_without_folders():
    def fail(x):
        if x.size(0) == 1:
            raise KeyError(f"{object()} is not in {__file__}")
        return x + 1

    compiled = aten_aot.compile(Function(fail), (torch.randn(4, 3),), dynamic_shapes=ROWS)
    with pytest.raises(ValueError, match=r"KeyError: .<object object> is not in test_small_sizes.py"):
        compiled(torch.randn(1, 3))


@pytest.mark.parametrize("is_same_size", [torch.is_same_size, torch.Tensor.is_same_size])
def test_sizes_that_an_operator_compares(is_same_size):
    model = Function(lambda x: x * 2 if is_same_size(x, x.sum(0, keepdim=True)) else x + 5)
    compiled = aten_aot.compile(model, (torch.randn(4, 3),), dynamic_shapes=ROWS)
    assert_agrees(compiled, model, *[(torch.randn(n, 3),) for n in (1, 3)])


def test_identity_that_depends_on_a_size():
    def step(x):
        turned = x.t()
        return x * 2 if turned.contiguous() is turned else x + 5

    compiled = aten_aot.compile(Function(step), (torch.randn(4, 3),), dynamic_shapes=ROWS)
    assert_agrees(compiled, step, *[(torch.randn(n, 3),) for n in (1, 3)])


def test_results_of_another_structure_are_refused():
    model = Function(lambda x: x + 1 if x.size(0) != 1 else (x, x))
    compiled = aten_aot.compile(model, (torch.randn(4, 3),), dynamic_shapes=ROWS)
    with pytest.raises(ValueError, match=r"these sizes.* results of another structure"):
        compiled(torch.randn(1, 3))


OPERATORS = {
    "squeeze": lambda x: x.squeeze().softmax(0),
    "squeeze_": lambda x: (x + 1).squeeze_(0).sum(0),
    "slice": lambda x: x[:2] * 2,
    "contiguous": lambda x: x.t().contiguous().add_(1) * 1,
    "reshape": lambda x: x.t().reshape(-1),
}


@pytest.mark.parametrize("name", OPERATORS)
def test_operator_that_acts_otherwise(name):
    model = Function(OPERATORS[name])
    program = reloaded(torch.export.export(model, (torch.randn(4, 3),), dynamic_shapes=ROWS))
    sizes = (1, 2, 5) if name == "reshape" else (0, 1, 2, 5)
    assert_agrees(aten_aot.compile(program), model, *[(torch.randn(n, 3),) for n in sizes])


def test_squeeze_of_a_size_from_data():
    model = Function(lambda x: x.nonzero().squeeze().unsqueeze(0))
    compiled = aten_aot.compile(model, (torch.ones(4),))
    assert_agrees(compiled, model, (torch.tensor([1.0, 0, 1, 0]),), (torch.zeros(4),))
    with pytest.raises(RuntimeError, match=r"squeeze.* acts otherwise"):
        compiled(torch.tensor([1.0, 0, 0, 0]))


class Cache(nn.Module):
    def __init__(self):
        super().__init__()
        self.total = nn.Buffer(torch.zeros(3), persistent=False)

    def forward(self, x):
        return self.total.add_(x.squeeze(0).sum(0)) * 1


@pytest.mark.parametrize("as_program", [False, True])
def test_variants_share_the_state_and_do_not_save_it(tmp_path, as_program):
    model, x, sizes = Cache(), torch.randn(4, 3), ROWS[0]
    if as_program:
        compiled = aten_aot.compile(torch.export.export(model, (x,), dynamic_shapes=sizes))
    else:
        compiled = aten_aot.compile(model, (x,), dynamic_shapes=sizes)
    assert_agrees(compiled, model, *[(torch.randn(n, 3),) for n in (3, 1, 2, 1)])
    compiled.save(tmp_path / "model.aot")
    torch.testing.assert_close(aten_aot.load(tmp_path / "model.aot").state(), {"total": torch.zeros(3)})


def test_training_step_on_one_sample():
    def loss_fn(model, x):
        y = model(x)
        return (y - y.mean(0) if x.size(0) > 1 else y).square().sum()

    model, one = nn.Linear(3, 2), torch.randn(1, 3)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    programs = aten_aot.export_training(
        model, optimizer, (torch.randn(4, 3),), loss_fn=loss_fn, dynamic_shapes=ROWS[0]
    )
    trainer = aten_aot.compile(programs)
    trainer(one)
    loss_fn(model, one).backward()
    optimizer.step()
    torch.testing.assert_close(trainer.state()["weight"], model.weight.detach())


def test_floats_are_computed_in_the_model_s_order():
    model = Function(lambda x: (x[: math.ceil(x.size(0) * 0.1 * 3)] + 1).sum() + (x.size(0) * 0.1 * 3 > 3))
    compiled = aten_aot.compile(model, (torch.randn(24, 2),), dynamic_shapes=(({0: Dim.AUTO},),))
    assert_agrees(compiled, model, *[(torch.randn(n, 2),) for n in (10, 20, 30, 31, 70)])


@pytest.mark.parametrize("strict", [False, True])
def test_floats_that_are_equal_only_on_paper(strict):
    def step(x):
        n = x.size(0)
        numbers = n * 0.1 * 3, n * (0.1 * 3), n / 3 + 1e9 - 1e9, n * 0.1 + n * 0.2, n - n * 0.7
        return [x * number for number in numbers], x.new_ones(math.ceil(numbers[0]) + math.ceil(numbers[1]))

    ones = [torch.ones(n, dtype=torch.float64) for n in (24, 7, 10, 30)]
    compiled = aten_aot.compile(Function(step), (ones[0],), dynamic_shapes=(({0: Dim.AUTO},),), strict=strict)
    torch.testing.assert_close([*map(compiled, ones)], [*map(step, ones)], rtol=0, atol=0)


def test_branch_on_a_float_is_checked_in_the_model_s_order():
    model = Function(lambda x: x * 2 if x.size(0) * 0.1 * 3 > 3 else x)
    compiled = aten_aot.compile(model, (torch.randn(24),), dynamic_shapes=(({0: Dim.AUTO},),))
    assert_agrees(compiled, model, (torch.randn(11),))
    with pytest.raises(ValueError, match="the inputs fail the check"):
        compiled(torch.randn(10))


def test_max_of_a_size_in_a_body():
    model = Function(lambda x: torch.cond(x.sum() > -99, lambda x: x / max(x.size(0), 1), torch.neg, (x,)))
    compiled = aten_aot.compile(model, (torch.randn(4, 3),), dynamic_shapes=ROWS)
    assert compiled(torch.ones(8, 3))[0, 0] == 0.125
