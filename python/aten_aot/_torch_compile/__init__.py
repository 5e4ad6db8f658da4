"""The back end of torch.compile (docs/training.md).

backend.py    hands Dynamo's graph to AOTAutograd
partition.py  splits the joint graph, and chooses how saved tensors cross to the backward one
dropout.py    leaves only the draw of each dropout to eager
graph.py      compiles one graph, through
cache.py      which keeps artifacts on disk
"""

from aten_aot._torch_compile.backend import backend

__all__ = ["backend"]
