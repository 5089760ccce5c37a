"""Functions that add nodes to a graph, with TensorFlow's signatures and node names."""
