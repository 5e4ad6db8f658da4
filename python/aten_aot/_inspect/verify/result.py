"""What `verify` found, as data and as a document."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from aten_aot._inspect import document
from aten_aot._inspect.accuracy import Difference, Index
from aten_aot._inspect.document import Block, Heading, Paragraph, Table


@dataclass(frozen=True)
class Comparison:
    kind: str  # "result", or else "input" or "buffer" for one that the model writes
    name: str
    difference: Difference


@dataclass(frozen=True)
class Operator:
    node: str
    name: str
    module: str
    location: str


@dataclass(frozen=True)
class Kernel:
    """One launch. Equal kernels are generated once, so `launch` counts, from 1, those of this name."""

    name: str
    launch: int
    launches: int
    at_load: bool
    schedule: str
    operators: Sequence[Operator]

    def __str__(self) -> str:
        details = [f"launch {self.launch} of {self.launches}"] if self.launches > 1 else []
        if self.at_load:
            details.append("at load")
        return f"{self.name} ({', '.join(details)})" if details else self.name


@dataclass(frozen=True)
class Reproducer:
    path: str
    command: str
    reproduces: bool


@dataclass(frozen=True)
class Fault:
    kernel: Kernel  # the first that diverges
    suspects: Sequence[Kernel]  # earlier ones that could not be checked, and may be at fault instead
    evidence: str
    reproducer: Reproducer | None
    force_fallback: Sequence[str]
    fallback_avoids_it: bool


@dataclass(frozen=True, repr=False)
class Verification:
    """It is true if the compiled model is right. `fault` is None then, or if no kernel is to blame."""

    target: str
    simulated: bool
    comparisons: Sequence[Comparison]
    notes: Sequence[str] = ()
    fault: Fault | None = None

    @property
    def ok(self) -> bool:
        return not self._wrong()

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return self.render("text").rstrip("\n")

    def __repr__(self) -> str:
        return f"<aten_aot.Verification for {self.target}: {self._summary()}>"

    def render(self, format: str = "text") -> str:
        """Return it as "text", "markdown", "json" or "html"."""
        if format == "json":
            return document.as_json(self._as_data())
        where = ", in the simulator on this CPU" * self.simulated
        blocks: list[Block] = [Paragraph(self._summary()), _comparison_table(self.comparisons)]
        blocks += (
            Paragraph(f"{c.kind.capitalize()} {c.name}: {c.difference.reason}.") for c in self._wrong()
        )
        blocks += map(Paragraph, self.notes)
        blocks += _fault_blocks(self.fault) if self.fault else []
        return document.render(f"Verification for {self.target}{where}", blocks, format)

    def _wrong(self) -> list[Comparison]:
        return [each for each in self.comparisons if each.difference.verdict == "fault"]

    def _summary(self) -> str:
        if wrong := self._wrong():
            return (
                f"FAULT: rounding does not explain the difference in {len(wrong)} of {len(self.comparisons)}."
            )
        is_exact = all(each.difference.verdict == "exact" for each in self.comparisons)
        return "OK: equal to eager" + ("." if is_exact else ", but for rounding.")

    def _as_data(self) -> dict[str, Any]:
        comparisons = [{"kind": c.kind, "name": c.name, **vars(c.difference)} for c in self.comparisons]
        return {"ok": self.ok, **dataclasses.asdict(self), "comparisons": comparisons}


def _located(value: float, index: Index | None) -> str:
    return "-" if index is None else f"{value:.2e} at {list(index)}"


def _comparison_table(comparisons: Sequence[Comparison]) -> Table:
    columns = ["Tensor", "Verdict", "Mismatched", "Greatest absolute", "Greatest relative", "Pearson"]
    rows = []
    for each in comparisons:
        found = each.difference
        rows.append(
            [
                f"{each.kind} {each.name}",
                found.verdict,
                f"{found.mismatched} / {found.count}",
                _located(found.absolute, found.absolute_index),
                _located(found.relative, found.relative_index),
                "-" if found.correlation is None else f"{found.correlation:.6f}",
            ]
        )
    return Table(columns, rows, numbers=["Mismatched", "Pearson"])


def _fault_blocks(fault: Fault) -> list[Block]:
    operators = [[each.name, each.node, each.module, each.location] for each in fault.kernel.operators]
    blocks: list[Block] = [Heading(f"First kernel that diverges: {fault.kernel}"), Paragraph(fault.evidence)]
    blocks.append(Table(["Operator", "Node", "Module", "Source"], operators))
    if fault.suspects:
        rows = [[kernel, op.name, op.location] for kernel in fault.suspects for op in kernel.operators]
        blocks.append(
            Paragraph("These run before it and could not be checked, so one may be at fault instead:")
        )
        blocks.append(Table(["Kernel", "Operator", "Source"], rows))
    if fault.reproducer:
        outcome = "shows the fault" if fault.reproducer.reproduces else "is right when compiled on its own"
        blocks += [
            Heading("Reproducer"),
            Paragraph(f"It holds these operators and their real inputs, and {outcome}:"),
        ]
        blocks.append(Paragraph(fault.reproducer.command))
    if fault.force_fallback:
        outcome = "is right" if fault.fallback_avoids_it else "is still not right"
        blocks += [Heading("Workaround"), Paragraph(f"Compiled again with this option, the model {outcome}:")]
        blocks.append(Paragraph(f"--force-fallback={','.join(fault.force_fallback)}"))
    return blocks
