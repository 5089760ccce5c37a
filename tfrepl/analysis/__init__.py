"""Pure functions on a graph and its values. Nothing here prints, or runs a session."""
