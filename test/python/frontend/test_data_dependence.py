"""Sizes, numbers and assertions that depend on data."""

import operator

import pytest
import torch
import torch.nn.functional as F

from benchmarks.workloads import Function
from support import runnable
from support.round_trips import check_values, decomposed, reloaded


def selections(x):
    mask = x > 0
    chosen, rows = x[mask], x[mask[:, 0]]
    values, counts = x.round().unique(return_counts=True)
    y = x.clone()
    y[mask] = chosen * 2
    repeated = x.repeat_interleave((x[:, 0] * 2).relu().long(), 0)
    return (
        *(mask.nonzero() + 1, x.masked_select(mask) * 2, values * counts, y, repeated + 1),
        *(chosen.exp().sum(), chosen.softmax(0), torch.cat([chosen, chosen]), rows @ x.t(), rows.mean(0)),
        chosen.size(0),
    )


def numbers(x):
    count, peak, flags = (x > 0).sum().item(), x.max().item(), (x[0, :2] > 0).long().tolist()
    is_positive = (x[0, 0] > 0).item()
    results = (
        torch.arange(count) * peak,
        torch.zeros(sum(flags), 2) + 1,
        F.pad(x, (0, count)),
        x * is_positive,
    )
    return *results, count // 3, peak / 2, is_positive, flags, None


def some_all_and_none():
    return [(torch.randn(4, 6),), (torch.rand(4, 6) + 1,), (-torch.rand(4, 6),)]


@pytest.mark.parametrize("fn", [selections, numbers])
def test_matches_eager(check, fn):
    first, *more = some_all_and_none()
    check(fn, first, more_args=more, may_fall_back=True)


def test_decomposed_and_reloaded():
    check_values(selections, *some_all_and_none(), steps=[decomposed, reloaded])


def test_position_may_be_negative_or_past_the_end(check):
    def fn(x, cut, row):
        cut, row = cut.item(), row.item()
        x[:cut] += 1
        x[cut:, 1:] *= 2
        x[row] = 5
        return x[:cut] + 1, x[cut:].sum(0), x[cut:], x[row], x[:, cut:][row]

    positions = [(1, 2), (0, 0), (-1, -4), (9, 3), (-9, -1)]
    first, *more = [(torch.randn(4, 6), torch.tensor(cut), torch.tensor(row)) for cut, row in positions]
    compiled = check(fn, first, more_args=more, may_fall_back=True)
    with pytest.raises(RuntimeError, match="at most 3"):
        compiled(first[0], torch.tensor(1), torch.tensor(4))


def test_views_at_a_position_after_reloading():
    def fn(x, position):
        at = position.item()
        x[at:].unfold(1, 2, 2).add_(1)
        x.narrow(1, at, 1).mul_(2)
        rows = x[x[:, 0] > 0]
        rows.unbind(1)[3].zero_()
        return rows, x[at], x[:, at:][at], [piece.sum() for piece in x.tensor_split([at, 3])]

    check_values(fn, *[(torch.randn(4, 6), torch.tensor(at)) for at in (1, 0, 3, -2)], steps=[reloaded])


def test_asserted_size_of_a_slice_is_checked():
    def fn(x, end):
        head = x[: end.item()]
        torch._check(head.size(0) == 2)
        return head + x[2:]

    x = torch.randn(4, 6)
    compiled = check_values(fn, (x, torch.tensor(2)), (x, torch.tensor(-2)))
    with pytest.raises(RuntimeError, match="check failed"):
        compiled(x, torch.tensor(1))


@pytest.mark.parametrize("steps", [[], [decomposed]], ids=["exported", "decomposed"])
def test_model_is_usable_after_a_failed_assertion(target, steps):
    def fn(x, count):
        torch._assert_async((x >= 0).all(), "a negative element")
        count = count.item()
        torch._check(count >= 1)
        torch._check(count <= 4)
        return x[:count].sqrt()

    x, two = torch.rand(4), torch.tensor(2)
    program = torch.export.export(Function(fn), (x, two))
    compiled = runnable(steps[0](program) if steps else program, target=target)
    with pytest.raises(RuntimeError, match="a negative element"):
        compiled(-x, two)
    for count, message in [(0, "at least 1"), (5, "at most 4")]:
        with pytest.raises(RuntimeError, match=message):
            compiled(x, torch.tensor(count))
    torch.testing.assert_close(compiled(x, two), fn(x, two))


def test_unique_slices_have_eagers_shape_and_layout(check):
    def slices(x):
        found = [f(x, dim=dim) for f in (torch.unique, torch.unique_consecutive) for dim in (0, 1, -1)]
        counts = torch.unique_consecutive(x, return_counts=True, dim=-1)[1]
        return found, [each * 2 for each in (*found, counts)]

    check(slices, (torch.randint(2, (2, 2, 9)).float(),), may_fall_back=True)


def test_index_of_a_returned_view_is_checked():
    x, row = torch.randn(3, 4), torch.tensor(1)
    compiled = check_values(lambda x, i, j: x[i.item()][j.item()], (x, row, row), (x, row * -3, row * -4))
    for i, j in [(3, 0), (-4, 0), (0, 4), (1, -5)]:
        with pytest.raises(RuntimeError, match="index out of range"):
            compiled(x, torch.tensor(i), torch.tensor(j))


@pytest.mark.parametrize("divide", [operator.floordiv, operator.mod, operator.truediv])
def test_division_of_a_number_by_zero(divide):
    x, two = torch.randn(4), torch.tensor(2)
    compiled = check_values(lambda x, n: x * divide(7, n.item()), (x, two), (x, -two))
    with pytest.raises(RuntimeError, match="division by zero"):
        compiled(x, two * 0)


def test_split_at_positions_in_a_tensor(check):
    def pieces(x, positions):
        found = x.tensor_split(positions, 1)
        return found, [piece * 2 for piece in found]

    x = torch.randn(2, 7)
    others = [(x, torch.tensor(positions)) for positions in ([-3, 9], [4, 1], [0, 0])]
    check(pieces, (x, torch.tensor([2, 5])), more_args=others, may_fall_back=True)
