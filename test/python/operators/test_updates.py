"""Indices out of range, and scatters into tensors that outlive the call."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import aten_aot
from support import Function


class Cache(nn.Module):
    def __init__(self):
        super().__init__()
        self.rows = nn.Buffer(torch.zeros(2, 64, 24))

    def forward(self, position, new):
        self.rows.index_copy_(1, position, new)
        return self.rows.sum(1)


def load(model, args, target, folder):
    aten_aot.compile(model, args, target=target, fallback=False).save(folder / "model.aot")
    return aten_aot.load(folder / "model.aot", simulate=target != "cpu")


@pytest.mark.parametrize(
    ("function", "bad"),
    [
        pytest.param(lambda x, i: F.embedding(i, x), -1, id="embedding"),
        pytest.param(lambda x, i: x[i], 5, id="index"),
        pytest.param(lambda x, i: x[:, i], -9, id="negative_index"),
        pytest.param(lambda x, i: x.gather(1, i[None]), 2**40, id="gather"),
        pytest.param(lambda x, i: x.index_put((i,), x[0]), 2**32, id="index_put"),
        pytest.param(lambda x, i: x.scatter(0, i[None], 1), -1, id="scatter"),
    ],
)
def test_index_out_of_range_raises_and_the_model_goes_on(target, tmp_path, function, bad):
    x, good = torch.randn(5, 8), torch.tensor([1, 4, 0])
    compiled = load(Function(function), (x, good), target, tmp_path)
    wrong = torch.tensor([1, 4, bad])
    with pytest.raises((IndexError, RuntimeError)) as eager:
        function(x, wrong)
    with pytest.raises(eager.type if target == "cpu" else (IndexError, RuntimeError), match="index out of"):
        compiled(x, wrong)
    assert torch.equal(compiled(x, good), function(x, good))


def test_cache_is_updated_in_place(check):
    calls = [(torch.tensor([n, 63 - n]), torch.randn(2, 2, 24)) for n in range(3)]
    # The update and the sum. A copy of the cache would be a third.
    check(Cache(), calls[0], more_args=calls[1:], kernels=2)


def test_bad_index_leaves_the_cache_alone(target, tmp_path):
    new = torch.ones(2, 1, 24)
    compiled = load(Cache(), (torch.tensor([3]), new), target, tmp_path)
    with pytest.raises((IndexError, RuntimeError)):
        compiled(torch.tensor([64]), new)
    assert not compiled.state()["rows"].any()


def test_update_of_an_input_whose_old_content_is_read(check):
    def function(x, index):
        before = x * 2
        x[index] = x.flip(0)[:2]
        return before, x + 1

    check(function, (torch.randn(6, 9), torch.tensor([5, 1])), exact=True)


def test_updated_input_and_a_copy_of_it_do_not_share_storage(check):
    def function(x, index, new):
        updated = x.index_put((index,), new)
        x.copy_(updated)
        return updated

    check(function, (torch.randn(6, 9)[1:], torch.tensor([4, 1]), torch.randn(2, 9)), exact=True)


def test_renorm_rounds_its_factor_as_eager_does(check):
    def function(table, indices):
        return torch.embedding_renorm_(table.clone(), indices, 1.0, 2.0)

    check(function, (torch.randint(-9, 9, (40, 5)).bfloat16(), torch.arange(40)), exact=True)
