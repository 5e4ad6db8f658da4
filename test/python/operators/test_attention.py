"""Attention by key blocks, at lengths where blocks are skipped and keys are split."""

import random
import threading
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

import aten_aot
import support
from aten_aot import _native

from .contractions import AMX, LEVELS
from .test_random_schedules import Scheduled, attribute

aten = torch.ops.aten
attend = partial(F.scaled_dot_product_attention, enable_gqa=True)
BF16, F16, F32, F64 = torch.bfloat16, torch.float16, torch.float32, torch.float64
GPU = "cuda:sm_90"
TYPES = [
    *(("cpu", dtype) for dtype in (F32, F16, F64)),
    (LEVELS[1], F32),
    (LEVELS[2], BF16),
    (LEVELS[3], F32),
    (AMX, BF16),
    *((GPU, dtype) for dtype in (F32, F16, BF16, F64)),
    ("cuda:sm_75", F16),
]


@pytest.fixture
def check(target):
    return partial(support.check, target=target, libraries="none", normwise=True)


def operands(queries, keys, dtype=F32, width=16, value_width=None, heads=4, key_heads=2):
    sizes = (heads, queries, width), (key_heads, keys, width), (key_heads, keys, value_width or width)
    return tuple(torch.randn(1, *each, dtype=dtype) for each in sizes)


def written_out(query, key, value, adjust):
    key, value = (each.repeat_interleave(query.shape[1] // key.shape[1], 1) for each in (key, value))
    return adjust(query @ key.mT / 4).softmax(-1) @ value


def window(queries, keys, size):
    distance = torch.arange(keys - queries, keys)[:, None] - torch.arange(keys)
    return (distance >= 0) & (distance < size)


def schedules(compiled):
    return [step.schedule for step in compiled.report().entry_points["main"].steps]


def gradients(query, key, value, gradient, mask=None, is_causal=False):
    flash = aten._scaled_dot_product_flash_attention_for_cpu
    output, logsumexp = flash(query, key, value, 0.0, is_causal, attn_mask=mask)
    saved = gradient, query, key, value, output, logsumexp, 0.0, is_causal
    return logsumexp, *aten._scaled_dot_product_flash_attention_for_cpu_backward(*saved, attn_mask=mask)


@pytest.mark.parametrize(("level", "dtype"), TYPES)
def test_every_instruction_forward(level, dtype):
    def run(query, key, value, mask):
        columns = key.mT.contiguous().mT
        return (
            attend(query, key, value, is_causal=True),
            attend(query, columns.cos(), value, mask),
            attend(query[:, :, -1:], key, value, mask[-1:]),
        )

    args = *operands(101, 263, dtype, width=40, value_width=22), window(101, 263, 70)
    compiled = support.check(run, args, target=level, libraries="none", normwise=True)
    assert schedules(compiled).count("attention") == 3


@pytest.mark.parametrize(("level", "dtype"), TYPES)
def test_every_instruction_backward(level, dtype):
    query, key, value = operands(101, 197, dtype, width=24)
    args = query, key, value, torch.randn_like(query)
    run = partial(gradients, is_causal=True)
    compiled = support.check(run, args, target=level, normwise=True, or_f64=True)
    assert schedules(compiled).count("attention") == 2


def test_operands_whose_positions_are_adjacent(check):
    query, key, value = (each.mT.contiguous().mT for each in operands(37, 150))
    check(lambda *args: written_out(*args, adjust=torch.tanh), (query, key, value))


def test_dynamic_sizes_forward_and_backward(check):
    def run(query, key, value, gradient, mask):
        return attend(query, key, value, mask), *gradients(query, key, value, gradient, mask)

    def inputs(queries, keys):
        query, key, value = operands(queries, keys)
        mask = torch.randn(queries, keys).masked_fill(~window(queries, keys, 90), -torch.inf)
        return query, key, value, torch.randn_like(query), mask

    queries, keys = Dim("queries"), Dim("keys")
    shapes = {2: queries}, {2: keys}, {2: keys}, {2: queries}, {0: queries, 1: keys}
    check(
        run, inputs(20, 40), dynamic_shapes=shapes, more_args=[inputs(1, 2), inputs(130, 300), inputs(70, 3)]
    )


def test_widths_that_blocks_cannot_take_are_written_out(check):
    query, key, value = operands(5, 7, width=4100, heads=2, key_heads=1)
    compiled = check(gradients, (query, key, value, torch.randn_like(query)))
    assert "attention" not in schedules(compiled)
    assert "too wide" in compiled.report().render()


@pytest.mark.parametrize("queries", [1, 40])
def test_rows_that_a_mask_hides_whole(check, queries):
    """They give zeros, NaN, or the mean of all values, by how the mask is written."""

    def run(query, key, value, mask):
        lowest = torch.finfo(F32).min
        return (
            attend(query, key, value, mask),
            written_out(query, key, value, lambda scores: scores.masked_fill(~mask, -torch.inf)),
            written_out(query, key, value, lambda scores: scores.masked_fill(~mask, lowest)),
            attend(query, key, value, ~mask * lowest),
        )

    hidden = window(queries, 300, 20)
    hidden[:17] = False
    args = operands(queries, 300)
    check(run, (*args, hidden), more_args=[(*args, window(queries, 300, 20))])


def test_masks_that_hide_a_row_between_them(check):
    """The first rows see only padding, whose keys then count alike."""

    def run(query, key, value, padding, temperature):
        def hide_future(scores):
            return scores.masked_fill(~window(200, 200, 200), -torch.inf)

        huge = padding * torch.finfo(F32).max
        adjustments = (
            lambda scores: hide_future(scores) - huge,
            lambda scores: hide_future(scores) * temperature - huge,
            lambda scores: hide_future(scores).masked_fill(padding > 0, -1e29) * 100,
        )
        return [written_out(query, key, value, adjust) for adjust in adjustments]

    check(run, (*operands(200, 200), (torch.arange(200) < 128).float(), torch.tensor(0.25)))


def test_wide_values_fit_a_small_stack():
    left, right = torch.randn(8, 16), torch.randn(16, 4000)
    x = torch.randn(800, 8)
    compiled, results = aten_aot.compile(support.Function(lambda x: (x @ left).softmax(-1) @ right), (x,)), []
    before = threading.stack_size(2 << 20)
    thread = threading.Thread(target=lambda: results.append(compiled(x)))
    thread.start()
    threading.stack_size(before)
    thread.join()
    support.assert_matches(results[0], (x @ left).softmax(-1) @ right, normwise=True)


@pytest.mark.parametrize("queries", [8, 40])
def test_nan_reaches_what_it_does_in_eager(check, queries):
    def spoiled(operand, position, number):
        args = operands(queries, 300)
        args[operand][0, 0, position, 3] = number
        return *args, window(queries, 300, 20)

    # The keys and values at 5 are hidden from all queries, and those at 280 from some.
    places = [(0, 7, torch.nan), *((n, at, torch.nan) for n in (1, 2) for at in (5, 280)), (2, 5, torch.inf)]
    first, *others = (spoiled(*place) for place in places)
    check(lambda *args: written_out(*args[:3], lambda s: s + args[3].float().log()), first, more_args=others)


def test_scores_that_rise_and_fall_by_much(check):
    query, key, value = operands(20, 400)
    bias = torch.linspace(-300, 300, 400) * torch.linspace(-1, 1, 20)[:, None]
    check(attend, (query, key, value, bias))


@pytest.mark.filterwarnings("ignore:flex_attention called without")
def test_score_functions_of_flex_attention(target):
    class Flex(nn.Module):
        def __init__(self):
            super().__init__()
            self.slopes = nn.Buffer(torch.rand(4))
            self.blocks = create_block_mask(lambda b, h, q, k: (q >= k) & (q - k < 50), 1, 1, 256, 256, "cpu")

        def forward(self, query, key, value):
            def adjust(score, batch, head, row, column):
                return 5 * torch.tanh(score / 5) + self.slopes[head] * (column - row)

            return flex_attention(query, key, value, adjust, self.blocks, enable_gqa=True)

    model, args = Flex(), operands(256, 256)
    compiled = support.runnable(model, args, target=target, fallback=False)
    support.assert_matches(compiled(*args), model(*args), normwise=True)
    assert compiled.report().entry_points["main"].arena_bytes < 256 * 256 * F32.itemsize


class Decoder(nn.Module):
    def __init__(self, length):
        super().__init__()
        self.keys, self.values = (nn.Buffer(torch.zeros(1, 2, length, 64, dtype=BF16)) for _ in range(2))

    def forward(self, query, key, value, position):
        self.keys.index_copy_(2, position, key)
        self.values.index_copy_(2, position, value)
        return attend(query, self.keys, self.values, torch.arange(self.keys.shape[2]) <= position[:, None])


@pytest.mark.parametrize("count", [1, 40])
def test_only_the_filled_part_of_a_cache_is_read(count):
    args = *operands(count, count, BF16, width=64), torch.arange(100 - count, 100)
    model = Decoder(4096)
    compiled = support.runnable(model, args, target=GPU)
    result, launches = _native.count_launches(lambda: compiled(*args))
    support.assert_matches(result, model(*args), normwise=True)
    cache = [each for launch in launches for each in launch["operands"] if each["size"] == model.keys.nbytes]
    assert sum(each["reads"]["distinct_bytes"] for each in cache) == 2 * model.keys[:, :, :128].nbytes


@pytest.mark.parametrize(("queries", "launches"), [(200, 1), (1, 2)])
@pytest.mark.parametrize("dtype", [F32, BF16])
def test_launches_on_a_gpu(queries, launches, dtype):
    args = operands(queries, 200, dtype, width=64)
    run = partial(attend, is_causal=queries > 1)
    support.check(run, args, target=GPU, libraries="none", normwise=True, kernels=launches)


@pytest.mark.parametrize(("level", "dtype"), [("cpu", F32), (AMX, BF16), (GPU, F16)])
def test_random_blocks_match_eager(level, dtype, tmp_path):
    def run(query, key, value, gradient):
        return attend(query, key, value, window(70, 150, 33)), *gradients(query, key, value, gradient)[1:]

    query, key, value = operands(70, 150, dtype, width=32)
    args = query, key, value, torch.randn_like(query)
    scheduled = Scheduled(tmp_path, support.Function(run), args, None, level)
    pick = random.Random(level).choice
    for _ in range(3):
        chosen = {}
        for name, schedule in scheduled.schedules.items():
            if "key_blocks" in schedule:
                keys = pick((16, 32, 64 if level == GPU else 128))
                queries = keys if level == GPU else pick((16, 48, 160))
                instruction = f'"{schedule.split(chr(34))[1]}"'
                chosen[name] = attribute("key_blocks", instruction=instruction, queries=queries, keys=keys)
        assert len(chosen) == 3
        for got, want in zip(scheduled.load(chosen)(*args), run(*(x.double() for x in args)), strict=True):
            assert (got - want).norm() <= (1e-5 if dtype == F32 else 1e-2) * want.norm()
