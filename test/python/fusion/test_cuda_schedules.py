"""Each CUDA schedule, and each version that a kernel picks at run time, in the simulator."""

import pytest
import torch
import torch.nn.functional as F
from torch.export import Dim

import aten_aot
from benchmarks.counters import count_call
from benchmarks.workloads import Function

ANY = {0: Dim.AUTO, 1: Dim.AUTO}


@pytest.fixture
def target():
    return "cuda:sm_90"


def whole(*shape, dtype=torch.float32):
    """Small integers, whose sums are exact in any order."""
    return torch.randint(-3, 4, shape).to(dtype)


def launches(compiled, *args):
    return count_call(compiled, *args)[1]["launches"]


def schedules(compiled, *args):
    return {launch["schedule"] for launch in launches(compiled, *args)}


def reads(launch, tensor):
    """The counters of the operand that has the tensor's size."""
    (found,) = (o["reads"] for o in launch["operands"] if o["size"] == tensor.nbytes and o["reads"]["bytes"])
    return found


def wide_share(traffic):
    return 16 * traffic["accesses_by_width"][16] / traffic["bytes"]


def test_loops_of_odd_sizes(check):
    def run(x, scale, half, flags, long):
        return x * scale, half + 1, ~flags, long[1:] - long[:-1], F.pad(x, (2, 1))

    args = whole(1001, 5), whole(1001, 1), whole(3, 343).bfloat16(), whole(2063) > 0, whole(771).long()
    assert schedules(check(run, args, exact=True), *args) == {"loop"}


def test_loops_of_dynamic_sizes(check):
    def inputs(rows, columns):
        return whole(rows, columns), whole(rows, 1), whole(columns)

    more = [inputs(*shape) for shape in [(7, 64), (33, 130), (1, 1), (1, 3), (0, 8), (5, 0)]]
    shapes = [ANY, {0: Dim.AUTO}, {0: Dim.AUTO}]
    check(lambda x, s, b: x * s + b, inputs(9, 31), dynamic_shapes=shapes, more_args=more, exact=True)


def test_a_thread_does_the_work_of_its_row_once(check):
    def inputs(rows):
        return whole(rows, 500), whole(rows, 1)

    args = inputs(24)
    shapes = [{0: Dim.AUTO}] * 2
    compiled = check(torch.mul, args, dynamic_shapes=shapes, more_args=[inputs(1), inputs(0)], exact=True)
    (launch,) = launches(compiled, *args)
    assert reads(launch, args[1])["accesses_by_width"][4] == 24 * 32


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_swapped_halves_are_read_once(check, dtype):
    x = whole(37, 64, dtype=dtype)
    (launch,) = launches(check(lambda x: x + torch.cat((-x[:, 32:], x[:, :32]), 1), (x,), exact=True), x)
    assert reads(launch, x)["bytes"] == x.nbytes


def test_unaligned_inputs(check):
    def inputs(offset):
        return (whole(40 * 256 + offset)[offset:].view(40, 256),)

    more = [inputs(1), inputs(2)]
    check(lambda x: (x + 1, x.sum(0), x.sum(1), x.t().contiguous()), inputs(0), more_args=more, exact=True)


def test_transposes(check):
    def run(*xs):
        return [(x.t().contiguous(), y + x.t()) for x, y in zip(xs[::2], xs[1::2], strict=True)]

    cases = {torch.float32: (33, 70), torch.bfloat16: (40, 72), torch.int64: (9, 34), torch.int8: (64, 48)}
    args = tuple(whole(*s, dtype=dtype) for dtype, shape in cases.items() for s in (shape, shape[::-1]))
    for launch in launches(check(run, args, exact=True), *args):
        assert (launch["schedule"], launch["bank_conflicts"]) == ("transpose", 0)


def test_transposes_of_dynamic_sizes(check):
    more = [(whole(*shape),) for shape in [(36, 68), (64, 33), (2, 3), (0, 5)]]
    check(lambda x: x.t().contiguous(), (whole(35, 41),), dynamic_shapes=[ANY], more_args=more, exact=True)


def test_rows_of_every_alignment(check):
    def run(*xs):
        return [x - x.amax(1, keepdim=True) + x.sum(1, keepdim=True, dtype=x.dtype) for x in xs]

    args = (
        whole(19, 13),
        whole(9, 131),
        whole(5, 1030),
        whole(17, 523).to(torch.int8),
        whole(3, 67).double(),
    )
    compiled = check(run, args, exact=True)
    assert schedules(compiled, *args) == {"row reduction"}


def test_odd_rows_are_read_once_in_vectors(check):
    x, weight = torch.randn(11, 1031).bfloat16(), torch.randn(1031).bfloat16()
    compiled = check(lambda x, w: F.layer_norm(x, (1031,), w), (x, weight), or_f64=True, normwise=True)
    (launch,) = launches(compiled, x, weight)
    assert reads(launch, x)["bytes"] == x.nbytes
    assert wide_share(reads(launch, x)) > 0.98


def test_rows_of_dynamic_length(check):
    def run(x):
        return x.sum(1), x - x.sum(1, keepdim=True)

    lengths = [0, 1, 2, 3, 5, 64, 1023, 1024, 1025, 1028, 8192, 8196, 8197]
    more = [(whole(9, length),) for length in lengths] + [(whole(0, 8),), (whole(1, 7),)]
    check(run, (whole(9, 31),), dynamic_shapes=[ANY], more_args=more, exact=True)


def hard_rows(length):
    """Rows on which a running maximum can go wrong."""
    x = torch.randn(8, length) * 5
    x[0] = torch.linspace(-80, 80, length)
    x[1, :-1] = -torch.inf
    x[2] = -torch.inf
    x[3, length // 2] = torch.inf
    x[4, length // 3] = torch.nan
    x[5] -= 1e4
    x[6, 0] = 300
    return x


def test_long_softmax_reads_its_rows_twice(check):
    def run(x):
        return x.softmax(1)

    more = [(hard_rows(length),) for length in (2, 1024, 4096, 9000, 9001)]
    more.append((hard_rows(270_001)[:2],))  # beyond one block of the sum
    compiled = check(run, (hard_rows(31),), dynamic_shapes=[ANY], more_args=more, or_f64=True)
    for length, passes in {1024: 1, 4096: 1, 9000: 2, 9001: 2}.items():
        x = hard_rows(length)
        (launch,) = launches(compiled, x)
        assert reads(launch, x)["bytes"] == passes * x.nbytes


def test_only_a_softmax_is_summed_online(check):
    def run(x, y):
        return x.log_softmax(0), (y - (y * 2).amax(1, keepdim=True)).exp().sum(1)

    def inputs(length):
        return hard_rows(length).t().contiguous(), torch.rand(3, length)

    shapes = [{0: Dim.AUTO}, {1: Dim.AUTO}]
    check(run, inputs(31), dynamic_shapes=shapes, more_args=[inputs(9000)], or_f64=True)


def test_columns_and_windows(check):
    def run(x, image):
        return x.sum(0), x.argmax(0), F.max_pool2d(image, 7, 2, 3), image.amax(0)

    def inputs(rows, columns):
        return whole(rows, columns), whole(3, rows + 6, columns)

    args = inputs(45, 19)
    more = [inputs(*shape) for shape in [(130, 32), (2, 133), (2, 3)]]
    shapes = [ANY, {1: Dim.AUTO, 2: Dim.AUTO}]
    compiled = check(run, args, dynamic_shapes=shapes, more_args=more, exact=True)
    assert schedules(compiled, *args) >= {"column reduction", "window reduction"}


@pytest.mark.parametrize("combine", [lambda rows: rows, lambda rows: rows.sum(1)], ids=["alone", "summed"])
def test_gathered_rows_move_in_vectors(check, combine):
    ids, table = torch.randint(50, (40, 33)), whole(50, 32)
    compiled = check(lambda ids, table: combine(F.embedding(ids, table)), (ids, table), exact=True)
    traffic = reads(launches(compiled, ids, table)[0], table)
    assert wide_share(traffic) == 1
    assert traffic["sector_bytes_used"] >= 0.9 * 32 * traffic["sectors"]


def test_scatters_of_dynamic_sizes(check):
    def inputs(count, columns):
        return whole(11, columns), torch.randint(11, (count,)), whole(count, columns)

    def run(x, rows, updates):
        return x.index_put((rows,), updates, accumulate=True)

    more = [inputs(*sizes) for sizes in [(70, 8), (300, 3), (1, 1), (0, 4), (5, 0)]]
    check(run, inputs(9, 31), dynamic_shapes=[{1: Dim.AUTO}, {0: Dim.AUTO}, ANY], more_args=more, exact=True)


def test_an_index_that_would_wrap_into_range_fails(check):
    ids, table = torch.tensor([1, 2]), whole(50, 32)
    compiled = check(F.embedding, (ids, table), exact=True)
    with pytest.raises((IndexError, RuntimeError), match="out of range"):
        compiled(ids + 2**32, table)


def test_offsets_beyond_32_bits(target, tmp_path):
    """Only the pages that are touched take memory."""

    def run(x):
        return x[:, :40] + 1, x[:, :40].sum(1), x[:, :40].amax(0)

    model = Function(run)
    shapes = (({1: Dim("columns", min=64)},),)
    example = torch.zeros(5, 100, dtype=torch.int8)
    aten_aot.compile(model, (example,), dynamic_shapes=shapes, target=target).save(tmp_path / "model.aot")
    compiled = aten_aot.load(tmp_path / "model.aot", simulate=True)
    for columns in (64, 420_000_001, 600_000_000):
        x = torch.empty(5, columns, dtype=torch.int8)
        x[:, :40] = whole(5, 40)
        torch.testing.assert_close(compiled(x), run(x), rtol=0, atol=0)
