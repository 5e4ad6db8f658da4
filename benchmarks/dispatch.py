"""Finds fallbacks by watching PyTorch's dispatcher, so that it need not trust the compiler's report."""

from typing import Any

# What the runtime may ask of LibTorch without that counting as a fallback.
BOOKKEEPING = """
    empty empty_strided empty_like as_strided as_strided_ alias detach detach_ view reshape _unsafe_view
    _reshape_alias permute transpose t expand slice select narrow squeeze unsqueeze diagonal set_ resize_
    copy_ contiguous to lift_fresh resolve_conj resolve_neg clone fill_ zero_ zeros new_empty
    new_empty_strided scalar_tensor item _local_scalar_dense split unbind"""
# Random ops keep eager's stream by running in eager.
ALWAYS_EAGER = "rand rand_like randn uniform_ bernoulli bernoulli_ dropout native_dropout sort"
# On CUDA these belong to cuBLAS, cuDNN and the fused attention kernels.
LIBRARY = ("mm", "addmm", "bmm", "baddbmm", "matmul", "linear", "conv", "scaled_dot_product")


def fallbacks(profile: Any, target: str) -> list[str]:
    """The names of the ATen ops in a finished profile that computed something in eager."""
    ops = {event.name.removeprefix("aten::") for event in profile.function_events if _is_outermost(event)}
    return sorted(op for op in ops if op not in BOOKKEEPING.split() and not is_expected(op, target))


def is_expected(op: str, target: str) -> bool:
    """Whether the target leaves this op to PyTorch by design."""
    library = LIBRARY if target.startswith("cuda") else ()
    return op in ALWAYS_EAGER.split() or op.lstrip("_").startswith(library)


def _is_outermost(event: Any) -> bool:
    parent = event.cpu_parent
    while parent is not None and not parent.name.startswith("aten::"):
        parent = parent.cpu_parent
    return event.name.startswith("aten::") and parent is None
