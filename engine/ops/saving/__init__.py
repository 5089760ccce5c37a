"""Checkpoints, summaries and other serialized data."""
