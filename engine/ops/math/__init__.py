"""Arithmetic, reductions, sorting and spectra."""
