"""Optimizers, and the helpers of a training loop."""
