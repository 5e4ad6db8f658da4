"""NEON artifacts, on the runtime that scripts/check-arm has built. Files carry values, but no strides."""

import os
import random
import subprocess

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch.utils._pytree import tree_leaves, tree_map_only

import aten_aot
from benchmarks import workloads
from operators.random_quantized import QUANTIZED_KINDS, draw_quantized_model
from operators.test_operators import TABLES
from support.compare import assert_all_match, nearer, widen

# It has nothing beyond the first Armv8, so a later instruction would trap.
FIRST_ARMV8 = "cortex-a72"


def run_on_arm(compiled, args, folder, cpu=FIRST_ARMV8):
    model = compiled._model
    inputs = {info["name"]: x for info, x in zip(model.inputs(None), args, strict=True)}
    save_file(inputs, folder / "in")
    command = [
        "qemu-aarch64",
        "-cpu",
        cpu,
        os.environ["ATEN_AOT_ARM_RUN"],
        "model.aot",
        "--inputs=in",
        "--outputs=out",
    ]
    subprocess.run(command, cwd=folder, check=True)
    results = load_file(folder / "out")
    # The file leaves out a result that is None.
    return {info["name"]: results.get(info["name"]) for info in model.outputs(None)}


def dense(x):
    return x.clone(memory_format=torch.contiguous_format)


@torch.no_grad()
def check_on_arm(module, calls, folder, dynamic_shapes=None, or_f64=False, may_fall_back=(), **tolerance):
    calls = [tuple(map(dense, args)) for args in calls]
    compiled = aten_aot.compile(module, calls[0], dynamic_shapes=dynamic_shapes, target="cpu:armv8-a")
    assert may_fall_back or not compiled.report().fallbacks
    compiled.save(folder / "model.aot")
    for args in calls:
        results = run_on_arm(compiled, args, folder)
        expected = tree_leaves(tree_map_only(torch.Tensor, dense, module(*args)))
        if or_f64:
            wide = module(*tree_map_only(torch.Tensor, widen, args))
            expected = list(map(nearer, results.values(), expected, tree_leaves(wide)))
        assert_all_match(results, results.values(), expected, tolerance)


@pytest.mark.filterwarnings("ignore:.*degrees of freedom")
@pytest.mark.parametrize("table", TABLES, ids=lambda table: table.name)
def test_operators(table, tmp_path):
    function, calls, shapes = table.build()
    dynamic_shapes = shapes and (tuple(shapes),)
    check_on_arm(workloads.Function(function), calls, tmp_path, dynamic_shapes, **table.options)


@pytest.mark.parametrize("name", [*workloads.PATTERNS, *workloads.MODELS])
def test_workloads(name, tmp_path):
    module, args = workloads.build(name)
    check_on_arm(module, [args], tmp_path, normwise=True)


@pytest.mark.parametrize("cpu", [FIRST_ARMV8, "neoverse-n1"])
@pytest.mark.parametrize("kind", QUANTIZED_KINDS)
def test_quantized_products_take_the_dot_product_where_there_is_one(kind, cpu, tmp_path):
    model = draw_quantized_model(kind, random.Random(0).choice)
    options = {"dynamic_shapes": model.dynamic_shapes, "fallback": False}
    compiled = aten_aot.compile(model.module, model.calls[0], target="cpu:armv8-a-dotprod,armv8-a", **options)
    compiled.save(tmp_path / "model.aot")
    model.assert_computed_by(lambda *args: run_on_arm(compiled, args, tmp_path, cpu))
