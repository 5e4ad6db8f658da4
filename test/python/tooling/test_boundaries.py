"""The structure of the Python package: no import cycle, and one adapter for PyTorch's private names."""

import ast
import graphlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

import aten_aot

PACKAGE = Path(aten_aot.__file__).parent
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (*PACKAGE.rglob("*.pyi"), *PACKAGE.rglob("*.py"))  # an extension has only a stub
}
# These are private although their names do not say so.
INTERNALS = {"fake_mode", "impl_aten", "py_kernels", "pytype", "shape_env", "var_to_range"}
# Of named tuples, sys and CompiledModel.
NOT_PYTORCHS = {"_asdict", "_fields", "_make", "_replace", "_getframe", "_model"}


def is_adapter(module):
    return f"{module}.".startswith("aten_aot._torch.")


def imports_of(source):
    """Those in functions and under TYPE_CHECKING count too."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            for alias in node.names:
                yield inner if (inner := f"{node.module}.{alias.name}") in MODULES else node.module


def is_private(name):
    return name in INTERNALS or (re.fullmatch(r"_[A-Za-z]\w*", name) and name not in NOT_PYTORCHS)


def trespasses(source):
    """ruff's rule for private members would also refuse operators, such as aten._softmax."""
    tree, from_torch = ast.parse(source), {"torch"}
    for node in ast.walk(tree):
        match node:
            case ast.ImportFrom(str(module), names) if module.partition(".")[0] == "torch":
                from_torch |= {alias.asname or alias.name for alias in names}
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(owner, _, ast.Store() | ast.Del()) | ast.Call(
                ast.Name("setattr"), [owner, *_]
            ) if ast.unparse(owner).partition(".")[0] in from_torch:
                yield node
            case ast.Import() | ast.ImportFrom() if re.match(
                r"\w+ torch\b.*[ .]_[A-Za-z]", ast.unparse(node)
            ):
                yield node
            case ast.Attribute(ast.Attribute(_, "node"), "expr" | "hint"):
                yield node
            case ast.Attribute(owner, name) if is_private(name):
                if not re.fullmatch(r"self|cls|super\(\)|_?aten|torch\.ops(\.\w+)?", ast.unparse(owner)):
                    yield node
            case ast.Call(ast.Name("getattr" | "hasattr"), [_, ast.Constant(name), *_]) if is_private(name):
                yield node


def test_no_module_imports_itself_through_others():
    graph = {name: {*imports_of(path.read_text())} & MODULES.keys() for name, path in MODULES.items()}
    assert "aten_aot._importer" in graph["aten_aot._api"]  # in a function
    graphlib.TopologicalSorter(graph).prepare()  # its error lists the cycle


def test_the_adapter_imports_nothing_else_of_the_package():
    imported = {
        each for name in filter(is_adapter, MODULES) for each in imports_of(MODULES[name].read_text())
    }
    assert all(map(is_adapter, imported & MODULES.keys()))


def test_only_the_adapter_touches_private_names_or_patches():
    found = [
        f"{path}:{node.lineno}: {ast.unparse(node)}"
        for name, path in MODULES.items()
        if not is_adapter(name)
        for node in trespasses(path.read_text())
    ]
    assert not found


@pytest.mark.parametrize(
    "source",
    [
        "op._schema",
        "self._op._schema",
        "torch._C.Graph",
        "getattr(x, '_base')",
        "size.node.expr",
        "op.py_kernels",
        "from torch._ops import OpOverload",
        "torch.Tensor.add = add",
        "from torch import nn; setattr(nn.Module, 'to', to)",
    ],
)
def test_a_trespass_is_found(source):
    assert list(trespasses(source))


def test_importing_the_package_loads_no_tracer():
    heavy = {"sympy", "torch._dynamo", "torch._inductor", "torch.fx.experimental.symbolic_shapes"}
    code = f"import sys, aten_aot; assert not sys.modules.keys() & {heavy}"
    subprocess.run([sys.executable, "-c", code], check=True)
