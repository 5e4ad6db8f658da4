"""What `CompiledModel.report` returns."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from aten_aot._inspect import document
from aten_aot._inspect.plan import Plan, read_plan
from aten_aot._inspect.report.data import (
    EntryPointReport,
    Fallback,
    Memory,
    Variant,
    describe,
    describe_variant,
    fallbacks_of,
    kernel_count_of,
    memory_of,
)

if TYPE_CHECKING:
    from aten_aot._native import Model


class Report:
    """`kernel_count` and `fallbacks` are of "main" if the report has it, or else of all its entry points."""

    def __init__(
        self,
        plans: Sequence[Plan],
        variants: Mapping[str, Sequence[Variant]],
        phases: Mapping[str, float],
        architectures: Sequence[str],
        memory: Memory,
    ) -> None:
        self._plans, self._variants = plans, variants
        called = [plan for plan in plans if plan.entry_point == "main"] or plans
        self.kernel_count: int = sum(map(kernel_count_of, called))
        """Launches of generated kernels in one call."""
        self.fallbacks: list[Fallback] = [each for plan in called for each in fallbacks_of(plan)]
        self.target: str = plans[0].target
        self.architectures: Sequence[str] = architectures
        """The GPUs that share the plan which is described."""
        self.memory: Memory = memory
        self.phases: Mapping[str, float] = phases
        """The seconds of each phase, if this process compiled the model."""

    @functools.cached_property
    def entry_points(self) -> Mapping[str, EntryPointReport]:
        return {plan.entry_point: describe(plan, self._variants[plan.entry_point]) for plan in self._plans}

    def render(self, format: str = "text") -> str:
        """Return the whole report as "text", "markdown", "json" or "html"."""
        if format == "json":
            entry_points = {name: dataclasses.asdict(each) for name, each in self.entry_points.items()}
            data = {"target": self.target, "entry_points": entry_points, "phases": self.phases}
            data["memory"] = dataclasses.asdict(self.memory)
            if self.architectures:
                data["architectures"] = self.architectures
            return document.as_json(data)
        from aten_aot._inspect.report.blocks import blocks_of

        blocks = blocks_of(self._plans, self.entry_points, self.memory, self.phases, is_page=format == "html")
        if self.architectures:
            blocks.insert(1, document.Paragraph(f"This is the plan for {', '.join(self.architectures)}."))
        return document.render(f"aten-aot report for {self.target}", blocks, format)

    def __str__(self) -> str:
        lines = []
        for plan in self._plans:
            name, fallbacks = f"{plan.entry_point}: " if len(self._plans) > 1 else "", fallbacks_of(plan)
            lines.append(f"{name}kernels: {kernel_count_of(plan)}, fallbacks: {len(fallbacks)}")
            for fallback in fallbacks:
                place = f" at {fallback.location}" if fallback.location else ""
                lines.append(f"  {fallback.operator}{place}: {fallback.reason}")
            for each in self._variants[plan.entry_point]:
                counts = f"kernels: {each.kernel_count}, fallbacks: {len(each.fallbacks)}"
                lines.append(f"  variant for {each.inputs}: {counts}")
        return "\n".join(map(document.printable, lines))

    def __repr__(self) -> str:
        return f"<aten_aot.Report: {self.kernel_count} kernels, {len(self.fallbacks)} fallbacks>"


def read_report(
    model: "Model", entry_point: str | None = None, phases: Mapping[str, float] | None = None
) -> Report:
    """Cover one entry point, or all. Nothing runs, so the model need not be prepared."""
    names: Sequence[str | None] = model.entry_points if entry_point is None else [entry_point]
    plans = [read_plan(model, name) for name in names or [None]]
    variants = {
        name: [describe_variant(read_plan(model, name, variant)) for variant in model.variants(name)]
        for name in (plan.entry_point for plan in plans)
    }
    return Report(plans, variants, dict(phases or model.phases), model.architectures, memory_of(model.slots))
