"""What the compiler made of one entry point."""

from dataclasses import dataclass

from aten_aot._inspect.plan import Plan


@dataclass(frozen=True)
class Fallback:
    """An operator that runs in eager PyTorch."""

    operator: str
    reason: str
    location: str


@dataclass(frozen=True)
class Report:
    kernel_count: int
    """Launches of generated kernels in one call."""
    fallbacks: list[Fallback]

    def __str__(self) -> str:
        lines = [f"kernels: {self.kernel_count}, fallbacks: {len(self.fallbacks)}"]
        for fallback in self.fallbacks:
            place = f" at {fallback.location}" if fallback.location else ""
            lines.append(f"  {fallback.operator}{place}: {fallback.reason}")
        return "\n".join(lines)


def from_plan(plan: Plan) -> Report:
    calls = (step for step in plan.steps if step.kind == "fallback")
    launches = sum(step.kind == "kernel" for step in plan.steps)
    return Report(launches, [Fallback(call.name, call.reason, call.location) for call in calls])
