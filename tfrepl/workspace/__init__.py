"""What the commands act on: the graph, the session, the feeds and the paused run."""
