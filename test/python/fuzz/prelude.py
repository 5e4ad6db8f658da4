"""The functions that programs call, besides PyTorch's."""

import torch


def cond(predicate, first, second, operands):
    """In eager, torch.cond would take as long as a compile."""
    if torch.compiler.is_compiling():
        return torch.cond(predicate, first, second, operands)
    return (first if predicate else second)(*operands)


def while_loop(test, step, carried):
    if torch.compiler.is_compiling():
        return torch.while_loop(test, step, carried)
    while test(*carried):
        carried = step(*carried)
    return carried


def assigned(tensor, index, number):
    tensor = tensor.clone()
    tensor[index] = number
    return tensor


def dense(tensor):
    return tensor.clone(memory_format=torch.contiguous_format)
