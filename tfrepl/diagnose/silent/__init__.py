"""Faults that raise nothing: one family a file, and `checks`, which calls them around a run."""
