"""TensorFlow's file formats, read and written. Nothing here runs a graph.

    Messages     schema, protos, wire, text, tensors, attrs
    Graphs in    graph_file, lean, graph_def, importer, nodes, functions, inference, opaque
    Graphs out   export, function_export
    Checkpoints  checkpoint, checkpoint_v1, checkpoint_v2, checkpoint_files, slices, sorted_table
    Data         records, events, data_files
    Any file     disk, sniff, archives, checksum, limits, refusal

The `*_ops` modules declare the ops that need one of these formats, which `ops` lies below.
"""
