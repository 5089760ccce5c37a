"""What scripts take from TensorFlow besides graphs: flags, logging, files and tests."""
