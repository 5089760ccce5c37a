"""Collections of named outputs, and small helpers for writing layers."""

from __future__ import annotations

from collections import OrderedDict
from typing import Any

from engine.core.graph import get_default_graph
from engine.library.layers.convolutional import per_axis


def append_tensor_alias(tensor: Any, alias: str) -> Any:
    tensor.aliases = [*getattr(tensor, "aliases", ()), alias.removesuffix("/")]
    return tensor


def get_tensor_aliases(tensor: Any) -> list[str]:
    return getattr(tensor, "aliases", [tensor.name.removesuffix(":0")])


def collect_named_outputs(collections: Any, alias: str, outputs: Any) -> Any:
    if collections:
        outputs.graph.add_to_collections(collections, append_tensor_alias(outputs, alias))
    return outputs


def convert_collection_to_dict(collection: str, clear_collection: bool = False) -> dict[str, Any]:
    graph = get_default_graph()
    tensors = graph.get_collection(collection)
    if clear_collection:
        graph.clear_collection(collection)
    return OrderedDict((alias, x) for x in tensors for alias in get_tensor_aliases(x))


def get_variable_collections(variables_collections: Any, name: str) -> Any:
    if isinstance(variables_collections, dict):
        return variables_collections.get(name)
    return variables_collections


def _dimension(shape: Any, axis: int, min_rank: int) -> int:
    size = shape.with_rank_at_least(min_rank)[axis].value
    if size is None:
        raise ValueError(f"Dimension {axis} of the shape {shape} must be known.")
    return size  # type: ignore[no-any-return]


def first_dimension(shape: Any, min_rank: int = 1) -> int:
    return _dimension(shape, 0, min_rank)


def last_dimension(shape: Any, min_rank: int = 1) -> int:
    return _dimension(shape, -1, min_rank)


def channel_dimension(shape: Any, data_format: str | None, min_rank: int = 1) -> int:
    return _dimension(shape, 1 if is_channels_first(data_format) else -1, min_rank)


def is_channels_first(data_format: str | None) -> bool:
    if data_format not in (None, "NWC", "NHWC", "NDHWC", "NCW", "NCHW", "NCDHW"):
        raise ValueError(f"Invalid data_format: {data_format!r}")
    return data_format is not None and data_format.startswith("NC")


def two_element_tuple(int_or_tuple: Any) -> tuple[int, ...]:
    return per_axis(int_or_tuple, 2, "int_or_tuple")
