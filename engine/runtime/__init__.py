"""Running a graph: prune it to a plan, then go through the plan straight or op by op."""
