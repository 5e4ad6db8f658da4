"""How an nn.Module keeps its tensors."""

from typing import Any

from torch import nn

# The attributes that hold a module's registered tensors, and all that is registered.
TENSOR_TABLES = ("_buffers", "_parameters")
TABLES = ("_modules", *TENSOR_TABLES)
EXTRA_STATE = nn.modules.module._EXTRA_STATE_KEY_SUFFIX  # its name in a state dict
# A recurrent layer lists its parameters again whenever export has replaced them.
DERIVED_ATTRIBUTES = ("_flat_weights", "_flat_weight_refs")


def tensor_tables(module: nn.Module) -> list[dict[str, Any]]:
    """Return its own buffers and parameters. Unlike named_buffers, these list what is tied or None."""
    return [vars(module)[name] for name in TENSOR_TABLES]
