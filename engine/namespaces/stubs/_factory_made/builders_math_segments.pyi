# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.core.operation import Operation, Tensor
def segment_max(data: Any, segment_ids: Any, name: str | None = None) -> Tensor:
    """Take the maximum of the rows of `data` that share an id.

    `segment_ids` has an id for each row, and must be sorted. A missing id gets a row too. """
def segment_mean(data: Any, segment_ids: Any, name: str | None = None) -> Tensor:
    """Average the rows of `data` that share an id.

    `segment_ids` has an id for each row, and must be sorted. A missing id gets a row too. """
def segment_min(data: Any, segment_ids: Any, name: str | None = None) -> Tensor:
    """Take the minimum of the rows of `data` that share an id.

    `segment_ids` has an id for each row, and must be sorted. A missing id gets a row too. """
def segment_prod(data: Any, segment_ids: Any, name: str | None = None) -> Tensor:
    """Multiply the rows of `data` that share an id.

    `segment_ids` has an id for each row, and must be sorted. A missing id gets a row too. """
def segment_sum(data: Any, segment_ids: Any, name: str | None = None) -> Tensor:
    """Add up the rows of `data` that share an id.

    `segment_ids` has an id for each row, and must be sorted. A missing id gets a row too. """
def sparse_segment_mean(data: Any, indices: Any, segment_ids: Any, name: str | None = None,
    num_segments: Any = None) -> Tensor:
    """Average the picked rows that share an id.

    `indices` picks the rows of `data`, and the sorted `segment_ids` has an id for each pick. """
def sparse_segment_sqrt_n(data: Any, indices: Any, segment_ids: Any, name: str | None = None,
    num_segments: Any = None) -> Tensor:
    """Add up the picked rows with each id, over the root of their number.

    `indices` picks the rows of `data`, and the sorted `segment_ids` has an id for each pick. """
def sparse_segment_sum(data: Any, indices: Any, segment_ids: Any, name: str | None = None,
    num_segments: Any = None) -> Tensor:
    """Add up the picked rows that share an id.

    `indices` picks the rows of `data`, and the sorted `segment_ids` has an id for each pick. """
def unsorted_segment_max(data: Any, segment_ids: Any, num_segments: Any,
    name: str | None = None) -> Tensor:
    """Take the maximum of the rows with each id, or the dtype's lowest value.

    The result has `num_segments` rows. Ids come in any order, and negative ones are dropped. """
def unsorted_segment_mean(data: Any, segment_ids: Any, num_segments: Any,
    name: str | None = None) -> Tensor:
    """Average the rows of `data` that share an id.

    The result has `num_segments` rows. Ids come in any order, and negative ones are dropped. """
def unsorted_segment_min(data: Any, segment_ids: Any, num_segments: Any,
    name: str | None = None) -> Tensor:
    """Take the minimum of the rows with each id, or the dtype's highest value.

    The result has `num_segments` rows. Ids come in any order, and negative ones are dropped. """
def unsorted_segment_prod(data: Any, segment_ids: Any, num_segments: Any,
    name: str | None = None) -> Tensor:
    """Multiply the rows of `data` that share an id.

    The result has `num_segments` rows. Ids come in any order, and negative ones are dropped. """
def unsorted_segment_sqrt_n(data: Any, segment_ids: Any, num_segments: Any,
    name: str | None = None) -> Tensor:
    """Add up the rows with each id, over the root of their number.

    The result has `num_segments` rows. Ids come in any order, and negative ones are dropped. """
def unsorted_segment_sum(data: Any, segment_ids: Any, num_segments: Any,
    name: str | None = None) -> Tensor:
    """Add up the rows of `data` that share an id.

    The result has `num_segments` rows. Ids come in any order, and negative ones are dropped. """
