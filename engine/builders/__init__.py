"""Functions that add nodes to a graph, with TensorFlow's signatures and node names.

All of them stand on `base`. The families, with the modules that only serve them in brackets:

    Plumbing    basic, graphs, operators, checks, side_effects
    Arithmetic  math, reductions, segments, ordering, clipping, linalg, spectral, random
    Arrays      arrays, indexing, rearrange, strings, serializing
    Sparse      sparse, sparse_tensor, indexed_slices, embedding
    Networks    nn, nn_conv, nn_pool, nn_norm, nn_losses, nn_sampled, nn_ctc, quantization
    Media       image, image_boxes, image_colors, media
    Flow        control_flow, loops, functional, tensor_array (flow_contexts, carried)
    Variables   variables, assignments, variable_scope, variable_collections, templates,
                partitioned, initializers, regularizers (initial_values)

Keep a module's imports few: `x * 2.0 + 1.0` must not load the whole engine.
"""
