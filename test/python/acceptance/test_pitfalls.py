"""Small programs of the kinds that tensor compilers get wrong. Eager PyTorch is the oracle."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

INF = float("inf")
NAN = float("nan")


# Type promotion and Python scalars


def test_int_tensor_with_python_scalars(check):
    """An int scalar keeps an int tensor integral; a float scalar or true division gives f32."""

    def fn(x):
        return x // 3, x * 3, x * 0.5, x / 4, x > 2.5

    check(fn, (torch.tensor([-8, -1, 2, 3, 50_331_653], dtype=torch.int32),), exact=True)


def test_bf16_compared_with_python_float(check):
    """A Python float is rounded to bf16 before it is compared with a bf16 tensor."""

    def fn(x):
        return x == 0.3, x > 0.3, x >= 0.7

    check(fn, (torch.tensor([0.3, 0.7, 0.25, 1.0], dtype=torch.bfloat16),), exact=True)


def test_uint8_widens_without_sign(check):
    """A uint8 above 127 stays positive when promoted to a wider int or to a float."""

    def fn(u, i, f):
        return i - u, u + f, u + i.to(torch.int8)

    u = torch.tensor([0, 127, 128, 201, 255], dtype=torch.uint8)
    i = torch.tensor([5, -5, 100, -100, 1], dtype=torch.int32)
    check(fn, (u, i, torch.full((5,), 0.25)), exact=True)


# Integer arithmetic


def test_remainder_takes_sign_of_divisor(check):
    """remainder pairs with floor division and fmod with truncation, for every mix of signs."""

    def fn(x, y):
        return x % y, x // y, torch.fmod(x, y), torch.div(x, y, rounding_mode="trunc")

    x = torch.tensor([11, -11, 11, -11, -12, 0, 2**60 + 1])
    y = torch.tensor([4, 4, -4, -4, 4, -4, -7])
    check(fn, (x, y), exact=True)


def test_shift_by_width_or_more(check):
    """A shift by the bit width or more moves every bit out; the count does not wrap."""

    def fn(x, n):
        return x << n, x >> n, x.long() << n, x.long() >> n

    x = torch.tensor([[77], [-77]], dtype=torch.int32)
    n = torch.tensor([0, 3, 31, 32, 33, 63, 64, 65, 100], dtype=torch.int32)
    check(fn, (x, n), exact=True)


def test_uint8_wraps_between_fused_ops(check):
    """Each uint8 result wraps modulo 256 before a later op compares, divides or sums it."""

    def fn(x):
        return x.abs().neg().sum(), (x + x) // 2, (x - 10) < 100

    check(fn, (torch.tensor([0, 3, 90, 130, 250], dtype=torch.uint8),), exact=True)


def test_int64_keeps_its_high_bits(check):
    """No int64 op goes through 32 bits or through a double."""

    def fn(x, y):
        return x + y, x * 3, x.abs(), x < y, x.maximum(y), x ^ y, x.sum()

    check(fn, tuple(torch.randint(-(2**55), 2**55, (67,)) for _ in range(2)), exact=True)


# NaN, infinity and negative zero


def test_nan_survives_min_max_clamp(check):
    """A NaN in either operand comes out of maximum, minimum, clamp, relu and amax."""

    def fn(x, y):
        return x.maximum(y), x.minimum(y), x.clamp(-1.0, 1.0), x.clamp(min=y), x.relu(), x.amax()

    x = torch.tensor([NAN, 2.0, NAN, -3.0, 0.5]).repeat(7)
    y = torch.tensor([1.0, NAN, NAN, 4.0, -2.0]).repeat(7)
    check(fn, (x, y), exact=True)


def test_argmax_picks_first_nan_or_first_tie(check):
    """argmax and argmin give the first NaN, or else the first of the tied extremes."""

    def fn(x):
        return x.argmax(1), x.argmin(1), *x.max(1)

    x = torch.rand(4, 37)
    x[0, [9, 18]] = NAN
    x[1, 36] = NAN
    x[2, [7, 16, 33]] = 2.0
    x[2, [15, 17]] = -2.0
    x[3] = -INF
    check(fn, (x,), exact=True)


def test_adding_zero_clears_negative_zero(check):
    """-0.0 + 0.0 is +0.0 and -(+0.0) is -0.0, so x + 0 is not x and -x is not 0 - x."""

    def fn(x):
        return 1.0 / (x + 0.0), 1.0 / -x, 1.0 / (0.0 - x), torch.signbit(x * 0.0)

    check(fn, (torch.tensor([-0.0, 0.0, -4.0, 4.0]),), exact=True)


def test_softmax_of_very_negative_rows(check):
    """Padding lanes never raise a row's max; leading -inf is harmless; all -inf gives NaN."""

    def fn(x):
        return x.amax(1), x.softmax(1), x.logsumexp(1)

    x = torch.randn(3, 75) - 300.0
    x[1, :70] = -INF
    x[2] = -INF
    check(fn, (x,))


# Half precision and casts


def test_narrowing_round_trip_is_kept(check):
    """A cast down and back up loses bits and must not be folded away."""

    def fn(x):
        return x - x.half().float(), x - x.bfloat16().float(), x - x.int().float()

    check(fn, (torch.randn(45) * 100.0,), exact=True)


def test_f16_overflow_is_seen_downstream(check):
    """An f16 intermediate that overflows is inf for every op fused after it."""

    def fn(x, y):
        total = x + y
        return total - y, total.isfinite(), total * 0.25

    x = torch.tensor([50_000.0, -50_000.0, 1.0, 12.0], dtype=torch.float16)
    y = torch.tensor([30_000.0, -30_000.0, 4096.0, 0.5], dtype=torch.float16)
    check(fn, (x, y), exact=True)


# Accumulation


def test_variance_with_large_offset(check):
    """Variance stays accurate when the mean is many times the spread."""

    def fn(x):
        return x.var(1), x.std(1, correction=0), F.layer_norm(x, (515,))

    check(fn, (torch.randn(3, 515) + 30.0,), normwise=True)


def test_long_f32_sum_does_not_drift(check):
    """The error of an f32 sum does not grow in step with the number of terms."""

    def fn(x):
        return x.sum(), x.mean()

    check(fn, (torch.full((900_001,), 0.7),), normwise=True)


# Empty and 0-d tensors


def test_cat_skips_rank_one_empty(check):
    """cat ignores a shape-(0,) operand, even as the first one and with a negative dim."""

    def fn(start, x):
        return torch.cat([start, x], dim=-2) + 1.0, torch.cat([start, x[:, :0]], dim=-2)

    check(fn, (torch.empty(0), torch.randn(2, 3, 5)), exact=True)


def test_zero_dim_accepts_a_dim_argument(check):
    """Reductions and scans of a 0-d tensor accept dim 0 or -1 and stay 0-d."""

    def fn(x):
        return x.mean(-1), x.sum(0, keepdim=True), x.argmax(0), x.cumsum(0), x.softmax(-1)

    check(fn, (torch.tensor(-2.5),), exact=True)


# Layouts


def test_reduce_expanded_input(check):
    """A stride-0 input counts at its logical size, along both reduced and kept axes."""

    def fn(x):
        return x.sum(0), x.sum(1), x.sum(), x + 1.0

    check(fn, (torch.arange(7.0).expand(5, 7),), exact=True)


def test_strides_differ_from_the_example(check):
    """A model exported with a contiguous input reads transposed and sliced inputs correctly."""

    def fn(x, w):
        return (x * w).sum(2)

    w = torch.randn(6)
    transposed = torch.randn(7, 6, 5).transpose(1, 2)
    sliced = torch.randn(4, 5, 13)[1:, :, 1::2]
    check(
        fn,
        (torch.randn(4, 5, 6), w),
        dynamic_shapes=({0: Dim("batch", min=2, max=64)}, None),
        more_args=((transposed, w), (sliced, w)),
    )


def test_channels_last_survives_padding(check):
    """Padding a channels_last input gives eager's values and channels_last strides."""

    def fn(x):
        return F.pad(x, (2, 0, 1, 3), mode="reflect"), F.pad(x * 2.0, (1, 1, 0, 2), value=9.0)

    x = torch.randn(2, 5, 6, 7).contiguous(memory_format=torch.channels_last)
    check(fn, (x,), exact=True)


# Mutation and aliasing


def test_copy_from_own_flip(check):
    """Every old element of an input is read before the write-back overwrites it."""

    def fn(x):
        x.copy_(x.flip(0))
        return x * 2.0

    check(fn, (torch.randn(301, 67),), exact=True)


def test_input_updated_through_views(check):
    """Writes through views reach the caller's tensor in order, even if no output uses them."""

    def fn(x):
        before = x[1] * 2.0
        x.diagonal().sub_(10.0)
        x.t()[1::2].mul_(3.0)
        return before

    check(fn, (torch.arange(30.0).reshape(5, 6),), exact=True)


def test_identity_arithmetic_returns_new_storage(check):
    """x * 1, x - 0 and clone return storage of their own, while a view shares the input's."""

    def fn(x):
        return x * 1, x - 0, x.clone(), x[1:]

    check(fn, (torch.randn(4, 3),), exact=True)


# Indexing


def test_duplicate_indices_update_once_or_accumulate(check):
    """x[i] *= c scales a repeated row once; index_put with accumulate adds every repeat."""

    def fn(x, index):
        x[index] *= 3.0
        return x.index_put((index,), x[index], accumulate=True)

    check(
        fn,
        (torch.arange(1.0, 21.0).reshape(4, 5), torch.tensor([2, 0, 2, 2])),
        exact=True,
        may_fall_back=True,
    )


def test_negative_tensor_indices_wrap(check):
    """Negative values in an index tensor count from the end of their own axis."""

    def fn(x, rows, cols):
        return x[rows], x[:, cols], x[rows, cols], x.index_put((rows, cols), x[0, :3])

    rows, cols = torch.tensor([-1, 1, -4]), torch.tensor([-7, -2, 3])
    check(fn, (torch.randn(4, 7), rows, cols), exact=True, may_fall_back=True)


# Pooling, resizing, convolution and attention


def test_avg_pool_ceil_mode_divisor(check):
    """The divisor may count explicit padding but never the overhang that ceil_mode adds."""

    def fn(x):
        return (
            F.avg_pool2d(x, (3, 4), (2, 3), 1, ceil_mode=True, count_include_pad=True),
            F.avg_pool2d(x, (3, 4), (2, 3), 1, ceil_mode=True, count_include_pad=False),
            F.avg_pool2d(x, 2, 2, 1, ceil_mode=True),  # drops a window that starts in the padding
        )

    check(fn, (torch.rand(1, 2, 6, 9) + 1.0,))


def test_nearest_resize_with_fractional_scale(check):
    """Nearest resizing picks eager's source pixels, also on an axis whose size is unchanged."""

    def fn(x):
        return (
            F.interpolate(x, scale_factor=(1.15, 1.7), mode="nearest"),
            F.interpolate(x, size=(8, 3), mode="nearest-exact"),
        )

    check(fn, (torch.arange(70.0).reshape(1, 2, 5, 7),), exact=True)


def test_resize_whose_size_was_rounded_down(check):
    """Each mode follows eager where the scale and the ratio of the sizes differ, at every size."""

    def fn(x):
        modes = ("nearest", "nearest-exact", "bilinear")
        return [F.interpolate(x, scale_factor=(1.15, 2.1), mode=mode) for mode in modes]

    first, *more = ((torch.randn(1, 2, height, 7),) for height in (5, 20))
    shapes = ({2: torch.export.Dim.DYNAMIC},)
    check(fn, first)
    check(fn, first, dynamic_shapes=shapes, more_args=more)


def test_one_conv_feeds_two_batch_norms(check):
    """Folding a batch norm leaves other users of the conv's weights and result untouched."""

    class Shared(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = nn.Conv2d(4, 4, 3, padding=1, bias=False)
            self.first = nn.BatchNorm2d(4, eps=0.1)
            self.second = nn.BatchNorm2d(4)
            for norm in (self.first, self.second):
                for value in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
                    nn.init.uniform_(value, 0.5, 1.5)

        def forward(self, x):
            raw = self.conv(x)
            return self.second(self.conv(self.first(raw))), raw

    check(Shared().eval(), (torch.randn(2, 4, 5, 7),))


def test_attention_with_fully_masked_row(check):
    """Attention gives zeros, not NaN, for a query whose keys are all masked out."""

    def fn(q, k, v, keep):
        bias = torch.where(keep, 0.0, -INF)
        return (
            F.scaled_dot_product_attention(q, k, v, attn_mask=keep),
            F.scaled_dot_product_attention(q, k, v, attn_mask=bias),
        )

    keep = torch.ones(5, 7, dtype=torch.bool).triu(1)
    keep[2] = False
    q, k, v = torch.randn(2, 3, 5, 8), torch.randn(2, 3, 7, 8), torch.randn(2, 3, 7, 8)
    check(fn, (q, k, v, keep))


# Vector tails and dynamic shapes


def test_int_division_in_vector_tail(check):
    """Unused lanes of the last vector never divide by zero, whatever the length."""

    def fn(x, y):
        return x % y, x // y

    def pair(n):
        return torch.randint(-999, 999, (n,)).int(), torch.randint(1, 20, (n,)).int()

    length = {0: Dim("length", min=2, max=256)}
    more = tuple(pair(n) for n in (3, 7, 16, 17, 67))
    check(fn, pair(13), dynamic_shapes=(length, length), more_args=more, exact=True)


def test_size_recovered_from_a_multiple(check):
    """A size n known only as 49 * n is found by integer division; 98 * (1 / 49) is below 2."""

    def fn(x):
        return x.reshape(-1, 49, 3).amax(1)

    check(
        fn,
        (torch.randn(49 * 5, 3),),
        dynamic_shapes=({0: 49 * Dim("groups", min=2, max=32)},),
        more_args=tuple((torch.randn(49 * n, 3),) for n in (2, 3, 8)),
        exact=True,
    )


# Random numbers


def test_one_random_draw_many_users(check):
    """A dropout mask is drawn once, however it is broadcast and however many ops use it."""

    def fn(gate, x):
        kept = F.dropout(gate, 0.5, training=True)
        return kept * x, kept.sum(), kept

    check(fn, (torch.ones(33), torch.randn(6, 33)), exact=True)


def test_identical_random_ops_stay_apart_and_in_order(check):
    """Random ops with equal arguments are neither merged nor reordered."""

    def fn(x):
        first = F.dropout(x, 0.5, training=True)
        second = F.dropout(x, 0.5, training=True)
        return torch.rand_like(x) - torch.rand_like(x), second, first

    check(fn, (torch.ones(5, 19),), exact=True)
