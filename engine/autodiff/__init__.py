"""Backpropagation (`api`, then `backprop`), and the gradient function of each op."""
