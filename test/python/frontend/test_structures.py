"""Arguments and results keep the structure that they have in Python."""

import dataclasses
import json
from typing import NamedTuple

import pytest
import torch
from torch import nn

import aten_aot
from aten_aot._signature import Signature
from benchmarks.workloads import Function


class Box(NamedTuple):
    low: torch.Tensor
    high: torch.Tensor


@dataclasses.dataclass
class Detection:
    box: Box
    score: torch.Tensor
    label: torch.Tensor | None = None


torch.export.register_dataclass(Detection, serialized_type_name="frontend.Detection")


class Nested(nn.Module):
    def forward(self, x, extras, *, scale, mode):
        y = (x + extras["bias"][0]) * scale if mode == "add" else x
        return [Detection(Box(y, y + 1), y.sum())], {3: y.max(0), (1, "a"): None, "text": "done", "n": 2.5}


@pytest.fixture(scope="module")
def nested():
    return aten_aot.compile(
        Nested(), (torch.ones(3), {"bias": [torch.ones(3)]}), {"scale": 2.0, "mode": "add"}
    )


def test_results_have_eagers_structure(nested):
    args = torch.randn(3), {"bias": [torch.randn(3)]}
    got, want = nested(*args, mode="add", scale=2.0), Nested()(*args, scale=2.0, mode="add")
    assert repr(got) == repr(want)


def test_positional_argument_by_name_and_constants_left_out(nested):
    (detection,), _ = nested(extras={"bias": [torch.ones(3)]}, x=torch.ones(3))
    assert detection.score == 12


def test_inputs_and_results_are_named_by_path(nested):
    assert [input["name"] for input in nested._model.inputs()] == ["x", "extras.bias.0", "scale", "mode"]
    assert [output["name"] for output in nested._model.outputs()][:2] == ["0.0.box.low", "0.0.box.high"]


X = torch.ones(3)


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((X,), {}, "missing argument 'extras'"),
        ((X, {"bias": [X]}, 1), {}, "at most 2 positional arguments"),
        ((X, {"bias": [X]}), {"x": X}, "'x' was given twice"),
        ((X, {"bias": [X]}), {"other": 1}, "unexpected argument 'other'"),
        ((X, X), {}, "'extras' must be a dict, but is a Tensor"),
        ((X, {"bais": [X]}), {}, r"'extras' must have the keys \['bias'\], but has \['bais'\]"),
        ((X, {"bias": [X, X]}), {}, "'extras.bias' must have 1 items, but has 2"),
        (([X], {"bias": [X]}), {}, r"\bx\b"),
    ],
)
def test_wrong_structure_is_named(nested, args, kwargs, message):
    with pytest.raises(TypeError, match=message):
        nested(*args, **kwargs)


def test_baked_in_value_is_checked(nested):
    with pytest.raises(ValueError, match="scale"):
        nested(X, {"bias": [X]}, scale=3.0)


@pytest.mark.parametrize("value", [None, True, -7, 1e-05, float("inf"), "text"])
def test_each_kind_of_constant_input(value):
    compiled = aten_aot.compile(Function(lambda x, constant: (x + 1, constant)), (X, value))
    assert compiled(X, value)[1] == value


def test_class_as_an_argument():
    compiled = aten_aot.compile(Function(lambda d: d.box.high - d.score), (Detection(Box(X, X * 2), X * 3),))
    assert torch.equal(compiled(Detection(Box(X, X * 5), X)), X * 4)
    with pytest.raises(TypeError, match="must have the fields"):
        compiled(Detection(Box(X, X), X, label=X))


def signature(results, version=1):
    return Signature.from_json(
        json.dumps({"version": version, "parameters": {}, "positional": 0, "results": results})
    )


@pytest.mark.parametrize("kind", ["class", "namedtuple"])
def test_class_that_is_not_imported_gives_a_dict(kind):
    tree = {
        "kind": kind,
        "name": "absent:Output",
        "keys": ["a", "b"],
        "context": [],
        "children": [None, None],
    }
    assert signature(tree).result_builder()([1, 2]) == {"a": 1, "b": 2}


def test_bad_signature_is_refused():
    with pytest.raises(RuntimeError, match="newer"):
        signature(None, version=2)
    with pytest.raises(RuntimeError, match="malformed"):
        signature({"kind": "tuple"})
