"""TensorFlow's file formats, read and written. Nothing here runs a graph."""
