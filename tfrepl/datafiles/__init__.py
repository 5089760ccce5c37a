"""Reads the data files that `feed` takes, and writes those that `save` makes."""
