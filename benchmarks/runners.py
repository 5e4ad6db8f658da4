"""The ways to run a model. Each is called through its public Python interface, and allocates its results."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.export import ExportedProgram
from torch.utils._pytree import tree_leaves

from .case import Case, Settings

OURS = "aten_aot"
BASELINE = "baseline"  # the aten-aot of another checkout
Call = Callable[[], Any]


class Runner(ABC):
    title: str
    modules: tuple[str, ...] = ()  # what `load` imports, which is no part of a model's memory

    @abstractmethod
    def load(self, folder: Path, case: Case, args: tuple[Tensor, ...]) -> Call:
        """Return a function that runs the model on `args`."""

    def tensors(self, results: Any) -> list[Tensor]:
        return tree_leaves(results)


class Compiler(Runner):
    def identity(self) -> str | None:
        """Everything besides the case that the compiled files depend on, or None to keep no files."""
        return None

    @abstractmethod
    def compile(self, program: ExportedProgram, folder: Path, settings: Settings) -> None:
        """Write the files that `load` reads, using no cache."""


class Eager(Runner):
    title = "eager"

    def load(self, folder: Path, case: Case, args: tuple[Tensor, ...]) -> Call:
        return partial(case.module, *args)


def require_vector_instructions() -> None:
    """Beating scalar code would prove nothing, and Inductor emits it silently when its probe fails."""
    from torch._inductor import cpu_vec_isa

    if not cpu_vec_isa.pick_vec_isa():
        raise RuntimeError("Inductor found no vector instructions; try TORCHINDUCTOR_VEC_ISA_OK=1")


class AOTInductor(Compiler):
    modules = ("torch._inductor.codecache", "torch._inductor.package")

    def __init__(self, title: str, **options: Any) -> None:
        self.title = title
        self.options = {"freezing": True, **options}

    def identity(self) -> str:
        return f"{self.options} {torch.backends.cpu.get_cpu_capability()}"

    def compile(self, program: ExportedProgram, folder: Path, settings: Settings) -> None:
        from torch._inductor import aoti_compile_and_package
        from torch._inductor.utils import fresh_cache

        require_vector_instructions()
        with torch.no_grad(), fresh_cache():
            path = str(folder / "model.pt2")
            aoti_compile_and_package(program, package_path=path, inductor_configs=dict(self.options))

    def load(self, folder: Path, case: Case, args: tuple[Tensor, ...]) -> Call:
        from torch._inductor import aoti_load_package

        # The flag drops the locks between concurrent callers. Kernels still use every thread.
        return partial(aoti_load_package(str(folder / "model.pt2"), run_single_threaded=True), *args)


class OnnxRuntime(Compiler):
    title = "ONNX Runtime"
    modules = ("onnxruntime",)

    def identity(self) -> str:
        import onnxscript

        return f"onnxscript {onnxscript.__version__}"

    def compile(self, program: ExportedProgram, folder: Path, settings: Settings) -> None:
        torch.onnx.export(program, f=folder / "model.onnx", optimize=True, external_data=True, verbose=False)

    def load(self, folder: Path, case: Case, args: tuple[Tensor, ...]) -> Call:
        import onnxruntime as ort

        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = case.settings.threads
        options.inter_op_num_threads = 1
        options.log_severity_level = 3  # errors only
        session = ort.InferenceSession(folder / "model.onnx", options, providers=["CPUExecutionProvider"])
        inputs = {info.name: x for info, x in zip(session.get_inputs(), args, strict=True)}
        if case.settings.dtype == "bfloat16":  # which NumPy lacks
            values = {name: ort.OrtValue.from_dlpack(x) for name, x in inputs.items()}
            return partial(session.run_with_ort_values, None, values)
        return partial(session.run, None, {name: x.numpy() for name, x in inputs.items()})

    def tensors(self, results: Any) -> list[Tensor]:
        return [torch.from_dlpack(result) for result in results]


class AtenAOT(Compiler):
    modules = ("aten_aot",)

    def __init__(self, title: str) -> None:
        self.title = title

    def compile(self, program: ExportedProgram, folder: Path, settings: Settings) -> None:
        import aten_aot

        aten_aot.compile(program, target=settings.target).save(folder / "model.aot")

    def load(self, folder: Path, case: Case, args: tuple[Tensor, ...]) -> Call:
        import aten_aot

        return partial(aten_aot.load(folder / "model.aot"), *args)


RUNNERS: dict[str, Runner] = {
    "eager": Eager(),
    "aotinductor": AOTInductor("AOTInductor"),
    "aotinductor_tuned": AOTInductor("AOTInductor, autotuned", max_autotune=True),
    "onnxruntime": OnnxRuntime(),
    OURS: AtenAOT("aten-aot"),
    BASELINE: AtenAOT("baseline"),
}
