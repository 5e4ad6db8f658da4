"""Complex, sparse and quantized tensors, and tensor subclasses: as inputs, values, results and weights."""

import pytest
import torch
import torch.ao.quantization.fx._decomposed  # defines the quantized_decomposed operators
import torch.nn.functional as F
from torch import nn
from torch.testing._internal.two_tensor import TwoTensor

import aten_aot
from support.round_trips import check_values, decomposed, reloaded

pytestmark = pytest.mark.filterwarnings("ignore:Sparse|ComplexHalf|torch.quantize_per_tensor")


class WithBuffers(nn.Module):
    def __init__(self, function, **buffers):
        super().__init__()
        self.function = function
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer)

    def forward(self, x):
        return self.function(self, x)


def sparse_forms(x):
    x = x.relu()
    return x.to_sparse(), x.to_sparse_csr(), x.to_sparse_csc(), x.to_sparse_bsr((2, 2))


def test_complex_values(target):
    def fn(z):
        z.real.mul_(2)
        z.conj()[2].add_(1j)
        return z * 2j + 1, z.abs() + 1, z.conj().imag, torch.fft.ifft(z).angle(), z.mH @ z, z.t()[1:]

    check_values(fn, (torch.randn(4, 6, dtype=torch.cfloat),), target=target)


def test_complex_and_packed_weights(target):
    def fn(self, x):
        self.wide.mul_(1j)
        products = self.wide * x, self.plain.conj() * x, self.narrow.to(torch.cfloat)
        return *products, self.pairs.view(torch.uint8) + x

    z = torch.randn(6, dtype=torch.cfloat)
    pairs = torch.arange(6).byte().view(torch.float4_e2m1fn_x2)
    model = WithBuffers(fn, wide=z.cdouble(), plain=z.conj(), narrow=z.chalf(), pairs=pairs)
    compiled = check_values(model, *[(torch.randn(6),)] * 2, target=target)
    torch.testing.assert_close(compiled.state(), {"wide": torch.view_as_real(model.wide)})


def test_sparse_inputs_and_results(target):
    def fn(x, *sparse):
        sparse[0].mul_(3)
        made = [form.to_dense() + 1 for form in sparse_forms(x)]
        return [form * 2 for form in sparse], (sparse[0] @ x.t()).relu(), made, (x + 1).to_sparse()

    check_values(fn, *[(x, *sparse_forms(x)) for x in torch.randn(2, 4, 6)], target=target)


def test_parts_of_a_sparse_tensor_have_their_real_length():
    check_values(
        lambda s: (s.values() * 2, s.indices() + 1), *[sparse_forms(x)[:1] for x in torch.randn(2, 4, 6)]
    )


def test_sparse_weights(target):
    def fn(self, x):
        return [(self.coo @ x).relu(), self.csr @ x + 1, self.csc.to_dense(), self.bsr.to_dense(), self.coo]

    model = WithBuffers(
        fn, **dict(zip(["coo", "csr", "csc", "bsr"], sparse_forms(torch.randn(4, 4)), strict=True))
    )
    x = torch.randn(4, 3)
    compiled = check_values(model, (x,), target=target)
    compiled(x)[-1]._values().zero_()
    torch.testing.assert_close(compiled(x), model(x))


def test_written_sparse_weight_is_refused():
    model = WithBuffers(lambda self, x: self.s.mul_(2) @ x, s=torch.eye(2).to_sparse())
    with pytest.raises(aten_aot.CompileError, match="'s' is a sparse weight"):
        aten_aot.compile(model, (torch.ones(2, 2),))


def test_values_that_export_takes_for_floats(target):
    def fn(x):
        quantized = torch.quantize_per_tensor(x * 2, 0.1, 3, torch.quint8)
        return quantized, quantized.relu().t().dequantize() + 1, x.to_mkldnn().relu().to_dense() + 1

    compiled = check_values(fn, (torch.randn(4, 6),), target=target)
    assert "aten.add.Tensor" not in [call.operator for call in compiled.report().fallbacks]


@pytest.mark.parametrize("steps", [[], [decomposed, reloaded]], ids=["exported", "decomposed"])
def test_decomposed_quantization(steps):
    ops, int8 = torch.ops.quantized_decomposed, (-128, 127, torch.int8)

    def fn(self, x):
        rounded = ops.dequantize_per_tensor(ops.quantize_per_tensor(x, 0.1, 3, *int8), 0.1, 3, *int8)
        y = F.linear(rounded, ops.dequantize_per_channel(self.weight, self.scales, self.zeros, 0, *int8))
        return y, ops.choose_qparams.tensor(x, -128, 127, 1e-5, torch.int8)

    weight = torch.randint(-9, 9, (3, 6), dtype=torch.int8)
    model = WithBuffers(fn, weight=weight, scales=torch.rand(3), zeros=torch.zeros(3).long())
    check_values(model, (torch.randn(4, 6),), steps=steps)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_weight_of_a_tensor_subclass():
    model = WithBuffers(lambda self, x: (self.pair * x).b + 1, pair=TwoTensor(torch.randn(6), torch.randn(6)))
    check_values(model, (torch.randn(4, 6),))
    assert isinstance(model.pair, TwoTensor)
