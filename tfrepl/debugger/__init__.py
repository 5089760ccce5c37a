"""Stepping, breakpoints and the history of runs. Nothing here prints or reads input."""
