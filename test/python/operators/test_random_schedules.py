"""Any schedule that the compiler accepts gives eager's answers. `SCHEDULE_SEEDS=100` draws more of them."""

import os
import random
import re
import subprocess
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torch.export import Dim

import aten_aot
from support import Function, assert_matches
from support.threads import threads

from .contractions import AMX, DOT_LEVELS, LEVELS
from .random_contractions import KINDS, draw_model
from .random_quantized import QUANTIZED_KINDS, draw_quantized_model

TOOLS = Path(aten_aot.__file__).parent / "_bin"
SEEDS = range(int(os.environ.get("SCHEDULE_SEEDS", "2")))
SCHEDULE = re.compile(r"@(\w+)\(.*kernel\.schedule = (#kernel\..*>), plan\.kernel")


class Scheduled:
    """A model whose kernels have schedules, as text that a user may edit."""

    def __init__(self, folder, module, args, dynamic_shapes, target):
        self.folder, self.target = folder, target
        aten_aot.export(module, args, dynamic_shapes=dynamic_shapes, path=folder / "model.mlir")
        self.text = self._compile("model.mlir", "--libraries=none", "--no-fallback", "--emit=schedules")
        self.schedules = dict(SCHEDULE.findall(self.text))

    def write(self, schedules):
        def replace(match):
            return match[0].replace(match[2], schedules.get(match[1], match[2]))

        (self.folder / "edited.mlir").write_text(SCHEDULE.sub(replace, self.text))

    def find_misfits(self, schedules):
        self.write(schedules)
        run = self._run("aten-opt", "edited.mlir", "--select-schedules")
        misfits = set(re.findall(r"error: the schedule of @(\w+) does not fit", run.stderr))
        assert run.returncode == bool(misfits), run.stderr
        return misfits

    def load(self, schedules):
        self.write(schedules)
        self._compile("edited.mlir", "-o", "edited.aot")
        return aten_aot.load(self.folder / "edited.aot", simulate=self.target.startswith("cuda"))

    def _run(self, tool, *arguments):
        return subprocess.run(
            [TOOLS / tool, *arguments], cwd=self.folder, capture_output=True, text=True, check=False
        )

    def _compile(self, *arguments):
        run = self._run("aten-aot-compile", f"--target={self.target}", *arguments)
        assert run.returncode == 0, run.stderr
        return run.stdout


def attribute(name, **parameters):
    given = {key: value for key, value in parameters.items() if value is not None}
    return f"#kernel.{name}<{', '.join(f'{key} = {str(value).lower()}' for key, value in given.items())}>"


def flags(pick, *names):
    return {name: pick((False, True)) for name in names}


# The terms of each instruction that takes several.
STEPS = {"vdpbf16ps": 2, "vpmaddwd": 2, "tdpbf16ps": 32, "tdpbusd": 64, "tdpbssd": 64}
STEPS |= dict.fromkeys(("vpdpbusd.512", "vpdpbusd.256", "sdot", "vpmaddubsw", "vpmaddubsw.i8"), 4)


def draw_cpu_tiles(pick, instruction, vector_bits):
    instruction = pick((instruction, instruction, "fma.f32")) if "bf16" in instruction else instruction
    lanes, step = vector_bits // (64 if instruction == "fma.f64" else 32), STEPS.get(instruction, 1)
    rows, vectors = pick([(r, v) for r in (1, 2, 3, 5, 6, 8) for v in (1, 2, 3, 4) if r * v <= 16])
    unroll, panels = step * pick((1, 2, 3, 4)), pick((1, 2, 3))
    staging = flags(pick, "stage_lhs", "stage_rhs")
    if instruction.startswith("tdp"):
        rows, vectors, unroll = pick((16, 32)), pick((1, 2)), step
        staging |= flags(pick, "overlap_epilogue")
    return attribute(
        "tiled",
        instruction=f'"{instruction}"',
        block=[rows * pick((1, 2, 5)), panels * vectors * lanes, step * pick((1, 3, 8, 20, 384))],
        tile=[rows, vectors * lanes],
        unroll=unroll,
        interleave=pick([n for n in (1, 2, 4) if panels * vectors % n == 0]),
        grain=pick((1, 3)),
        parts=pick((1, 2, 7)),
        **flags(pick, "rows_first", "prefetch_lhs", "prefetch_rhs", "prefetch_epilogue"),
        **staging,
    )


def draw_gpu_tiles(pick, instruction):
    tile = pick((1, 2, 4, 8)), pick((1, 2, 4))
    counts = pick(((4, 8), (8, 4), (2, 16), (8, 8), (12, 8), (1, 32)))
    block = [t * n for t, n in zip(tile, counts, strict=True)]
    return attribute(
        "tiled",
        instruction=f'"{instruction}"',
        block=[*block, pick((1, 3, 4, 8))],
        tile=list(tile),
        unroll=pick((1, 2, 3)),
        stages=pick((1, 2)),
        **flags(pick, "rows_first"),
    )


def draw_warp_tiles(pick, instruction):
    tile = pick((16, 32, 64)), pick((16, 32, 64))
    return attribute(
        "tiled",
        instruction=f'"{instruction}"',
        block=[*(size * pick((1, 2)) for size in tile), pick((32, 64))],
        tile=list(tile),
        stages=pick((1, 2, 3, 5)),
        **flags(pick, "rows_first"),
    )


def draw_few_rows(pick, instruction):
    by_warp = instruction.startswith("mma")
    variant = attribute(
        "few_rows",
        instruction=f'"{instruction}"',
        rows=pick((8, 16) if by_warp else (1, 2, 3, 5)),
        columns=pick((1, 2, 8, 16)),
        width=pick((4, 8) if by_warp else (1, 2, 4)),
        lanes=4 if by_warp else pick((2, 8, 32)),
        steps=pick((1, 2, 3)),
    )
    return attribute("gpu_loops", threads=pick((32, 64, 256)), variants=f"[{variant}]")


def draw_key_blocks(pick, instruction):
    return attribute(
        "key_blocks", instruction=f'"{instruction}"', queries=pick((16, 32, 48)), keys=pick((16, 64))
    )


def draw_product(pick, instruction, schedule, vector_bits):
    if "key_blocks" in schedule:
        return draw_key_blocks(pick, instruction)
    if vector_bits:
        return draw_cpu_tiles(pick, instruction, vector_bits)
    if "few_rows" in schedule:
        return draw_few_rows(pick, instruction)
    return (draw_warp_tiles if instruction.startswith("mma") else draw_gpu_tiles)(pick, instruction)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", KINDS)
def test_random_tiles_match_eager(kind, seed, target, tmp_path):
    pick = random.Random(f"{kind.__name__} {seed}").choice
    if target == "cpu":
        target = LEVELS[(KINDS.index(kind) + seed) % len(LEVELS)]
    check_random_tiles(lambda: draw_model(kind, pick, target), pick, target, tmp_path)


@pytest.mark.parametrize("seed", SEEDS[::2])
@pytest.mark.parametrize("kind", KINDS)
def test_random_amx_tiles_match_eager(kind, seed, tmp_path):
    pick = random.Random(f"{kind.__name__} {seed}").choice
    check_random_tiles(lambda: draw_model(kind, pick, AMX), pick, AMX, tmp_path)


@pytest.mark.parametrize("seed", SEEDS[::2])
@pytest.mark.parametrize("level", [LEVELS[0], AMX, DOT_LEVELS[2]])
@pytest.mark.parametrize("kind", QUANTIZED_KINDS[::2])
def test_random_quantized_tiles_match_eager(kind, level, seed, tmp_path):
    pick = random.Random(f"{kind.__name__} {level} {seed}").choice
    check_random_tiles(lambda: draw_quantized_model(kind, pick), pick, level, tmp_path)


def check_random_tiles(draw, pick, target, folder):
    instructions = {}
    while not instructions:  # a small product is a plain reduction
        model = draw()
        scheduled = Scheduled(folder, model.module, model.calls[0], model.dynamic_shapes, target)
        for kernel, schedule in scheduled.schedules.items():
            if match := re.search(r'instruction = "(.*?)"', schedule):
                instructions[kernel] = match[1]

    bits = re.search(r"vector_bits = (\d+)", scheduled.text)
    schedules, misfits = {}, set(instructions)
    while misfits:  # some need too many registers, or a factor staged
        for kernel in sorted(misfits):
            name, chosen = instructions[kernel], scheduled.schedules[kernel]
            schedules[kernel] = draw_product(pick, name, chosen, bits and int(bits[1]))
        misfits = scheduled.find_misfits(schedules)
    with threads(pick((2, 2, 23))):
        model.assert_computed_by(scheduled.load(schedules), note="\n".join(schedules.values()))


def draw_cpu_loops(pick):
    loops = range(4)
    vector = {"vector_loop": pick(loops), "lanes": pick((2, 4, 8, 16)), "unroll": pick((1, 2, 4))}
    vector |= {"interleave": pick((1, 2)), "transpose_loop": pick((None, None, None, 0, 1))}
    return attribute(
        "cpu_loops",
        tile=[pick((0, 1, 1, 3, 16, 50)) for _ in range(pick(loops))],
        grain=pick((0, 1000)),
        **pick((vector, vector, vector, {})),
        **flags(pick, "streaming_stores", "prefetch"),
    )


def draw_gpu_variant(pick):
    vectors = {"width": pick((1, 1, 2, 4, 8)), **flags(pick, "within_rows")}
    group = pick((1, 2, 8, 32, 128))
    return pick(
        (
            attribute("flat", **vectors, steps=pick((1, 2, 3))),
            attribute(
                "flat",
                width=vectors["width"],
                within_rows=True,
                steps=pick((1, 3)),
                row_threads=pick((5, 32)),
            ),
            attribute("transpose", loop=pick((0, 1)), width=vectors["width"], staged_width=pick((1, 2, 4))),
            attribute("scatter", **vectors, owners=pick((1, 4))),
            attribute("rows", **vectors, group_size=group, max_terms=pick((None, None, 30, 100))),
            attribute("rows", width=4, peeled=True, group_size=max(group, 8)),
            attribute("columns", **vectors, group_size=group),
            attribute("windows", **vectors),
        )
    )


def draw_gpu_loops(pick):
    variants = ", ".join(draw_gpu_variant(pick) for _ in range(pick((1, 1, 1, 2))))
    return attribute("gpu_loops", threads=pick((32, 64, 256)), variants=f"[{variants}]")


def every_kind_of_kernel(x, y, rows, weight):
    return (
        (x * 2 + y.mT).exp(),
        x.softmax(-1),
        F.layer_norm(y, y.shape[-1:]),
        x.sum((0, 1)),
        x[2, 3].softmax(0),
        y.amax(1),
        x.half() * x[..., :1].half(),
        F.avg_pool2d(x, 3, 2),
        x[0].index_add(0, rows, x[1, :5]),
        x[1] @ weight,
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_random_loop_schedules_match_eager_or_are_refused(seed, target, tmp_path):
    pick = random.Random(seed).choice

    def make_inputs(width):
        rows = torch.tensor([1, 7, 1, 0, 7])
        return torch.randn(3, 24, width), torch.randn(3, width, 24), rows, torch.randn(width, 40)

    widths = (36, 37, 132) if seed % 2 else (pick((32, 36, 37, 130)),)
    shapes = (({2: Dim.DYNAMIC}, {1: Dim.DYNAMIC}, None, {0: Dim.DYNAMIC}),) if seed % 2 else None
    module = Function(every_kind_of_kernel)
    scheduled = Scheduled(tmp_path, module, make_inputs(widths[0]), shapes, target)

    draw = draw_cpu_loops if target == "cpu" else draw_gpu_loops
    schedules, misfits = {}, set(scheduled.schedules)
    for _ in range(60):
        schedules |= {kernel: draw(pick) for kernel in sorted(misfits)}
        if not (misfits := scheduled.find_misfits(schedules)):
            break
    assert len(misfits) < len(schedules) / 2
    schedules = {kernel: schedule for kernel, schedule in schedules.items() if kernel not in misfits}

    compiled = scheduled.load(schedules)
    for width in widths:
        inputs = make_inputs(width)
        for got, want in zip(compiled(*inputs), module(*inputs), strict=True):
            assert_matches(got, want, normwise=True)
