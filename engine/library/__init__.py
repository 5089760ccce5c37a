"""What is built from builders: layers, optimizers, input pipelines, saving and loading."""
