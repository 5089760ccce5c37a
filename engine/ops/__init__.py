"""Every op, one family to a file. `declare` says what a declaration holds.

The families, with the modules that only serve them in brackets:

    Plumbing    basic, flow, calls, side_effects, memory, rewritten
    Arithmetic  elementwise, special, reductions, segments, ordering, bins, spectral
    Matrices    matmul, einsum, diagonals, linalg
    Arrays      layout, joining, slicing, indexing, rearrange
    Sparse      sparse_layout, sparse_math, sparse_rows, ragged, crosses
    Strings     strings, string_codecs, unicode, hashing
    Random      random, philox, candidates
    Networks    activations, convolution, pooling, fractional, normalization, fused, data_formats,
                quantized, rounding (windows, correlate, winograd, channels)
    Sequences   recurrent, recurrent_gradients, cudnn, ctc, beams
    Media       codecs, colors, resizing, warping, boxes, audio
    Variables   variables, variable_rows, training
    Containers  tensor_arrays, tensor_lists, stacks, tables (persistent, handles)
    Input       queues, staging, datasets, dataset_functions, iterators (elements, cursors, waiting)

All of them stand on `declare`, `rules` (shape rules), `constants` (values known before a run) and
`state` (what a session holds); `heap` tunes memory for bulk work. Ops that need a file format are
in `engine/formats/*_ops.py`.
"""

import os
from collections.abc import Iterator

# Most graphs need these, so trying them first spares most processes the other imports.
_COMMON = (
    *("basic", "elementwise", "matmul", "layout", "reductions", "activations"),
    *("convolution", "normalization", "pooling", "joining", "slicing", "indexing", "flow"),
    *("variables", "training", "rearrange", "random", "tensor_arrays"),
)


def families() -> Iterator[str]:
    """The modules that declare ops: this package's, and the `*_ops` of the file formats."""
    here = os.path.dirname(__file__)
    own = {file[:-3] for file in os.listdir(here) if file.endswith(".py") and file[0] != "_"}
    for family in (*_COMMON, *sorted(own.difference(_COMMON))):
        yield f"engine.ops.{family}"
    for file in sorted(os.listdir(os.path.join(os.path.dirname(here), "formats"))):
        if file.endswith("_ops.py"):
            yield f"engine.formats.{file[:-3]}"
