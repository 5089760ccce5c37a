"""Recurrent networks: cells, the loops that unroll them, and sequence-to-sequence models."""
