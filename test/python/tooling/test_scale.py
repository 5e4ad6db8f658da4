"""`scripts/benchmark scale` measures graphs of the size that it states, and sees the compiler's memory."""

import subprocess

import pytest
import torch

from benchmarks.scale import graphs, parts, usage


@pytest.mark.parametrize("name", graphs.GRAPHS)
def test_a_graph_has_the_ops_that_were_asked_for(name):
    program = graphs.export(graphs.GRAPHS[name](40), torch.randn(8, graphs.WIDTH), dynamic=False)
    assert abs(sum(node.op == "call_function" for node in program.graph.nodes) - 40) <= 1


def test_a_small_run_counts_the_compiler():
    used = parts.compile_graph("stack", 8, dynamic=True, target="cpu", repeats=1)
    assert used.seconds > used.compiler_seconds > 0


def test_the_memory_of_a_child_counts_without_its_parents():
    size = 64 << 20
    holder = ["sh", "-c", f"(head -c {size} /dev/zero; sleep 1) | tail -c {size} > /dev/null"]
    _, used = usage.measure(lambda: subprocess.run(holder, check=True))
    assert size < used.compiler_bytes < 2 * size
    assert used.added_bytes > size
