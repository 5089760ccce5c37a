"""Layers: objects and functions that make their own variables."""
