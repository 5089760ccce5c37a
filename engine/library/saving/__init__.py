"""Saver, meta graphs, SavedModels and the tools that freeze a graph."""
