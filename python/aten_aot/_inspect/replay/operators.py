"""Finds the operator that a call names, and says which ones a trace may not name."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from aten_aot._inspect.replay.calls import Unavailable
from aten_aot._torch.operators import OpOverload, overload_for, overload_schemas
from aten_aot._torch.schemas import parameters

# These libraries have operators on tensors, whose work is outside the tensors.
_OUTWARD_LIBRARY = re.compile(r".*c10d.*|_dtensor|symm_mem|fsdp|profiler|debugprims|streams|prim")
_INPUT_OR_OUTPUT = {"file", "save", "load", "print", "warn"}
_HANDLE = re.compile(r"__torch__|Any|PyObject|Storage|Stream|Future|RRef")


def refusal(name: str) -> str:
    """Return why `name` is no tensor operator, or "". One that this PyTorch lacks cannot run anyway."""
    library, base, overload = _split(name)
    if _INPUT_OR_OUTPUT & set(base.split("_")) and library == "aten":
        return "uses a file or the terminal"
    if _OUTWARD_LIBRARY.fullmatch(library):
        return "acts on the interpreter or on other processes"
    schemas = overload_schemas(library, base)
    reasons = list(map(_refuse_schema, [schemas[overload]] if overload in schemas else schemas.values()))
    return reasons[0] if reasons and all(reasons) else ""


def is_on_tensors(schema: torch.FunctionSchema) -> bool:
    return any("Tensor" in str(each.type) for each in (*schema.arguments, *schema.returns))


def _refuse_schema(schema: torch.FunctionSchema) -> str:
    types = " ".join(str(each.type) for each in schema.arguments)
    if not is_on_tensors(schema):
        return "neither takes nor returns a tensor"
    if _HANDLE.search(types):
        return "takes an object that is no tensor"
    # Only of ATen do we know what the strings mean. torchvision's image.read_file takes a path.
    if not schema.name.startswith("aten::") and re.search(r"\bstr\b", types):
        return "takes a string, which may name a file"
    return ""


def _split(name: str) -> tuple[str, str, str]:
    library, base, overload = (*name.split("."), "")[:3]
    return library, base, overload


def resolve(name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> OpOverload:
    """An overload that is retired or left out becomes the one that takes these arguments."""
    library, base, overload = _split(name)
    schemas = overload_schemas(library, base)
    if not schemas:
        hint = "" if library == "aten" else ". If it is a custom one, name its module with --import"
        raise Unavailable(f"PyTorch {torch.__version__} has no operator {library}.{base}{hint}")
    if overload not in schemas:
        if (overload := overload_for(library, base, args, kwargs) or "") not in schemas:
            reason = f"PyTorch {torch.__version__} has no {name}, and no other overload takes these arguments"
            raise Unavailable(reason)
        if reason := _refuse_schema(schemas[overload]):
            raise Unavailable(f"{library}.{base}.{overload} {reason}")
    op: OpOverload = getattr(getattr(getattr(torch.ops, library), base), overload)
    return op


def with_device(
    op: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any], device: str
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Whichever device a call names, it means the one that it is replayed on."""
    names = [parameter.name for parameter in parameters(op)]
    devices = {parameter.name for parameter in parameters(op) if "Device" in str(parameter.type)}

    def moved(name: str, value: Any) -> Any:
        return torch.device(device) if name in devices and value is not None else value

    if len(args) > len(names):
        raise Unavailable(f"{op} takes at most {len(names)} arguments, but the call has {len(args)}")
    return tuple(map(moved, names, args)), {name: moved(name, value) for name, value in kwargs.items()}
