"""Shapes, joining, slicing and indexing."""
