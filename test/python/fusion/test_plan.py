"""What happens around kernels: eager calls, hoisting, deduplication, the arena and host arithmetic."""

import torch
from torch import nn
from torch.export import Dim


class Weighted(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.weight = nn.Parameter(torch.randn(12, 20))
        self.register_buffer("steps", torch.zeros(20))

    def forward(self, x):
        return self.function(self, x)


def test_work_on_weights_runs_at_load(check):
    def run(model, x):
        ranked = model.weight.t().softmax(0).sort(1).values
        return x * ranked.t() + model.weight.var(0)

    check(Weighted(run), (torch.randn(12, 20),), kernels=1)


def test_work_on_written_buffers_runs_in_each_call(check):
    def run(model, x):
        before = model.steps.exp() * model.weight.sum(0)
        model.steps.add_(1)
        return x + before

    x = torch.randn(20)
    check(Weighted(run), (x,), more_args=[(x,), (x,)], normwise=True)


def test_constant_results_belong_to_the_caller(check):
    def run(model, x):
        doubled = model.weight * 2
        return (
            doubled,
            doubled + x,
            (model.weight + 1).t(),
            (model.weight - 1).unfold(1, 4, 4),
            model.weight.sort()[0],
        )

    model, x = Weighted(run), torch.randn(20)
    compiled = check(model, (x,), may_fall_back=True)
    for result in compiled(x):
        result.zero_()
    torch.testing.assert_close(compiled(x), model(x))


def test_eager_calls_split_kernels_only_where_they_must(check):
    def run(x):
        shifted = x.exp()
        return shifted * shifted.t()[1:].sort(0).values.sum(0)[:, None], x.cos()

    check(run, (torch.randn(9, 11),), may_fall_back=["sort"], max_kernels=3)


def test_kernels_that_differ_in_one_detail_stay_apart(check):
    def run(*xs):
        functions = [
            *(lambda x, factor=factor: x * factor for factor in (0.0, -0.0, 2, 2)),
            *(lambda x, start=start: x[start : start + 4].neg() for start in (1, 2)),
            lambda x: x - x.t(),
            lambda x: x.t().contiguous() - x,
            lambda x: x.to(torch.uint8).amax(1),
            lambda x: x.to(torch.int8).amax(1),
        ]
        return [function(x) for function, x in zip(functions, xs, strict=True)]

    check(run, tuple(torch.randint(-99, 99, (8, 8)).float() for _ in range(10)), exact=True)


def test_the_arena_keeps_what_is_still_needed(check):
    """Rows and columns alternate, so each step is a kernel, and the first steps' results are read last."""

    def run(x):
        kept = []
        for step in range(6):
            x = x.softmax(step % 2) * 9
            kept.append(x.double().softmax(1) if step % 3 else x)
        for earlier in reversed(kept):
            x = (x + earlier.flip(0)).softmax(0).float()
        return x

    shapes = [{0: Dim("rows")}]
    check(run, (torch.randn(13, 7),), normwise=True)
    check(
        run, (torch.randn(13, 7),), dynamic_shapes=shapes, more_args=[(torch.randn(n, 7),) for n in (1, 70)]
    )


def test_buffers_sized_by_data(check):
    def run(x):
        chosen = x[x.softmax(0).softmax(1)[:, 0] > 0.2]
        return chosen.softmax(0).softmax(1).flip(0) * 2

    check(run, (torch.randn(40, 5),), more_args=[(torch.randn(40, 5),)], may_fall_back=True)


def test_a_graph_larger_than_one_kernel(check):
    def run(x):
        for _ in range(45):
            x = x.sin() + x / 2
        for _ in range(140):
            x = x + 1
        return x

    check(run, (torch.randn(5, 19),), max_kernels=4)


def test_writes_wait_for_every_read(check):
    def run(x, y):
        total = x.sum(0)
        x.copy_(y.t() + x.flip(0))
        y.copy_(x.softmax(0) * total)
        return total * 2

    check(run, (torch.randn(17, 17), torch.randn(17, 17)))


def test_arithmetic_on_sizes_with_constants(check):
    def run(x):
        rows = x.shape[0]
        is_long = torch.sym_not((rows < 5) | (rows == 7))
        return x * (rows / 4 + 0.25), x * (rows * 1.5), x * torch.sym_ite(is_long, rows, 2 * rows), is_long

    more = [(torch.randn(rows),) for rows in (3, 7)]
    check(run, (torch.randn(9),), dynamic_shapes=[{0: Dim.DYNAMIC}], more_args=more)


def test_a_saved_activation_is_returned_without_a_copy(check):
    def function(x, w):
        y = torch.nn.functional.conv2d(x, w)
        first, second = (y.clone(memory_format=torch.channels_last) for _ in range(2))
        return first, second, y.var((0, 2, 3)), y.relu()

    check(function, (torch.randn(2, 16, 5, 6), torch.randn(32, 16, 1, 1)), normwise=True)


def test_a_map_of_an_input_precedes_the_write_to_it(check):
    def function(x, w, y):
        product, doubled = (y @ y) @ w, x * 2
        w.add_(1)
        x[0] = 5
        return product, doubled

    check(function, (torch.randn(40, 32), torch.randn(32, 48), torch.randn(32, 32)), normwise=True)
