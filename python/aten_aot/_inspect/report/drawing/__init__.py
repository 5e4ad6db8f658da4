"""The partitioned graph: graph.py chooses its boxes, layout.py places them, and svg.py draws them."""
