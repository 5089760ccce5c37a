"""TensorFlow's protocol buffers: the schema, and conversion of tensors and attrs."""
