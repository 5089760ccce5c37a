"""Run a graph: prune it to a plan, then compile the plan or interpret it op by op."""
