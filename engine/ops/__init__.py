"""Every op, in a folder for each family. `declare` says what a declaration holds."""

from collections.abc import Iterator

from engine.core.packages import modules_under

# Most graphs need these, so trying them first spares most processes the other imports.
_COMMON = (
    *("basic.values", "math.elementwise", "linalg.matmul", "arrays.shapes", "math.reductions"),
    *("nn.activations", "nn.convolution", "nn.normalization", "nn.pooling", "arrays.joining"),
    *("arrays.slicing", "arrays.indexing", "flow.primitives", "variables.storage"),
    *("variables.optimizers", "arrays.rearrange", "random.stateful", "flow.tensor_arrays"),
)
# These load protobuf, so they come last.
_COSTLY = ("saving.", "inputs.examples", "inputs.file_datasets", "inputs.readers")


def families() -> Iterator[str]:
    """Yield the modules that declare ops, the likeliest first."""
    yield from (f"{__name__}.{module}" for module in _COMMON)
    costly = tuple(f"{__name__}.{module}" for module in _COSTLY)
    yield from sorted(modules_under(__name__), key=lambda module: module.startswith(costly))
