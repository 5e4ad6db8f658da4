"""The back end of torch.compile (docs/training.md).

backend.py    hands Dynamo's graph to AOTAutograd, with options.py and resizes.py
partition.py  splits the joint graph, with batch_norms.py, collectives.py and layouts.py
graph.py      compiles one graph, after tokens.py and dropout.py, and through cache.py
"""

from aten_aot._torch_compile.backend import backend

__all__ = ["backend"]
