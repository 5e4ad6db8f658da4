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
