"""What a model keeps of a call's dynamic sizes must not show in the next call."""

import pytest
import torch
from torch import nn

import aten_aot

SIZES = ({0: torch.export.Dim.AUTO},)


class Cached(nn.Module):
    def __init__(self, step):
        super().__init__()
        self.step, self.longest, self.table = step, 0, None
        self.frequencies = nn.Buffer(torch.tensor([1.0, 0.1]))

    def forward(self, x):
        return self.step(self, x, x.size(0))


def angles(self, n):
    positions = torch.arange(n).float()
    return torch.cat([torch.outer(positions, self.frequencies)] * 2, -1)


def growing(make, read=lambda table, n: table[:n]):
    def step(self, x, n):
        if n > self.longest:
            self.longest, self.table = n, make(self, n)
        return x * read(self.table, n)

    return step


def filled_in_place(self, n):
    table = torch.zeros(n, 4)
    table[:, ::2] = torch.arange(n).unsqueeze(1).sin()
    return table


def pair_that_is_measured(self, x, n):
    if self.table is None or self.table[0].size(0) < n:
        self.table = angles(self, n).cos(), angles(self, n).sin()
    return x * self.table[0][:n] + self.table[1][:n]


def mask(self, x, n):
    if self.table is None or self.table.size(0) < n:
        self.table = torch.ones(n, n).tril()
    return self.table[:n, :n] @ x


def made_for_each_size(self, x, n):
    if self.table is None or self.table.size(0) != n:
        self.table = angles(self, n).softmax(0)
    return x * self.table


def filled_once(self, x, n):
    if self.table is None:
        self.table = angles(self, n)
    return x * self.table[:n]


def shortest(self, x, n):
    self.longest = min(self.longest or n, n)
    return x * self.longest


def scale_of_the_first_call(self, x, n):
    if self.table is None:
        self.table = 1 / n
    return x * self.table


HARMLESS = {
    "rotary": growing(lambda self, n: angles(self, n).cos()),
    "with room": growing(lambda self, n: angles(self, 2 * n)),
    "filled in place": growing(filled_in_place),
    "pair": pair_that_is_measured,
    "mask": mask,
    "for each size": made_for_each_size,
}
CARRIED = {
    "dynamic NTK": growing(lambda self, n: angles(self, n) / (n / 2) ** 0.5),
    "static shape": growing(lambda self, n: torch.ones(4) / n, lambda table, n: table),
    "normalized": growing(lambda self, n: angles(self, n).softmax(0)),
    "read from the end": growing(angles, lambda table, n: table[-n:]),
    "summed": growing(lambda self, n: torch.ones(n, n) @ angles(self, n)),
    "filled once": filled_once,
    "shortest": shortest,
    "float": scale_of_the_first_call,
}


@pytest.mark.parametrize("name", HARMLESS)
def test_table_that_no_earlier_size_shows_in(name):
    model = Cached(HARMLESS[name])
    compiled = aten_aot.compile(model, (torch.randn(4, 4),), dynamic_shapes=SIZES)
    for x in (torch.randn(n, 4) for n in (5, 9, 3)):
        torch.testing.assert_close(compiled(x), model(x))


@pytest.mark.parametrize("name", CARRIED)
def test_size_of_an_earlier_call_is_refused(name):
    with pytest.raises(aten_aot.CompileError, match=r"test_caches.py:\d+: .* changes '(table|longest)'"):
        aten_aot.compile(Cached(CARRIED[name]), (torch.randn(4, 4),), dynamic_shapes=SIZES)


def test_static_size_is_the_same_in_every_call():
    model, x = Cached(CARRIED["dynamic NTK"]), torch.randn(4, 4)
    torch.testing.assert_close(aten_aot.compile(model, (x,))(x), model(x))


class Converted(nn.Module):
    """As torchvision's anchors are. The flag makes the compiler compare two calls."""

    def __init__(self, convert):
        super().__init__()
        self.convert, self.tables, self.is_ready = convert, [torch.tensor([1.0, 2.5])], False

    def forward(self, x):
        self.tables, self.is_ready = [self.convert(table, x) for table in self.tables], True
        return x * self.tables[0]


@pytest.mark.parametrize(
    "convert", [lambda t, x: t.to(dtype=x.dtype, device=x.device), lambda t, x: t.to(x.dtype).contiguous()]
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_conversion_that_each_call_repeats_is_no_state(convert, dtype):
    model, x = Converted(convert), torch.randn(2, dtype=dtype)
    compiled = aten_aot.compile(model, (x,))
    for _ in range(2):
        torch.testing.assert_close(compiled(x), model(x))


def test_a_slice_of_a_size_from_data_is_no_state():
    def step(self, x, n):
        self.longest = 1
        return x[x[:, 0] > 0][:, :1]

    model, x = Cached(step), torch.randn(9, 2)
    torch.testing.assert_close(aten_aot.compile(model, (x,))(x), model(x))
