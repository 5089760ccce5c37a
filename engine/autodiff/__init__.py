"""Backpropagation, and one named gradient function for each op."""
