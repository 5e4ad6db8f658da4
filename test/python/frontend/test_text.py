"""What the importer writes."""

import re

import pytest
import safetensors.torch
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

import aten_aot


def entry_point(text):
    return text.partition("func.func private")[0]


def test_declared_operator_is_written_like_its_call(imported):
    text = imported(lambda x: torch.add(x, x, alpha=2), torch.randn(3))
    assert "aten.add %0, %0, alpha = 2 : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>" in text


def test_location_names_the_operator_that_the_model_called(imported):
    class Model(nn.Module):
        def forward(self, x):
            return (x * 2).relu_()

    line = Model.forward.__code__.co_firstlineno + 1
    place = re.escape(f'loc("aten.relu_.default"("relu_"("test_text.py":{line}:0)))')
    assert re.search(rf"aten\.relu .* {place}", imported(Model(), torch.randn(3)))


def test_trivial_composites_become_declared_operators(imported):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Dropout(), nn.ReLU(True))

        def forward(self, x):
            low, high = F.pad(self.layers(x), (1, 1)).transpose(1, 2).contiguous().chunk(2, -1)
            return F.layer_norm((low * high).flatten(1), (48,)).softmax(-1).reshape(-1).to(torch.half)

    assert "aten.call" not in imported(Model().eval(), torch.randn(2, 3, 6, 6))


def test_decomposition_is_written_once_for_each_signature(imported):
    def fn(x, y):
        return F.softshrink(x) + F.softshrink(x * 2), F.softshrink(y)

    text = imported(fn, torch.randn(3), torch.randn(4))
    first, second, third = re.findall(r"decomposition = (@[\w.]+)", entry_point(text))
    assert first == second != third


def test_decomposition_recovers_its_sizes(check):
    def fn(x):
        return torch.einsum("bij,bik->bjk", x, x), F.pixel_shuffle(torch.cat([x, x]), 1), F.glu(x)

    shapes = ({0: Dim("batch", min=2), 1: Dim("rows", min=2)},)
    more = ((torch.randn(5, 2, 4),),)
    check(fn, (torch.randn(3, 6, 4),), dynamic_shapes=shapes, more_args=more, may_fall_back=True)


def test_recurrent_layer_stays_whole(imported):
    text = imported(nn.LSTM(3, 4), torch.randn(5, 2, 3))
    assert text.count("aten.call") == 1 and '"aten.lstm.input"' in text


def test_only_attention_with_dropout_is_effectful(imported):
    x = torch.randn(1, 2, 3, 4)
    assert "effectful" not in imported(lambda q: F.scaled_dot_product_attention(q, q, q), x)
    assert "effectful" in imported(lambda q: F.scaled_dot_product_attention(q, q, q, dropout_p=0.5), x)


def test_tied_weights_are_stored_once_under_all_names(imported, tmp_path):
    model = nn.Sequential(nn.Embedding(10, 8), nn.Linear(8, 10, bias=False))
    model[1].weight = model[0].weight
    text = imported(model, torch.tensor([1, 2]))
    assert text.count("aten.global") == 1 and '"0.weight"' in text and '"1.weight"' in text
    (stored,) = safetensors.torch.load_file(tmp_path / "model.safetensors").values()
    assert torch.equal(stored, model[0].weight)


def test_weights_file_holds_every_dtype_and_layout(imported, tmp_path):
    model = nn.Identity()
    for index, dtype in enumerate([torch.bool, torch.uint8, torch.bfloat16, torch.float64, torch.complex64]):
        model.register_buffer(f"b{index}", (torch.rand(3, 5) * 9).to(dtype).t()[1:])
    model.register_buffer("empty", torch.empty(0, 2))
    imported(model, torch.randn(2))
    stored = safetensors.torch.load_file(tmp_path / "model.safetensors")
    torch.testing.assert_close(stored, dict(model.state_dict()), rtol=0, atol=0)


def test_names_from_a_model_stay_text():
    name = 'a"b\\c\n%0 é'

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer(name, torch.randn(3))

        def forward(self, items, mode):
            return {name: items[name] + getattr(self, name)}

    args = {name: torch.randn(3)}, 'say "%1" \\ é'
    model = Model()
    compiled = aten_aot.compile({name: torch.export.export(model, args)})
    torch.testing.assert_close(compiled.run(name, *args), model(*args))


def test_an_unknown_higher_order_operator_is_refused_by_name():
    program = torch.export.export(nn.ReLU(), (torch.randn(3),))
    node = next(node for node in program.graph.nodes if node.op == "call_function")
    node.target = torch.ops.higher_order.executorch_call_delegate
    with pytest.raises(aten_aot.CompileError, match=r"higher_order\.executorch_call_delegate.*not supported"):
        aten_aot.compile(program)


def test_weights_without_data_are_refused(imported):
    with torch.device("meta"):
        model, x = nn.Linear(2, 2), torch.randn(2)
    with pytest.raises(aten_aot.CompileError, match="'weight' has no data"):
        imported(model, x)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_vmap_is_resolved(check):
    check(torch.vmap(lambda row: row - row.sum()), (torch.randn(3, 4),))
