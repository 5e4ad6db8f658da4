"""What the compiler made of one entry point."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aten_aot._native import Summary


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


def from_summary(summary: "Summary") -> Report:
    calls = (call for call in summary["eager_calls"] if not call["library"])
    return Report(summary["launches"], [Fallback(c["operator"], c["reason"], c["location"]) for c in calls])
