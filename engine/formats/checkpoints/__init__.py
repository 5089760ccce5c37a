"""Checkpoint files, in both versions."""
