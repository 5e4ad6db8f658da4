"""Climbs from each kernel's schedule to faster neighbours. One compile tries a neighbour of every kernel."""

import itertools
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from aten_aot import _progress
from aten_aot._compiler import ScheduledKernel
from aten_aot._tuning.bench import Bench, Build, Choices, Times

_LEAST_SHARE = 0.003  # of a call, for a kernel to matter
# A change must bring a kernel's time below this, and then again in a longer race. Less is noise.
_GAIN = 0.97
_PRODUCT_GAIN = 0.99  # the same for a whole call, of which a product is only a part
_TRIAL_SECONDS, _FINAL_SECONDS = 0.4, 1.5


@dataclass(frozen=True)
class Tuned:
    kernel: str  # its digest
    computes: str
    schedule: str
    default_schedule: str
    seconds: float
    default_seconds: float


@dataclass
class Result:
    default_seconds: float = 0.0  # of a call
    seconds: float = 0.0
    tried: int = 0
    dropped: list[str] = field(default_factory=list)  # the reason for each such trial
    is_complete: bool = True  # or else the time ran out
    schedules: list[Tuned] = field(default_factory=list)


class Search:
    def __init__(self, bench: Bench, deadline: float) -> None:
        """`deadline` is of the monotonic clock. One compile and a few calls happen whatever it is."""
        self._bench, self._deadline = bench, deadline
        self._longest_trial = 0.0
        self._seen: set[tuple[str, str]] = set()
        self._result = Result()

    def run(self, start: Choices) -> Result:
        began, result = time.monotonic(), self._result
        _progress.begin("Timing the default schedules")
        default = self._bench.build(start)
        (times,) = self._bench.race([default], _TRIAL_SECONDS)
        self._longest_trial = time.monotonic() - began
        result.default_seconds = result.seconds = times.call
        if not self._has_time():
            return result

        listed = self._bench.list_kernels(start)
        base, choices = self._choose_libraries(default, start, [each for each in listed if each.is_product])
        if base is not default:
            (times,) = self._bench.race([base], _TRIAL_SECONDS)
            listed = self._bench.list_kernels(choices)
        kernels = [each for each in listed if times.kernels.get(each.name, 0) >= _LEAST_SHARE * times.call]
        best, tuned = base, choices
        try:
            for step in self._climb(base, choices, kernels):
                best, tuned = step
        except KeyboardInterrupt:  # what has been confirmed is still worth having
            result.is_complete = False
        if best is not base:
            self._conclude(base, best, kernels, tuned)
        return result

    def _choose_libraries(
        self, best: Build, choices: Choices, products: Sequence[ScheduledKernel]
    ) -> tuple[Build, Choices]:
        """The choice changes what is fused around a product, so the whole call decides."""
        for title, digest, first, (other,) in products:
            if not self._has_time():
                break
            _progress.begin(f"Tuning: {other} for {title}")
            self._result.tried += 1
            if (rival := self._try({**choices, digest: other})) is None:
                continue
            for seconds in (_TRIAL_SECONDS, _FINAL_SECONDS):
                old, new = self._bench.race([best, rival], seconds)
                if new.call >= _PRODUCT_GAIN * old.call:
                    break
            else:
                best, choices = rival, {**choices, digest: other}
                self._result.seconds *= new.call / old.call
                self._result.schedules.append(Tuned(digest, title, other, first, new.call, old.call))
        return best, choices

    def _climb(
        self, best: Build, choices: Choices, kernels: Sequence[ScheduledKernel]
    ) -> Iterator[tuple[Build, Choices]]:
        """Yield each build that has faster kernels than the one before."""
        while kernels and self._has_time():
            winners = self._sweep(best, choices, kernels)
            rival = self._try({**choices, **winners}) if winners else None
            if rival is None:
                return
            old, new = self._bench.race([best, rival], _FINAL_SECONDS)
            kept = {k.digest: winners[k.digest] for k in _faster(kernels, old, new) if k.digest in winners}
            if not kept:
                return
            rival = rival if kept == winners else self._try({**choices, **kept})
            if rival is None:
                return
            best, choices = rival, {**choices, **kept}
            yield best, choices
            listed = self._bench.list_kernels(choices) if self._has_time() else []
            kernels = [kernel for kernel in listed if kernel.digest in kept]

    def _try(self, choices: Choices) -> Build | None:
        try:
            return self._bench.build(choices)
        except (RuntimeError, IndexError) as error:
            self._result.dropped.append(str(error).partition("\n")[0])
            return None

    def _has_time(self) -> bool:
        """For a trial, and for the two builds and races that end a search."""
        needed = 3 * self._longest_trial + 2 * _FINAL_SECONDS
        self._result.is_complete &= time.monotonic() + needed < self._deadline
        return self._result.is_complete

    def _trials(self, kernels: Sequence[ScheduledKernel]) -> Iterator[dict[str, str]]:
        self._seen |= {(kernel.digest, kernel.schedule) for kernel in kernels}
        fresh = [
            [(k.digest, each) for each in k.neighbours if (k.digest, each) not in self._seen] for k in kernels
        ]
        for pairs in itertools.zip_longest(*fresh):
            trial = dict(filter(None, pairs))
            self._seen |= trial.items()
            yield trial

    def _sweep(self, best: Build, choices: Choices, kernels: Sequence[ScheduledKernel]) -> dict[str, str]:
        """Return the fastest neighbour of each kernel that has a faster one."""
        ratios: dict[str, float] = {}
        winners = {}
        for trial in self._trials(kernels):
            if not self._has_time():
                break
            began = time.monotonic()
            _progress.begin(
                f"Tuning: {self._result.tried} schedules timed, {self._deadline - began:.0f} s left"
            )
            if (rival := self._try({**choices, **trial})) is None:
                continue
            old, new = self._bench.race([best, rival], _TRIAL_SECONDS)
            for name, digest, *_ in _faster(kernels, old, new):
                ratio = new.kernels[name] / old.kernels[name]
                if digest in trial and ratio < ratios.get(digest, 1):
                    ratios[digest], winners[digest] = ratio, trial[digest]
            self._result.tried += len(trial)
            self._longest_trial = max(self._longest_trial, time.monotonic() - began)
        return winners

    def _conclude(
        self, default: Build, best: Build, kernels: Sequence[ScheduledKernel], choices: Choices
    ) -> None:
        """A faster kernel may slow the kernels around it, so the whole call decides."""
        old, new = self._bench.race([default, best], _FINAL_SECONDS)
        result = self._result
        if new.call < old.call:
            result.seconds *= new.call / old.call
            result.schedules += [
                Tuned(
                    digest, default.titles[name], choices[digest], first, new.kernels[name], old.kernels[name]
                )
                for name, digest, first, _ in kernels
                if choices.get(digest, first) != first
            ]
            result.schedules.sort(key=lambda each: each.seconds - each.default_seconds)


def _faster(kernels: Sequence[ScheduledKernel], old: Times, new: Times) -> list[ScheduledKernel]:
    return [k for k in kernels if new.kernels.get(k.name, float("inf")) < _GAIN * old.kernels.get(k.name, 0)]
