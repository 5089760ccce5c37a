"""`tf.data`: datasets as graph nodes, and the iterators that read them."""
