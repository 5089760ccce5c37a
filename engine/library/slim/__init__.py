"""contrib.layers, contrib.framework and slim, which are largely one library under three names."""
