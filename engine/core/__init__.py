"""What a graph is: dtypes, shapes, operations, the op registry, errors and provenance."""
