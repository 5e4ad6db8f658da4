"""What the code in each of PyTorch's files is to a trace."""

import os

import torch

_FOLDER = torch.__path__[0] + os.sep
_MACHINERY = ("_", "autograd/", "export/", "fx/", "utils/")
# Dynamo evaluates the model's expressions here.
_EVALUATORS = ("_dynamo/symbolic_convert.py", "_dynamo/utils.py", "_dynamo/variables/", "_tensor.py")

# These only pass a call on.
RELAYS = tuple(_FOLDER + name for name in ("__init__.py", "overrides.py", "_export/non_strict_utils.py"))
# Export calls the model from here.
EXPORTER = _FOLDER + "export/_trace.py"
# It makes the calls of a graph.
INTERPRETER = _FOLDER + "fx/interpreter.py"


def is_pytorch(file: str) -> bool:
    return file.startswith(_FOLDER)


def acts_for_model(file: str) -> bool:
    """PyTorch's layers do, and its operators' shape rules do not."""
    name = file.removeprefix(_FOLDER)
    return name.startswith(_EVALUATORS) or not name.startswith(_MACHINERY)


def is_graph_code(file: str) -> bool:
    """Tell whether this is the forward method that a GraphModule has generated."""
    return file.startswith("<eval_with_key>")
