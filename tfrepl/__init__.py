"""An interactive debugger for TensorFlow graphs that needs no TensorFlow."""

__version__ = "0.1.0"
