"""One call, from its check by PyTorch to its timing. Each stage knows whom to blame for an error."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch

from aten_aot import _native
from aten_aot._inspect.document import first_line
from aten_aot._inspect.replay import alone, memory
from aten_aot._inspect.replay.calls import Call, Unavailable
from aten_aot._inspect.replay.result import Outcome
from aten_aot._inspect.replay.trial import Trial
from aten_aot._torch.operators import lacks_kernel

# Gets the outcome that holds if the process dies or hangs before the next announcement. Its note, or else
# its reason, ends in a subject, of which the worker then says what happened.
Announce = Callable[[Outcome], None]


@dataclass(frozen=True)
class Settings:
    target: str
    mode: str  # as Replay.mode
    device: str  # of the tensors
    memory_limit: int | None
    time_limit: float | None  # in seconds, for each stage


@torch.no_grad()
def replay_call(call: Call, settings: Settings, announce: Announce) -> Outcome:
    announce(Outcome("unavailable", "PyTorch's check of the call"))
    try:
        fake = alone.fake(call, settings.device)
    except Unavailable as error:
        return Outcome("unavailable", str(error))

    announce(Outcome("failed", "the compile"))
    try:
        model, plan = alone.compile_alone(
            fake, settings.target, settings.device, settings.mode == "simulated"
        )
        *_, node = plan.nodes.values()
        outcome = Outcome(*plan.status_of(node))
    except Exception as error:
        return Outcome("failed", first_line(error))
    device_type = settings.target.partition(":")[0]
    if outcome.status == "fallback" and lacks_kernel(fake.op, device_type):
        return Outcome(
            "unavailable", f"PyTorch {torch.__version__} has no {device_type.upper()} kernel for it"
        )
    if settings.mode == "compile-only":
        return outcome

    needed = memory.needed(fake, plan.arena_bytes)
    for amount, what in (
        (settings.memory_limit, "the limit is"),
        (memory.free(settings.device), "there are"),
    ):
        if amount is not None and needed > amount:
            sizes = memory.spell_size(needed), memory.spell_size(amount)
            return replace(outcome, note=f"a run needs about {sizes[0]} of memory, and {what} {sizes[1]}")
    return _run(fake, model, outcome, settings, announce)


def _run(
    call: alone.FakeCall, model: _native.Model, outcome: Outcome, settings: Settings, announce: Announce
) -> Outcome:
    def stage(accuracy: str, note: str) -> Outcome:
        announce(replace(outcome, accuracy=accuracy, note=f"{note}: the process"))
        return replace(outcome, accuracy=accuracy, note=note)

    on_error = stage("not run", "no valid values could be made up")
    try:
        trial = Trial(call, model, settings.device)
        on_error = stage("not run", "eager fails on it")
        eager = trial.run_eager()
        on_error = stage("failed", "the compiled call fails")
        ours = trial.run_compiled()
        on_error = stage("failed", "the results cannot be compared")
        accuracy, note, difference = trial.judge(ours, eager)
        outcome = replace(outcome, accuracy=accuracy, note=note, greatest_difference=difference)
        del eager, ours
        if trial.eager_refusal:
            stand_in = f"compared with a run in f64, since eager fails on it: {trial.eager_refusal}"
            return replace(outcome, note="; ".join(filter(None, [note, stand_in])))
        if settings.mode == "run" and accuracy != "mismatch":
            on_error = stage("failed", "a repeated call fails")
            seconds, eager_seconds = trial.time()
            outcome = replace(outcome, seconds=seconds, eager_seconds=eager_seconds)
    except Exception as error:
        return replace(on_error, note=f"{on_error.note}: {first_line(error)}")
    return outcome
