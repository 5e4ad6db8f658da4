"""Views and writes, which the importer turns into values."""

import copy
import random

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import aten_aot
from benchmarks.workloads import Function
from support import assert_matches, fresh_statistics


def view_taken_before_the_write(x):
    early = x.view(6, 4)
    x.mul_(2)
    return early, early + 1


def writes_through_a_chain(x):
    base = x + x
    pieces = base.view(3, 8).t().unsqueeze(0).squeeze().split(2)
    pieces[1].add_(1)
    return pieces[1].reshape(6) + base[0], base


def reshape_copies_only_when_it_must(x):
    x.reshape(24).add_(1)
    x.t().reshape(24).add_(10)
    return x.contiguous(), x.t().contiguous(), x.to(torch.float32), F.dropout(x, training=False)


def results_with_gaps(x):
    y = x * 2
    return y[:, ::2], y[1], x[:, :1].expand(4, 5), (x + 1)[:, 1:3]


def same_result_twice(x):
    y = x * 2
    return y, y, x * 2


def window(x):
    x.as_strided((2, 3), (7, 2), 1).sub_(4)
    return (x.t() * 2)[1:].as_strided((3,), (5,))


def metadata_changed_in_place(x):
    y = x * 2
    row = y[0]
    y.t_().unsqueeze_(0).add_(1)
    return y, row


def resized(x):
    smaller = (x + 1).resize_(3, 3)
    return smaller.add_(1) * 2, (x * 2).resize_(30)[:24] + 1


def grown_storage_keeps_its_views(x):
    y = x * 2
    row = y[0]
    y.resize_(30)[24:] = 0
    return y.add_(1) * 1, row * 1


def storage_replaced(x):
    y, first, second = x * 2, torch.empty(0), torch.empty(0)
    first.set_(y).add_(1)
    second.set_(y, 2, (2, 2), (3, 1)).mul_(2)
    return first, second, y, (x + 1).set_()


def input_reshaped_and_restored(x):
    y = x.unsqueeze_(0) + 1
    return y, x.squeeze_(0) * 2, x.detach().t_() + 1


def views_that_overlap_themselves(x):
    y, z = x * 2, x[0] * 3
    y.unfold(1, 3, 1)[:, 1].add_(1)
    y.unfold(1, 2, 3).neg_()
    y[0].unfold(0, 3, 2).fill_(7)
    y.as_strided((3, 3), (1, 1), 8)[1].mul_(2)
    z.expand(3, 6)[1].add_(0.1)
    z[:2].expand(3, 2).fill_(4)
    return y, z


def window_of_another_dtype(x):
    y = x * 2
    y.view(torch.int16).as_strided((2, 2), (3, 1), 1).add_(1)
    return y.view(torch.int32), x.view(torch.int64).as_strided((2,), (5,), 1) + 1


def out_argument_is_a_view_that_grows(x):
    y = torch.zeros(24)
    return y, torch.add(x[0], 1, out=y[2:2])


def list_steps_see_earlier_ones(x):
    u, v = x * 2, x * 3
    torch._foreach_add_([u, u], 1)
    torch._foreach_add_([u, v], [v, u])
    return u, v


def in_place_keeps_dtype_and_layout(x):
    return x.t().clone().ge_(0), x.half().t().add_(x.t().contiguous())


def out_arguments(x):
    low, high, grown = torch.empty(6), torch.empty(6), torch.empty(0)
    torch.aminmax(x, dim=0, out=(low, high))
    return low, high, torch.cat([x, x], out=grown)


def list_written_in_place(x):
    torch._foreach_add_([x[0], x[2]], 3.0)


def literal_is_fresh_on_every_call(x):
    return torch.tensor([4.0, 5.0, 6.0]).add_(x[0, :3])


def conjugate_view(x):
    z = torch.view_as_complex(x.view(12, 2).clone()).conj()
    return torch.view_as_real(z.mul_(2).resolve_conj()) + 0.5, z.imag * 2


def unsafe_views_alias_too(x):
    return x.unsafe_split(2)[1], x.unsafe_chunk(2, 1)[0]


def other_dtype(x):
    return x[1:].view(torch.int16), x.view(torch.int32) + 1


def unused_draws_advance_the_stream(x):
    torch.rand_like(x)
    F.dropout(x)
    x[1].uniform_()
    return F.dropout(x.t()), torch.randn(3)


@torch.library.custom_op("frontend::scale_rows", mutates_args=("x",))
def scale_rows(x: torch.Tensor, factors: list[float]) -> torch.Tensor:
    return x.mul_(torch.tensor(factors)[:, None]).sum(0)


scale_rows.register_fake(lambda x, factors: x.new_empty(x.shape[1]))


def custom_operator_writes_a_view(x):
    return scale_rows(x[1:3], [2.0, 4.0]) + 1, x.relu()


@pytest.mark.parametrize(
    "fn",
    [
        view_taken_before_the_write,
        writes_through_a_chain,
        reshape_copies_only_when_it_must,
        results_with_gaps,
        same_result_twice,
        window,
        metadata_changed_in_place,
        resized,
        grown_storage_keeps_its_views,
        storage_replaced,
        input_reshaped_and_restored,
        views_that_overlap_themselves,
        window_of_another_dtype,
        out_argument_is_a_view_that_grows,
        list_steps_see_earlier_ones,
        in_place_keeps_dtype_and_layout,
        out_arguments,
        list_written_in_place,
        literal_is_fresh_on_every_call,
        conjugate_view,
        unsafe_views_alias_too,
        other_dtype,
        unused_draws_advance_the_stream,
        custom_operator_writes_a_view,
    ],
)
def test_matches_eager(check, fn):
    check(fn, (torch.randn(4, 6),), more_args=((torch.randn(4, 6),),), exact=True, may_fall_back=True)


def test_storage_grows_by_a_dynamic_size(check):
    def fn(x):
        y = (x * 2).resize_(x.size(0) * 2, 6)
        y[x.size(0) :] = 1
        return y

    shapes = ({0: torch.export.Dim.DYNAMIC},)
    check(
        fn, (torch.randn(4, 6),), dynamic_shapes=shapes, more_args=[(torch.randn(7, 6),)], may_fall_back=True
    )


def test_view_of_a_reordered_buffer_has_its_strides():
    model = nn.Module()
    model.table, model.forward = nn.Buffer(torch.randn(4, 6).t()), lambda x: model.table[1]
    assert_matches(aten_aot.compile(model, (torch.ones(1),))(torch.ones(1)), model.table[1])


@pytest.mark.parametrize(
    ("fn", "x", "message"),
    [
        (lambda x: x.set_(x + 1) * 2, torch.ones(2), "cannot be given other storage"),
        (lambda x: x.t_() + 1, torch.ones(2, 3), "shape of an input cannot be changed in place"),
        (lambda x: x.resize_(3)[:2] * 2, torch.ones(2), "cannot grow"),
    ],
)
def test_change_that_cannot_reach_the_caller_is_refused(fn, x, message):
    with pytest.raises(aten_aot.CompileError, match=message):
        aten_aot.compile(Function(fn), (x,))


def test_inputs_may_overlap_unless_one_is_written():
    compiled = aten_aot.compile(Function(lambda a, b, c: a.add_(b * c)), tuple(torch.ones(3, 4).unbind()))
    x = torch.arange(8.0)
    assert compiled(x[:4], x[4:], x[4:]).tolist() == [16, 26, 38, 52]
    with pytest.raises(ValueError, match="'args_2' overlaps input 'args_0'"):
        compiled(x[:4], x[4:], x[3:7])


def test_columns_overlap_only_if_they_share_elements():
    x = torch.zeros(3, 8)
    compiled = aten_aot.compile(Function(lambda a, b: a.add_(b + 1).sum()), (x[:, :4], torch.zeros(3, 4)))
    assert compiled(x[:, :4], x[:, 4:]) == 12
    for written, read in ((x[:, :4], x[:, 3:7]), (x[:, 4:], x[:, 1:5]), (x[:, :4], x.view(6, 4)[1:4])):
        with pytest.raises(ValueError, match="overlaps"):
            compiled(written, read)


def random_view(rng, x):
    dim = rng.randrange(x.dim())
    choices = [
        lambda: x.transpose(dim, -1),
        lambda: x.narrow(dim, x.shape[dim] // 2, (x.shape[dim] + 1) // 2),
        lambda: x[::2],
        lambda: x.unsqueeze(dim),
        lambda: x.unbind(dim)[-1].unsqueeze(0),
        lambda: x.flatten(),
        lambda: x.unsqueeze(0).diagonal(0, -1, -2),
        lambda: x.chunk(2, dim)[-1],
        lambda: x.contiguous(),
        lambda: x * 2,
    ]
    return rng.choice(choices)()


@pytest.mark.parametrize("seed", range(8))
def test_random_views_and_writes(check, seed):
    def fn(x):
        rng, tensors = random.Random(seed), [x]
        for step in range(12):
            tensors.append(random_view(rng, rng.choice(tensors[-3:])))
            if rng.random() < 0.4:
                rng.choice(tensors).add_(step)
        return rng.sample(tensors, 4)

    check(fn, (torch.randn(4, 5, 6),), exact=True, may_fall_back=True)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_program_that_is_already_functional():
    def fn(x, y):
        x[0].add_(y[0])
        return scale_rows(y, [2.0, 4.0]) + x.sum(0)

    args = torch.randn(3, 5), torch.randn(2, 5)
    program = torch.export.export(Function(fn), copy.deepcopy(args)).run_decompositions()
    mine = copy.deepcopy(args)
    torch.testing.assert_close((aten_aot.compile(program)(*mine), mine), (fn(*args), args))


@pytest.mark.parametrize("norm", [nn.BatchNorm2d, nn.InstanceNorm2d])
def test_norm_updates_its_statistics(norm):
    model = fresh_statistics(norm(3, track_running_stats=True))
    compiled = aten_aot.compile(model, (torch.randn(2, 3, 4, 5),))
    for x in torch.randn(2, 2, 3, 4, 5):
        torch.testing.assert_close(compiled(x), model(x))
    state = compiled.state()
    assert {"running_mean", "running_var"} <= state.keys()
    torch.testing.assert_close(state, {name: model.get_buffer(name) for name in state})


def test_weight_keeps_its_layout(check):
    model = nn.Conv2d(3, 4, 3).to(memory_format=torch.channels_last)
    check(model, (torch.randn(2, 3, 5, 6),))


@pytest.mark.parametrize("fn", [lambda x: x.contiguous().add_(1), lambda x: x.contiguous()[0]])
def test_other_strides_are_refused_where_they_would_show(fn):
    compiled = aten_aot.compile(Function(fn), (torch.randn(3, 3),))
    with pytest.raises(ValueError, match=r"args_0.*strides"):
        compiled(torch.randn(3, 3).t())


def test_result_may_begin_before_its_input():
    compiled = aten_aot.compile(Function(lambda x: x.as_strided((2,), (1,), 1)), (torch.ones(8)[4:],))
    memory = torch.arange(8.0)
    assert compiled(memory[4:]).is_set_to(memory[1:3])
    with pytest.raises((RuntimeError, ValueError), match="offset"):
        compiled(torch.ones(4))
