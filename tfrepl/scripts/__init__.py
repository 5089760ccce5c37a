"""Running other people's programs: scripts and notebooks that import TensorFlow."""
