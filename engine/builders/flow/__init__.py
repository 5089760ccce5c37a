"""Control flow, function calls and the containers that loops use."""
