"""On CUDA, a scatter of many indices sorts them, and still gives eager's bits."""

from functools import partial

import pytest
import torch
from torch import nn
from torch.export import Dim

import support
from benchmarks.counters import count_call
from benchmarks.workloads import Function

GPU = "cuda:sm_90"

check = partial(support.check, target=GPU, exact=True)


def moved(compiled, *args):
    """The results, and all bytes that the kernels' threads ask for."""
    results, counts = count_call(compiled, *args)
    operands = [operand for launch in counts["launches"] for operand in launch["operands"]]
    return results, sum(each["reads"]["bytes"] + each["writes"]["bytes"] for each in operands)


def steps(compiled):
    return compiled.report().entry_points["main"].steps


def skewed(places, *shape):
    """Some indices are frequent, and some places get none."""
    return (torch.rand(shape) ** 3 * places).long()


def embedding_gradient(places, padding=-1, scales=False):
    return lambda g, ids: torch.ops.aten.embedding_dense_backward(g, ids, places, padding, scales)


@pytest.mark.parametrize("columns", [3, 40])
def test_rows_are_updated_in_eagers_order(columns):
    def run(x, ids, rows):
        return (
            x.index_add(0, ids, rows),
            (x * 2).index_put((ids - 50,), rows, accumulate=True),
            x.index_copy(0, ids, rows),
            x.t().index_add(1, ids, rows.t(), alpha=2),
            x.bfloat16().index_add(0, ids, rows.bfloat16()),
            x.to(torch.uint8).index_put((ids,), rows.abs().to(torch.uint8), accumulate=True),
        )

    check(run, (torch.rand(50, columns), skewed(50, 700), torch.randn(700, columns)))


def test_elements_are_updated_in_eagers_order():
    def run(x, index, source):
        return (
            x.scatter(1, index, source),
            x.scatter_add(1, index, source),
            x.scatter_reduce(1, index, source, "amax", include_self=False),
            x.scatter_reduce(1, index, source.round(), "mean", include_self=False),
            (x > 0).index_put((index[0] % 3, index[1]), source[2] > 0),
        )

    check(run, (torch.randn(3, 90), skewed(90, 3, 500), torch.randn(3, 501)[:, 1:]))


def test_dynamic_sizes():
    def run(x, ids, rows):
        return x.index_add(0, ids, rows), torch.zeros_like(x).index_add(0, ids, rows)

    def inputs(places, count, columns):
        return torch.randn(places, columns), skewed(places, count), torch.randn(count, columns)

    count, columns = Dim("count"), Dim("columns")
    shapes = {0: Dim("places"), 1: columns}, {0: count}, {0: count, 1: columns}
    more = [inputs(*sizes) for sizes in [(7, 2500, 4), (1, 1, 1), (3000, 33, 5), (5, 0, 8), (5, 9, 0)]]
    compiled = check(run, inputs(20, 400, 36), dynamic_shapes=shapes, more_args=more)
    args = more[0]
    assert moved(compiled, *args)[1] < 2500 * 8 * 1000


def test_the_gradient_of_an_embedding_with_its_options():
    def run(g, ids):
        return embedding_gradient(300, padding=0)(g, ids), embedding_gradient(300, scales=True)(g, ids)

    check(run, (torch.randn(4, 150, 32), skewed(300, 4, 150)), exact=False, normwise=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_gradient_of_an_embedding_moves_little(dtype):
    """A sixteenth of GPT-2's table, and of 8,192 tokens."""
    function = embedding_gradient(3141)
    args = torch.randint(-3, 4, (2, 256, 768)).to(dtype), skewed(3141, 2, 256)
    compiled = support.runnable(Function(function), args, target=GPU, libraries="none")
    result, count = moved(compiled, *args)
    support.assert_matches(result, function(*args), exact=True)
    assert {step.kind for step in steps(compiled)} == {"kernel"}
    assert count <= 4 * sum(tensor.nbytes for tensor in (*args, result))


@pytest.mark.parametrize(("libraries", "calls"), [("auto", 1), ("none", 0)])
def test_the_library_sorts_a_great_many(libraries, calls):
    args = torch.randn(1000), skewed(1000, 17000), torch.randn(17000)
    compiled = check(lambda x, i, s: x.scatter_add(0, i, s), args, libraries=libraries)
    assert sum(step.kind == "library" for step in steps(compiled)) == calls
    assert compiled.report().fallbacks == []
    declined = compiled.report().entry_points["main"].declined
    assert sum("more than 16,384 indices" in each.reason for each in declined) == calls


def test_the_gradients_of_gathers_and_of_max_pooling():
    aten = torch.ops.aten

    def run(g, x, index, image, pooled, places):
        return (
            aten.gather_backward(g, x, 1, index, False),
            aten.index_select_backward(g, x.shape, 1, index[0]),
            aten.max_pool2d_with_indices_backward(pooled, image, [3], [2], [1], [1], False, places),
        )

    image = torch.randn(1, 2, 40, 40)
    args = torch.randn(2, 400), torch.randn(2, 30), skewed(30, 2, 400), image
    args += torch.nn.functional.max_pool2d(image, 3, 2, 1, return_indices=True)
    merges = [step for step in steps(check(run, args)) if "reduction" in step.schedule]
    assert len(merges) == 3 * 2, "each of the three sorts has two passes"


class Graph(nn.Module):
    def __init__(self):
        super().__init__()
        self.targets = nn.Buffer(skewed(40, 600))

    def forward(self, messages):
        return messages.new_zeros(40, 32).index_add(0, self.targets, messages).relu()


def test_constant_indices_are_sorted_at_load():
    check(Graph(), (torch.randn(600, 32),), kernels=1)


class Tables(nn.Module):
    def __init__(self):
        super().__init__()
        self.tables = nn.Buffer(torch.zeros(2, 100_000, 4))

    def forward(self, ids, rows):
        self.tables[1].index_add_(0, ids, rows)
        return self.tables[:, :50].clone()


def test_state_is_updated_in_place_and_not_after_a_bad_index():
    model, ids, rows = Tables(), skewed(50, 400), torch.randn(400, 4)
    compiled = support.runnable(Tables(), (ids, rows), target=GPU)
    result, count = moved(compiled, ids, rows)
    support.assert_matches(result, model(ids, rows), exact=True)
    assert count < model.tables.nbytes / 2

    for bad in (-1, 100_000, 2**32):
        with pytest.raises(IndexError, match="out of range"):
            compiled(ids.index_fill(0, torch.tensor(399), bad), rows)
    support.assert_matches(compiled(ids, rows), model(ids, rows), exact=True)


def test_a_check_inside_an_update_fails_the_call():
    def run(x, ids, table, picks):
        return x.index_add(0, ids, table[picks])

    args = torch.randn(9, 4), skewed(9, 300), torch.randn(5, 4), skewed(5, 300)
    compiled = check(run, args)
    with pytest.raises(IndexError, match="out of range"):
        compiled(*args[:3], args[3] + 1)
