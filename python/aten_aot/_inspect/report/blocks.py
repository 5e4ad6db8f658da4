"""A report as headings and tables."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from aten_aot._inspect.document import Block, Heading, Markup, Paragraph, Table, counted
from aten_aot._inspect.layers import any_layer, runs_of
from aten_aot._inspect.plan import Plan
from aten_aot._inspect.report.data import Declined, EntryPointReport, Memory, StepReport, Variant
from aten_aot._inspect.report.drawing import svg
from aten_aot._inspect.summary import spell_score, summary_table, total

# Artifacts of version 1 hold full paths.
_INSTALLED = re.compile(r".*/(?:site|dist)-packages/")


def blocks_of(
    plans: Sequence[Plan],
    reports: Mapping[str, EntryPointReport],
    memory: Memory,
    phases: Mapping[str, float],
    is_page: bool,
) -> list[Block]:
    blocks: list[Block] = [Markup(svg.STYLE)]
    for number, plan in enumerate(plans):
        # Anchors are numbered, so that no name from a model gets into a link.
        report, prefix = reports[plan.entry_point], f"entry{number}"
        blocks += [Heading(f"Entry point {plan.entry_point}"), *_overview(report)]
        if is_page:
            blocks += [Heading("Graph", 3), Markup(svg.draw(plan, report, prefix))]
        blocks += [Heading("Operators", 3), summary_table(report.operators), *_variations(report, prefix)]
        blocks += [Heading("Kernels and calls, in order", 3), _steps(report.steps, prefix, is_page)]
        if loaded := [step for step in report.load_steps if step.operators]:
            blocks += [Heading("Once, at load", 3), _steps(loaded, f"{prefix}-load", is_page)]
        if report.declined:
            blocks += [Heading("Declined fast paths", 3), _declined(report.declined)]
        if report.variants:
            blocks += [Heading("Variants, for sizes of 0 and 1", 3), _variants(report.variants)]
    if memory.weights or memory.packed_weights or memory.state:
        blocks += [Heading("Bytes of weights and state"), _memory(memory)]
    if phases:
        rows = [
            (name, f"{seconds:.3f}") for name, seconds in (*phases.items(), ("total", sum(phases.values())))
        ]
        blocks += [Heading("Compile time"), Table(["Phase", "Seconds"], rows, ["Seconds"])]
    return blocks


def _memory(memory: Memory) -> Table:
    columns = {"Weights": memory.weights, "Packed weights": memory.packed_weights, "State": memory.state}
    dtypes = sorted({dtype for sizes in columns.values() for dtype in sizes})
    rows = [(dtype, *(f"{sizes.get(dtype, 0):,}" for sizes in columns.values())) for dtype in dtypes]
    rows.append(("total", *(f"{sum(sizes.values()):,}" for sizes in columns.values())))
    return Table(["Dtype", *columns], rows, list(columns))


def _overview(report: EntryPointReport) -> Iterator[Block]:
    calls, kinds = total(report.operators), Counter(step.kind for step in report.steps)
    yield Paragraph(
        f"Score {spell_score(report.score)}. Operator calls: {calls.calls} ({calls.compiled} compiled, "
        f"{calls.removed} removed, {calls.library} library, {calls.fallback} fallback)."
    )
    arena = "depends on the inputs" if report.arena_bytes is None else f"{report.arena_bytes:,} bytes"
    yield Paragraph(
        f"Kernel launches: {kinds['kernel']}. Library calls: {kinds['library']}. "
        f"Fallbacks: {kinds['fallback']}. Copies: {kinds['copy']}. Arena: {arena}."
    )
    if report.capturable:
        yield Paragraph("A CUDA graph can repeat a call.")
    elif report.capture_obstacle:
        yield Paragraph(f"No CUDA graph can repeat a call: {report.capture_obstacle}.")


def _places(locations: Sequence[str]) -> str:
    """Name each file once, and one of an installed package from the package on."""
    lines = defaultdict(list)
    for location in locations:
        file, _, line = location.rpartition(":")
        lines[_INSTALLED.sub("", file, count=1)].append(line)
    return "; ".join(f"{file}:{', '.join(numbers)}" for file, numbers in lines.items())


def _variations(report: EntryPointReport, prefix: str) -> Iterator[Block]:
    rows = defaultdict(list)
    for each in report.variations:
        row = (each.calls, each.status, each.arguments, each.results, each.reason, _places(each.locations))
        rows[each.operator].append(row)
    yield Heading("Variations", 3)
    for number, summary in enumerate(report.operators):
        yield Heading(summary.operator, 4, anchor=f"{prefix}-operator{number}")
        yield Table(
            ["Calls", "Status", "Arguments", "Results", "Reason", "Source"], rows[summary.operator], ["Calls"]
        )


def _steps(steps: Sequence[StepReport], prefix: str, is_page: bool) -> Table:
    """A page has every step, since its drawings link to them."""
    rows: list[tuple[int | str, ...]] = []
    for number, step in enumerate(steps):
        moved = "" if step.kind != "kernel" else "unknown" if step.bytes is None else f"{step.bytes:,}"
        rows.append(
            (number, step.name, step.schedule or step.kind, moved, counted(step.operators), step.module)
        )
    columns, numbers = (
        ["Step", "Name", "Schedule", "Bytes moved", "Operators", "Module"],
        ["Step", "Bytes moved"],
    )
    if is_page:
        return Table(columns, rows, numbers, [f"{prefix}-step{row[0]}" for row in rows])
    folded = []
    for start, period, repeats in runs_of([(*row[1:-1], any_layer(str(row[-1]))) for row in rows]):
        folded += rows[start : (end := start + period)]
        if repeats > 1:
            once = f"steps {start} to {end - 1}" if period > 1 else f"step {start}"
            span = f"{end} to {start + period * repeats - 1}"
            folded.append((span, "...", "", "", f"{once}, {repeats - 1} more times", ""))
    return Table(columns, folded, numbers)


def _declined(declined: Sequence[Declined]) -> Table:
    rows = [
        (each.fast_path, each.reason, counted(each.operators), each.module, _places(each.locations))
        for each in declined
    ]
    return Table(["Fast path", "Reason", "Operators", "Module", "Source"], rows)


def _variants(variants: Sequence[Variant]) -> Table:
    rows = [
        (each.inputs, each.kernel_count, counted(fallback.operator for fallback in each.fallbacks))
        for each in variants
    ]
    return Table(["Inputs", "Kernel launches", "Fallbacks"], rows, ["Kernel launches"])
