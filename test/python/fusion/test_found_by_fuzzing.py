"""One test for each kind of fault that random programs have found."""

import torch
from torch.export import Dim


def test_gather_is_laid_out_as_its_indices(check):
    def function(x, rows, columns):
        return x[rows], x[:, rows], x[:, :, rows], x[rows, :, columns], x[:, columns[0], rows]

    rows, columns = torch.randint(3, (5, 4)).T, torch.randint(3, (4, 5))
    check(function, (torch.randn(3, 4, 6), rows, columns), exact=True)


def test_index_fill_keeps_the_layout(check):
    def function(x, at):
        return x.permute(2, 0, 1).index_fill(0, at, 3), x.mT[::2].index_fill(1, at, x[0, 0, 0])

    check(function, (torch.randn(3, 4, 6), torch.tensor([2, 0])), exact=True)


def test_writes_to_inputs_with_gaps_or_overlaps(check):
    def function(rows, filled, gapped, windows):
        rows[1, 2:].add_(1)
        filled[:, 1:].zero_()
        gapped.unfold(1, 2, 3)[:, 1].neg_()
        gapped[0].unfold(0, 3, 1)[:2].fill_(7)
        windows[1].mul_(2)
        return rows * 2, gapped.sum(0), windows + 1

    broadcast = [torch.randn(5).expand(3, 5) for _ in range(2)]
    check(
        function, (*broadcast, torch.randn(2, 9)[:, :7], torch.randn(8).unfold(0, 4, 2)), may_fall_back=True
    )


def test_returned_slice_is_empty_below_the_sizes_that_export_assumes(check):
    more_args = [(torch.randn(count),) for count in (0, 1, 2)]
    check(lambda x: x[1:-1], (torch.randn(3),), dynamic_shapes=({0: Dim.AUTO},), more_args=more_args)


def test_returned_slice_that_export_sized_wrongly(check):
    more_args = [(torch.randn(3, 1),)]
    check(lambda x: x[:, :2][0], (torch.randn(3, 5),), dynamic_shapes=({1: Dim.AUTO},), more_args=more_args)


def test_write_through_a_flat_view_of_an_empty_square(check):
    def function(x):
        y = x.transpose(2, 1) - 1
        y.transpose(1, 2).reshape(-1).sub_(0.25)
        return y

    size, more_args = Dim("size"), [(torch.randn(0, 3, 0),)]
    check(function, (torch.randn(5, 3, 5),), dynamic_shapes=({0: size, 2: size},), more_args=more_args)


def test_write_through_each_view_keeps_sizes_dynamic(check):
    def function(x):
        views = [x.unbind(1)[1], x.split(2, 1)[1], x.split([1, 3], 1)[1], x.diagonal(0, 1, 2), x[:, None]]
        views += [x[:, :1].squeeze(1), x.flatten(), x.mT, x.unfold(0, 1, 1), x[None].expand(1, -1, -1, -1)]
        for number, view in enumerate(views):
            view.add_(number)

    more_args = [(torch.randn(rows, 4, 3),) for rows in (1, 7)]
    example, shapes = (torch.randn(5, 4, 3),), ({0: Dim.AUTO},)
    check(function, example, dynamic_shapes=shapes, more_args=more_args, may_fall_back=True)


def test_neighbouring_loads_are_not_rounded_up_beyond_the_tensor(check):
    def function(*tensors):
        return [(x.argmax(), x[::2].sum(), x.view(-1, 1).amax(0)) for x in tensors]

    dtypes = torch.float32, torch.bfloat16, torch.uint8, torch.int64
    check(function, tuple(torch.arange(count).to(dtype) for dtype in dtypes for count in (3, 7)))


def test_a_converted_operand_keeps_the_strides_of_its_unit_dimensions(check):
    integers = torch.arange(4, dtype=torch.int32).as_strided((4, 1, 1, 1), (1, 1, 4, 1))
    check(lambda x, y: x[None] * y, (torch.randn(5, 1, 3).half(), integers))


def test_a_choice_between_the_addresses_of_parameters(check):
    check(lambda x, y: torch.cat([x, y[:, 0]]), (torch.tensor([3]), torch.tensor([[5]])), exact=True)
