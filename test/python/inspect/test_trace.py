"""Reading operator traces."""

import math

import pytest
import torch

from aten_aot import _notation
from aten_aot._inspect.replay.calls import TensorSpec
from aten_aot._inspect.replay.trace import read_trace

HEADING = "Operator: aten.add.Tensor\n"
TRACE = HEADING + "cnt: 3, ((T([2, 3], f16), T([3], f16, stride=(0,))), {'alpha': 2})\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        path = tmp_path / "trace.txt"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_trace(path)

    return read


@pytest.mark.parametrize(
    "text",
    [
        TRACE.replace("\n", "\r\n"),
        "\ufeff" + TRACE,
        "\n" + TRACE.replace("\n", "\n \t\n"),
        "  " + TRACE.replace(" ", " \t ").replace("\n", "  \n  "),
        "My model, 2 steps (f16)\nOperator: counts by shape\ncnt is per step\n=====\n" + TRACE,
        b"Mod\xe8le\n" + TRACE.encode(),
        TRACE.replace("stride=(0,)", "[0]").rstrip(),
        "Operator: counts for v1.2\n" + TRACE,
        TRACE.encode("utf-16"),
    ],
    ids=["crlf", "bom", "blank", "spaces", "titles", "latin title", "bare strides", "dotted title", "utf-16"],
)
def test_the_form_of_a_file_changes_nothing(read, text):
    (call,) = read(text)
    assert (call.operator, call.count, call.kwargs) == ("aten.add.Tensor", 3, {"alpha": 2})
    assert call.args == (TensorSpec((2, 3), torch.float16), TensorSpec((3,), torch.float16, (0,)))


def test_what_a_report_spells_is_read_back(read):
    numbers = [-math.inf, -1, 1e-05, 1 - 2j, True, None]
    names = {
        "dtype": torch.float8_e4m3fn,
        "layout": torch.strided,
        "format": torch.channels_last,
        "mode": "a'b",
    }
    text = _notation.spell_call([torch.empty(2, 3).T, [None, torch.tensor(1)], numbers], names)
    (call,) = read(f"{HEADING}cnt: 0, {text}")
    assert (call.args[2], call.kwargs, call.arguments) == (numbers, names, text)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cnt: 1, ((T([2], f32),), {}", "malformed"),
        ("cnt: -1, ((), {})", "expected 'Operator"),
        ("a stray line", "but found 'a stray line'"),
        ("cnt: 1, ((T([2], f32)), {})", "comma after a single"),
        ("cnt: 1, ((T([2], f33),), {})", "found 'f33'"),
        ("cnt: 1, ((T([-2], f32),), {})", "sizes must be"),
        ("cnt: 1, ((T([2], f32, [1, 1]),), {})", "1 sizes, but 2 strides"),
        ("cnt: 1, ((T([2]),), {})", "a tensor is"),
        ("cnt: 1, ((), {1: 2})", "must be strings"),
        ("cnt: 1, ((), {**{}})", "must be strings"),
        ("cnt: 1, ((9**9**9,), {})", "expected a tensor"),
        ("cnt: 1, ((torch.load,), {})", "expected a tensor"),
        ("cnt: 1, ((" + "9" * 30 + ",), {})", "64 bits"),
        ("cnt: 1, ((" + "[" * 50 + "]" * 50 + ",), {})", "too deeply"),
        ("cnt: 1, ((" + "-" * 100_000 + "1,), {})", "too deeply"),
        ("cnt: 1, ((\0,), {})", "null"),
        ("Operator: aten.add.Tensor()", "expected a name"),
        ("Operator: aten.from_file.default", "uses a file"),
        ("Operator: aten.from_file.retired", "uses a file"),
        ("Operator: aten.save.default", "uses a file"),
        ("Operator: aten._print.default", "terminal"),
        ("Operator: aten.add.int", "neither takes nor returns"),
        ("Operator: aten.set_.source_Storage", "no tensor"),
        ("Operator: prim.PythonOp.default", "interpreter"),
        ("Operator: _c10d_functional.all_reduce.default", "other processes"),
        ("Operator: trace_test.fetch.default", "may name a file"),
    ],
    ids=lambda value: ascii(value[:36]),
)
def test_a_bad_line_is_reported_with_its_number(read, line, message):
    with pytest.raises(ValueError, match=f"trace.txt, line 4: .*{message}"):
        read(f"{TRACE}\n{line}\n")


@pytest.mark.parametrize(
    "line",
    [
        "cnt: 5 ((T([2], f32),), {})",
        "CNT: many, ((), {})",
        "cnt 5, ((), {})",
        "cnt:",
        "count: 5, ((1, 2), {})",
        "# cnt: 5, ((), {})",
        "((T([2], f32),), {})",
    ],
)
def test_a_bad_call_is_no_title(read, line):
    with pytest.raises(ValueError, match="line 2: expected 'Operator"):
        read(f"A title\r\n{line}\r\n{TRACE}")


@pytest.mark.parametrize("heading", ["Operator aten.relu.default", "Operater: aten.relu", "Operator: relu"])
def test_a_bad_first_heading_is_named(read, heading):
    with pytest.raises(ValueError, match=f"line 3: a call needs .* but line 1 is '{heading}'"):
        read(f"{heading}\n\ncnt: 1, ((T([2], f32),), {{}})\n{TRACE}")


torch.library.define("trace_test::fetch", "(str place) -> Tensor")


def test_nothing_is_evaluated(read, tmp_path):
    with pytest.raises(ValueError, match="line 2"):
        read(f"{HEADING}cnt: 1, ((open({str(tmp_path / 'made')!r}, 'w'),), {{}})")
    assert not (tmp_path / "made").exists()


def test_calls_need_an_operator_and_a_trace_needs_calls(read):
    with pytest.raises(ValueError, match="line 1: a call needs"):
        read("cnt: 1, ((), {})")
    with pytest.raises(ValueError, match="holds no calls"):
        read("A title\n")
