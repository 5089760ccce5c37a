"""Functions that add nodes to a graph, with TensorFlow's signatures and node names.

All of them stand on `base`. Keep a module's imports few: `x * 2.0 + 1.0` must not load the whole
engine.
"""
