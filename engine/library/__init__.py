"""What is built from builders: optimizers, savers, input pipelines, layers and the like."""
