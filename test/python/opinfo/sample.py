"""One call of an operator, as a function of its tensors."""

import copy

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten


class Sample:
    def __init__(self, key, function, args, kwargs):
        self.key = key
        self._function = function
        self._leaves, self._structure = tree_flatten((args, kwargs))
        # A tensor that is passed twice is one input of the model.
        self._tensors = {id(leaf): leaf for leaf in self._leaves if isinstance(leaf, Tensor)}

    def inputs(self):
        """Return new copies, with the strides, offsets and shared storage of the originals."""
        tensors = [tensor.detach() for tensor in self._tensors.values()]
        memo = {}
        return [copy.deepcopy(t, memo) if t.layout == torch.strided else t.clone() for t in tensors]

    def __call__(self, inputs, convert=lambda leaf: leaf):
        """Return the results as a flat list. `convert` applies to each argument."""
        given = dict(zip(self._tensors, inputs, strict=True))
        leaves = [convert(given.get(id(leaf), leaf)) for leaf in self._leaves]
        args, kwargs = tree_unflatten(leaves, self._structure)
        return tree_leaves(self._function(*args, **kwargs))
