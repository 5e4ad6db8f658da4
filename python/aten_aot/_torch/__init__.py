"""The only code that uses PyTorch's private names, or patches it. What differs between releases is here too.

    operators.py          the dispatcher's operators and their kernels, with schemas.py and higher_order.py
    tensors.py            storages, write counts and layouts
    modules.py            the tables in which an nn.Module keeps its tensors
    autograd.py           the hooks and checkpoints of a training step
    trees.py              nested arguments and results
    modes.py              what is in force during a call
    fakes.py              tensors without data, and functionalization.py
    numbers.py            symbolic numbers, with their ranges (shapes.py) and functions (arithmetic.py)
    export.py             torch.export, with recurrent.py and sources.py
    dynamo.py             the tracer of torch.compile, of strict exports and of the bodies of branches
    aot_autograd.py       the joint graph of torch.compile, and partitioner.py

Nothing here imports the rest of aten-aot. shapes.py, arithmetic.py and the modules from export.py on load
sympy or Dynamo, which take seconds, so a process that only loads a model must not import them.
"""
