"""What PyTorch knows of a tensor or a generator, and has no public name for."""

import functools
from typing import Any

import torch
from torch import Tensor, _prims_common
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.utils._python_dispatch import _disable_current_modes

# The functions that tell a view from a copy, as a TorchFunctionMode is given them.
VIEW_TESTS = (Tensor._is_view, Tensor._base.__get__)  # type: ignore[union-attr]


def is_opaque(tensor: Tensor) -> bool:
    """Sparse, quantized or nested: it has no strides."""
    return tensor.layout != torch.strided or tensor.is_quantized or tensor.is_nested


def storage_id(tensor: Tensor) -> int:
    """Equal for live tensors that share memory, fake ones too. An opaque tensor shares with none."""
    return id(tensor) if is_opaque(tensor) else tensor.untyped_storage()._cdata


def bytes_in(storage: torch.UntypedStorage) -> Tensor:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


def write_count(tensor: Tensor) -> int:
    """It grows with each write to the tensor or a view of it. Inference mode does not count."""
    return 0 if tensor.is_inference() else tensor._version


def attributes_of(tensor: Tensor) -> dict[str, Any]:
    """Return what has been set on the tensor, and not by PyTorch. A subclass's attributes are its own."""
    if type(tensor) not in (Tensor, torch.nn.Parameter, FakeTensor):
        return {}
    own = _attributes_of_fakes() if isinstance(tensor, FakeTensor) else ()
    marks = ("_is_param", "_is_buffer", "persistent", "_dynamo_", "_has_dynamo_")
    return {
        name: value for name, value in vars(tensor).items() if name not in own and not name.startswith(marks)
    }


def copy_attributes(source: Tensor, target: Tensor) -> None:
    vars(target).update(attributes_of(source))


@functools.cache
def _attributes_of_fakes() -> set[str]:
    with _disable_current_modes(), torch._C.DisableTorchFunction(), FakeTensorMode():
        return set(vars(torch.empty(0)))


def is_surely_dense(tensor: Tensor) -> bool:
    """Tell whether the elements fill a block of memory, each once. It is False where data would decide."""
    return _prims_common.is_non_overlapping_and_dense_or_false(tensor)


def is_surely_contiguous(tensor: Tensor) -> bool:
    return _prims_common.is_contiguous_or_false(tensor)


def memory_format_of(tensor: Tensor) -> torch.memory_format:
    """Return the format that an operator gives a result that is like the tensor."""
    return _prims_common.suggest_memory_format(tensor)


def generator_id(generator: Any) -> int:
    """Several Python objects may stand for one generator, as after an export."""
    return int(generator._cdata)


def is_default_generator(generator: Any) -> bool:
    defaults = (torch.default_generator, *torch.cuda.default_generators)
    return generator_id(generator) in map(generator_id, defaults)
