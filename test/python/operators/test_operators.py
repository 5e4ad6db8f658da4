import functools
import operator
import subprocess

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import aten_aot
from aten_aot import _compiler
from aten_aot._importer.formulas import FORMULAS
from aten_aot._torch import schemas
from aten_aot._torch.operators import is_composite
from operators import (
    contractions,
    elementwise,
    formulas,
    gradients,
    indexing,
    layers,
    movement,
    reductions,
    resizing,
    sampling,
    scans,
)
from support import assert_matches

MODULES = (
    sampling,
    formulas,
    contractions,
    elementwise,
    movement,
    gradients,
    indexing,
    reductions,
    scans,
    layers,
    resizing,
)
TABLES = [table for module in MODULES for table in module.TABLES]

# The importer rewrites these into other operators, so only a file typed by hand holds them.
TYPED_BY_HAND = """
func.func @main(%x: tensor<4x6xf32>) -> (tensor<3x2xf16>, tensor<3x3xf32>) {
  %0 = aten.reshape %x, [3, -1] : (tensor<4x6xf32>) -> tensor<3x8xf32>
  %1 = aten._unsafe_view %0, [3, 8] : tensor<3x8xf32>
  %2:2 = aten.unsafe_split %1, 5, 1 : (tensor<3x8xf32>) -> (tensor<3x5xf32>, tensor<3x3xf32>)
  %3:2 = aten.unsafe_split_with_sizes %2#0, [3, 2], 1
      : (tensor<3x5xf32>) -> (tensor<3x3xf32>, tensor<3x2xf32>)
  %4 = aten.to %3#1, f16 : (tensor<3x2xf32>) -> tensor<3x2xf16>
  %5 = aten.add %2#1, %3#0 : tensor<3x3xf32>
  return %4, %5 : tensor<3x2xf16>, tensor<3x3xf32>
}
"""


@pytest.mark.filterwarnings("ignore:.*degrees of freedom")  # the variance of one element
@pytest.mark.parametrize("table", TABLES, ids=lambda table: table.name)
def test_matches_eager(check, table):
    function, (args, *more_args), shapes = table.build()
    compiled = check(function, args, dynamic_shapes=shapes, more_args=more_args, **table.options)
    # Watching the dispatcher is not enough here, since that allows copies and views.
    assert table.options.get("may_fall_back") or not compiled.report().fallbacks


def test_operators_typed_by_hand(tmp_path):
    (tmp_path / "model.mlir").write_text(TYPED_BY_HAND)
    subprocess.run([_compiler._executable(), "--no-fallback", tmp_path / "model.mlir"], check=True)
    x = torch.randn(3, 8)
    cast, total = aten_aot.load(tmp_path / "model.aot")(x.view(4, 6))
    assert_matches(cast, x[:, 3:5].half(), exact=True)
    assert_matches(total, x[:, 5:] + x[:, :3], exact=True)


class DeclaredCalls(TorchDispatchMode):
    """Collects the overloads that a function calls, looking inside composites as the importer does."""

    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        is_declared = str(op) in _compiler.declared_operators()
        self.seen.add(str(schemas.with_declared_aliasing(op)))
        if is_composite(op) and (not is_declared or schemas.viewed_argument(op)):
            with self:
                return op.decompose(*args, **kwargs or {})
        return op(*args, **kwargs or {})


@functools.cache
def overloads_in_tables():
    calls = DeclaredCalls()
    with torch.inference_mode():  # autograd would expand composites
        for table in TABLES:
            function, (args, *_), _ = table.build()
            with calls:
                function(*args)
    return calls.seen


def test_every_declared_overload_and_formula_has_a_case():
    declared = [name for name, op in _compiler.declared_operators().items() if f"{op} " not in TYPED_BY_HAND]
    assert not {*declared, *map(str, FORMULAS)} - overloads_in_tables()


CORE_OPERATORS_WITHOUT_KERNELS = {
    "they draw from eager's random stream": "native_dropout rand randn randperm",
    "a library does them better": "sort topk _fft_c2r _fft_r2c",
    "a size or a number depends on data": "nonzero _local_scalar_dense",
    "they only read sizes": "sym_is_contiguous sym_numel sym_size sym_storage_offset sym_stride",
    "the importer rewrites what writes an argument": "atan2.out resize_ _native_batch_norm_legit.default",
}


def test_core_operators_compile():
    """A table's case passes only if nothing in it falls back."""
    names = (
        name.removeprefix("aten::") for name in torch._C._dispatch_get_all_op_names() if "aten::" in name
    )
    overloads = (
        operator.attrgetter(name if "." in name else f"{name}.default")(torch.ops.aten) for name in names
    )
    core = {str(op) for op in overloads if torch.Tag.core in op.tags}
    assert len(core) > 150
    missing = {name.removeprefix("aten.") for name in core - overloads_in_tables()}
    excused = " ".join(CORE_OPERATORS_WITHOUT_KERNELS.values()).split()
    assert {name if name in excused else name.partition(".")[0] for name in missing} == set(excused)
