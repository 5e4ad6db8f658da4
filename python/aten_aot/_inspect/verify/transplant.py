"""Finds the very launch at fault, given another artifact with the same steps that is right.

That two launches differ proves nothing: padding may be unwritten, and another build may round otherwise. So
the wrong artifact's results are transplanted into a run of the right one, up to the first that spoils it.
"""

import bisect
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from torch import Tensor

from aten_aot._inspect.plan import Plan, Step
from aten_aot._inspect.verify.artifact import Artifact, Launch
from aten_aot._inspect.verify.provenance import digest
from aten_aot._inspect.verify.reference import Reference
from aten_aot._inspect.verify.store import Store


def _identities(plan: Plan, steps: Sequence[Step]) -> list[Hashable]:
    """Kernels' names will not do, since other entry points shift them."""
    seen: Counter[Hashable] = Counter()
    identities: list[Hashable] = []
    for step in steps:
        work = step.kind, step.schedule, tuple(node.id for node in plan.nodes_of(step.origins))
        identities.append((work, seen[work]))
        seen[work] += 1
    return identities


def have_same_steps(first: Artifact, second: Artifact) -> bool:
    return _identities(first.plan, first.plan.steps) == _identities(second.plan, second.plan.steps)


class _Keys:
    """Gives a kernel's results the keys that they have in the other artifact too."""

    def __init__(self, plan: Plan) -> None:
        self._steps = {False: _identities(plan, plan.steps), True: _identities(plan, plan.load_steps)}

    def __call__(self, launch: Launch, results: Sequence[Tensor | None]) -> Iterator[tuple[Hashable, Tensor]]:
        step = launch.at_load, self._steps[launch.at_load][launch.step.number], launch.turn
        for index, result in enumerate(results):
            if result is not None and launch.step.kind == "kernel":
                yield (step, index, result.shape, result.dtype), result


def find_culprit(wrong: Artifact, right: Artifact, reference: Reference, store: Store) -> Launch | None:
    """Return None if the fault does not come with the kernels' results."""
    wrong_keys, right_keys = _Keys(wrong.plan), _Keys(right.plan)
    digests: dict[Hashable, bytes] = {}
    right.run(
        lambda launch, _, results: digests.update((k, digest(x)) for k, x in right_keys(launch, results))
    )
    differing: list[tuple[Hashable, Launch]] = []

    def record(launch: Launch, _: Any, results: Sequence[Tensor | None]) -> None:
        for key, result in wrong_keys(launch, results):
            if key in digests and digests[key] != digest(result):
                differing.append((key, launch))
                store.put(key, result)

    def spoils(last: int) -> bool:
        chosen = {key for key, _ in differing[: last + 1]}

        def transplant(launch: Launch, _: Any, results: Sequence[Tensor | None]) -> None:
            for key, result in right_keys(launch, results):
                if key in chosen and (value := store.get(key)) is not None:
                    result.copy_(value)

        try:
            return not reference.is_right(right.run(transplant))
        except (IndexError, RuntimeError, ValueError):  # a wrong value has tripped a check
            return True

    wrong.run(record)
    if not differing:
        return None
    first = 0 if spoils(0) else bisect.bisect_left(range(len(differing)), True, lo=1, key=spoils)
    return differing[first][1] if first < len(differing) else None
