"""Checks the arguments that compile, verify, replay and the torch.compile back end have in common."""

from collections.abc import Iterable


def check_target(target: object) -> None:
    """Only its type. The compiler knows which targets there are."""
    if not isinstance(target, str):
        raise TypeError(f'target must be a string such as "cpu" or "cuda:sm_90", but is {target!r}')


def fallback_names(force_fallback: Iterable[object]) -> tuple[str, ...]:
    """Take one name, or several names or operators."""
    return (force_fallback,) if isinstance(force_fallback, str) else tuple(map(str, force_fallback))
