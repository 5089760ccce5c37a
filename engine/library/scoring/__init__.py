"""Losses, which a model trains on, and metrics, which add up over many runs."""
