"""The back end of torch.compile (docs/training.md).

backend.py    hands Dynamo's graph to AOTAutograd, with options.py, capture.py, draws.py and offsets.py
partition.py  splits the joint graph, with batch_norms.py, order.py and layouts.py
graph.py      compiles one graph, after handover.py, and through cache.py
"""

from aten_aot._torch_compile.backend import backend

__all__ = ["backend"]
