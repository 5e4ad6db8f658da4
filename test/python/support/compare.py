"""What it means for a result to match eager's."""

import torch
from torch import Tensor

NORM_TOLERANCE = {torch.float64: 1e-12, torch.float32: 2e-5, torch.float16: 2e-3, torch.bfloat16: 1.6e-2}
ULPS = {torch.float64: 1e-13, torch.float32: 1e-5, torch.float16: 2e-3, torch.bfloat16: 1.6e-2}


def assert_matches(got, want, *, exact=False, normwise=False, relative=False):
    """Compare shape, dtype, strides and values; by default with torch.testing's tolerances.

    exact: bit for bit, all NaNs alike.
    normwise: for long sums, judge the error of the whole tensor.
    relative: for maths functions, tiny results get no absolute slack.
    """
    if not isinstance(want, Tensor):
        assert got == want, f"{got!r} instead of {want!r}"
        return
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    assert _layout(got) == _layout(want), f"strides {got.stride()} instead of {want.stride()}"
    if not want.is_floating_point():
        torch.testing.assert_close(got, want)
    elif exact:
        torch.testing.assert_close(got, want, rtol=0, atol=0, equal_nan=True)
        assert ((got.signbit() == want.signbit()) | want.isnan()).all(), "a zero has the wrong sign"
    elif normwise:
        _assert_norms_match(got, want)
    elif relative:
        tiny = torch.finfo(want.dtype).tiny
        torch.testing.assert_close(got, want, rtol=ULPS[want.dtype], atol=tiny, equal_nan=True)
    elif want.dtype == torch.float64:
        torch.testing.assert_close(got, want, rtol=1e-12, atol=1e-12, equal_nan=True)
    else:
        torch.testing.assert_close(got, want, equal_nan=True)


def assert_all_match(names, got, want, tolerance):
    """One compile holds many cases, so name every value that differs."""
    mismatches = []
    for name, g, w in zip(names, got, want, strict=True):
        try:
            assert_matches(g, w, **tolerance)
        except AssertionError as error:
            mismatches.append(f"{name}: {' '.join(str(error).split())}")
    if mismatches:
        raise AssertionError("\n".join(mismatches))


def widen(t):
    return t.double() if t.is_floating_point() else t


def nearer(got, eager, wide):
    """For each element, whichever of eager's answer and its f64 answer is nearer to `got`."""
    if not eager.is_floating_point() or got.shape != eager.shape:
        return eager
    wide = wide.to(eager.dtype)
    same = (got == wide) | (got.isnan() & wide.isnan())
    to_wide, to_eager = ((got - t).abs().nan_to_num(torch.inf, torch.inf) for t in (wide, eager))
    chosen = torch.where(same | (to_wide < to_eager), wide, eager)
    if _layout(torch.empty_like(eager)) != _layout(eager):
        return eager  # gaps or repeats, which a copy would hide
    return torch.empty_like(eager).copy_(chosen)  # in eager's layout


def sharing(values):
    """For each tensor, the position of the first one with the same storage."""
    keys = [t.untyped_storage()._cdata for t in values if isinstance(t, Tensor) and t.numel()]
    return [keys.index(key) for key in keys]


def _layout(t):
    if not t.numel():
        return []
    return [stride for size, stride in zip(t.shape, t.stride(), strict=True) if size > 1]


def _assert_norms_match(got, want):
    finite = want.isfinite()
    torch.testing.assert_close(got[~finite], want[~finite], equal_nan=True)
    if not finite.any():
        return
    tolerance = NORM_TOLERANCE[want.dtype]
    reference = want[finite].double()
    error = got[finite].double() - reference
    total, worst = error.norm().item(), error.abs().max().item()
    assert total <= tolerance * reference.norm().item(), f"relative error {total / reference.norm():.1e}"
    assert worst <= 4 * tolerance * reference.abs().max().item(), f"one element is off by {worst:.1e}"
