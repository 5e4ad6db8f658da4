"""The ways to run a model. Each is called through its public Python interface, and allocates its results."""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor
from torch.export import ExportedProgram
from torch.utils._pytree import tree_leaves

from . import int8_kernels, qdq
from .case import INT8, Case, Settings, cast_inputs
from .telemetry import import_quietly

OURS = "aten_aot"
BASELINE = "baseline"  # the aten-aot of another checkout
OURS_F32 = "aten_aot_f32"  # on the f32 model, in a race of narrower ones
Call = Callable[[], Any]
Form = Literal["as it is", "in f32", "for ONNX Runtime's int8 kernels"]


class Runner(ABC):
    title: str
    modules: tuple[str, ...] = ()  # what `load` imports, which is no part of a model's memory

    @abstractmethod
    def load(self, folder: Path, case: Case, args: tuple[Tensor, ...]) -> Call:
        """Return a function that runs the model on `args`."""

    def tensors(self, results: Any) -> list[Tensor]:
        return tree_leaves(results)

    def examine(self, folder: Path, case: Case, call: Call) -> str | None:
        """What a reader should know of how `call` computes. Raise if that is no fair race."""
        return None


class Compiler(Runner):
    def identity(self) -> str | None:
        """Everything besides the case that the compiled files depend on, or None to keep no files."""
        return None

    def form(self, case: Case) -> Form:
        """How this compiler's users would give it the model."""
        return "as it is"

    def export(self, case: Case) -> ExportedProgram:
        match self.form(case):
            case "in f32":
                return case.export(case.widened(), torch.float32)
            case "for ONNX Runtime's int8 kernels":
                return case.export(qdq.for_onnx_runtime(case.module, case.calibration()))
        return case.export()

    @abstractmethod
    def compile(self, program: ExportedProgram, folder: Path, settings: Settings) -> None:
        """Write the files that `load` reads, using no cache."""


class Eager(Runner):
    title = "eager"

    def load(self, folder: Path, case: Case, args: tuple[Tensor, ...]) -> Call:
        if case.settings.dtype == INT8:
            raise int8_kernels.SimulatedError("eager has no int8 kernels for a PT2E model")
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
        if settings.dtype == INT8:  # the import registers the passes that lower to oneDNN's int8 kernels
            import torchao.quantization.pt2e.quantizer.x86_inductor_quantizer  # noqa: F401
        with torch.no_grad(), fresh_cache():
            path = str(folder / "model.pt2")
            aoti_compile_and_package(program, package_path=path, inductor_configs=dict(self.options))

    def load(self, folder: Path, case: Case, args: tuple[Tensor, ...]) -> Call:
        from torch._inductor import aoti_load_package

        # The flag drops the locks between concurrent callers. Kernels still use every thread.
        return partial(aoti_load_package(str(folder / "model.pt2"), run_single_threaded=True), *args)

    def examine(self, folder: Path, case: Case, call: Call) -> str | None:
        if case.settings.dtype != INT8:
            return None
        return int8_kernels.require(int8_kernels.in_inductor(folder / "model.pt2"), case.module)


class OnnxReader(Compiler):
    """Those that take the same form of a model share its files in the cache."""

    def identity(self) -> str:
        import onnxscript

        return f"onnxscript {onnxscript.__version__}"

    def compile(self, program: ExportedProgram, folder: Path, settings: Settings) -> None:
        torch.onnx.export(program, f=folder / "model.onnx", optimize=True, external_data=True, verbose=False)


class OnnxRuntime(OnnxReader):
    title = "ONNX Runtime"
    modules = ("onnxruntime",)

    def form(self, case: Case) -> Form:
        return "for ONNX Runtime's int8 kernels" if case.settings.dtype == INT8 else "as it is"

    def load(self, folder: Path, case: Case, args: tuple[Tensor, ...]) -> Call:
        ort = import_quietly("onnxruntime")
        session = self._session(folder, case.settings)
        inputs = {info.name: x for info, x in zip(session.get_inputs(), args, strict=True)}
        if case.settings.dtype == "bfloat16":  # which NumPy lacks
            values = {name: ort.OrtValue.from_dlpack(x) for name, x in inputs.items()}
            return partial(session.run_with_ort_values, None, values)
        return partial(session.run, None, {name: x.numpy() for name, x in inputs.items()})

    def tensors(self, results: Any) -> list[Tensor]:
        return [torch.from_dlpack(result) for result in results]

    def examine(self, folder: Path, case: Case, call: Call) -> str | None:
        if case.settings.dtype != INT8:
            return None
        with tempfile.TemporaryDirectory() as scratch:
            optimized = Path(scratch) / "model.onnx"
            self._session(folder, case.settings, optimized)
            return int8_kernels.require(int8_kernels.in_onnx_runtime(optimized), case.module)

    def _session(self, folder: Path, settings: Settings, optimized: Path | None = None) -> Any:
        ort = import_quietly("onnxruntime")
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = settings.threads
        options.inter_op_num_threads = 1
        options.log_severity_level = 3  # errors only
        if optimized:
            options.optimized_model_filepath = str(optimized)
        # This one would turn a quantized MatMul into a Gemm with a float bias, which runs in floats.
        disabled = ["MatMulAddFusion"] if settings.dtype == INT8 else []
        return ort.InferenceSession(
            folder / "model.onnx", options, providers=["CPUExecutionProvider"], disabled_optimizers=disabled
        )


class OpenVINO(OnnxReader):
    title = "OpenVINO"
    modules = ("openvino",)

    def form(self, case: Case) -> Form:
        """It narrows an f32 graph itself, as its hint says."""
        return "in f32" if case.settings.float_dtype.itemsize == 2 else "as it is"

    def load(self, folder: Path, case: Case, args: tuple[Tensor, ...]) -> Call:
        config = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": case.settings.threads,
            "ENABLE_HYPER_THREADING": True,  # or it would take fewer threads than the others
            "INFERENCE_PRECISION_HINT": self._precision(case),  # unasked, it takes bf16 where it can
        }
        compiled = import_quietly("openvino").Core().compile_model(folder / "model.onnx", "CPU", config)
        if self.form(case) == "in f32":
            args = cast_inputs(args, torch.float32)
        return partial(compiled, [x.numpy() for x in args], share_inputs=True)

    def tensors(self, results: Any) -> list[Tensor]:
        return [torch.from_numpy(result) for result in results.to_tuple()]

    def examine(self, folder: Path, case: Case, call: Call) -> str | None:
        assert isinstance(call, partial)
        compiled: Any = call.func
        if case.settings.dtype == INT8:
            return int8_kernels.require(int8_kernels.in_openvino(compiled), case.module)
        used = compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()
        return None if used == self._precision(case) else f"computes in {used} on this CPU"

    def _precision(self, case: Case) -> str:
        if case.settings.dtype == "float64":
            raise NotImplementedError("OpenVINO does not compute in f64")
        return {"bfloat16": "bf16", "float16": "f16"}.get(case.settings.dtype, "f32")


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
    "openvino": OpenVINO(),
    OURS: AtenAOT("aten-aot"),
    OURS_F32: AtenAOT("aten-aot in f32"),
    BASELINE: AtenAOT("baseline"),
}
OUR_RUNNERS = {OURS, OURS_F32, BASELINE}
