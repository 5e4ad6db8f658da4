"""What AOTAutograd hands to a compiled graph, besides plain tensors."""

import pytest
import torch

from support import assert_matches

pytestmark = pytest.mark.filterwarnings("error:aten-aot")


@pytest.fixture(autouse=True)
def fresh_dynamo():
    torch._dynamo.reset()


@pytest.mark.parametrize("trains", [False, True])
def test_effects_are_ordered_by_tokens(trains):
    def model(x):
        return torch.linalg.inv(torch.linalg.cholesky(x)).sum()

    compiled = torch.compile(model, backend="aten_aot", fullgraph=True)
    x = (torch.eye(3) + 0.25).requires_grad_(trains)
    assert_matches(compiled(x).detach(), model(x).detach())
    if trains:
        assert_matches(*(torch.autograd.grad(run(x), x)[0] for run in (compiled, model)), normwise=True)
    with pytest.raises(RuntimeError, match="positive-definite"):
        compiled((-x).detach().requires_grad_(trains))


def test_written_columns_beside_others():
    compiled = torch.compile(lambda x, y: x.add_(y).sum(), backend="aten_aot")
    whole = torch.arange(48.0).view(2, 3, 8)
    expected = torch.cat([whole[..., :4] + whole[..., 4:], whole[..., 4:]], -1)
    assert compiled(whole[..., :4], whole[..., 4:]) == expected[..., :4].sum()
    assert torch.equal(whole, expected)
