"""Import and export of GraphDefs."""
