"""Neural networks: activations, convolution, pooling, normalization and losses."""
