"""Renderings of a View: for the terminal, for Graphviz, and as a page for a browser."""
