"""Turns exported programs into the aten dialect (docs/dialect.md).

    program.py      holds a graph and its weights, with tensor subclasses taken apart (subclasses.py)
    module.py       writes a function for each program, with inputs.py, loader.py, graph.py and results.py
    weights.py      stores each tensor once (namesakes.py, overlaps.py, packing.py)
    graph.py        walks an FX graph, and hands each operator to
    interpreter.py  which expands composites, and sorts the calls that are left. Those that write go to
    mutation.py     and reshaping.py, which make pure calls of them, and give the results to
    writes.py       which takes a new content back through a tensor's views (storage.py)
    reader.py       runs views (windows.py, positions.py) and all other calls, through host.py and
    builder.py      which writes them as text, with their sizes (scalars.py)
    control_flow.py makes functions of the bodies of branches and loops
    outliner.py     makes functions of decompositions (decompositions.py, formulas/, loops/)
    origins.py      describes the graph as it was, for reports

From graph.py to builder.py, each module imports only later ones. One that needs any call run, as the outliner
does for a body, is given a function for it.

The interpreter leaves special calls to collectives.py and opaque.py. host.py keeps on the CPU what eager
keeps there, and promotion.py spells out the default dtype. notes.py holds what the capture found out.

The graph is not retraced. Where the importer needs PyTorch's knowledge (what a composite expands to, the
functional form of an in-place operator, the inverse of a view), tracer.py asks about one call, once for
each signature. recorder.py takes down the answer, and corrections.py mends what fake tensors get wrong.
probes.py asks eager itself about undeclared operators, and refusals.py asks the compiler about declared ones.
"""

from aten_aot._importer.module import ImportedModule, import_graph, import_programs
from aten_aot._importer.program import example_device, graph_device

__all__ = [
    "ImportedModule",
    "example_device",
    "graph_device",
    "import_graph",
    "import_programs",
]
