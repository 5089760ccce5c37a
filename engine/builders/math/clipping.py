"""Clipping by value and by norm."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from engine.builders.base import Operand, apply, convert_to_tensor, name_scope
from engine.builders.math import elementwise as math
from engine.builders.math.reductions import reduce_sum
from engine.core import shapes
from engine.core.composite import Composite
from engine.core.operation import Tensor


def _values(t: Any, name: str) -> Tensor:
    """The numbers in a tensor or in IndexedSlices."""
    parts: Any = t
    return convert_to_tensor(parts.values if isinstance(t, Composite) else t, name=name)


def _like(t: Operand, values: Tensor) -> Any:
    return math.with_values(t, values) if isinstance(t, Composite) else values


def _check_fits(values: Tensor, clipped: Tensor) -> None:
    """A limit may be broadcast over the values, but not the other way round."""
    shapes.merge(values.sizes, clipped.sizes)


def clip_by_value(
    t: Operand, clip_value_min: Operand, clip_value_max: Operand, name: str | None = None
) -> Any:
    """Limit each element to the range from `clip_value_min` to `clip_value_max`.

    A clipped element gets no gradient, so a clipped probability can stop learning.
    """
    with name_scope(name, "clip_by_value", [t, clip_value_min, clip_value_max]) as scope:
        values = _values(t, "t")
        clipped = math.maximum(math.minimum(values, clip_value_max), clip_value_min, scope)
        _check_fits(values, clipped)
        return _like(t, clipped)


def clip_by_norm(
    t: Operand, clip_norm: Operand, axes: Operand = None, name: str | None = None
) -> Any:
    """Scale `t` down so that its L2 norm, over `axes` or as a whole, is at most `clip_norm`."""
    with name_scope(name, "clip_by_norm", [t, clip_norm]) as scope:
        values = _values(t, "t")
        squares = reduce_sum(values * values, axes, keepdims=True)
        # The root is never taken of zero, where its gradient is infinite.
        positive = squares > 0
        root = math.sqrt(apply("Select", positive, squares, apply("OnesLike", squares)))
        norm = apply("Select", positive, root, squares)
        scaled = values * clip_norm
        _check_fits(values, scaled)
        return _like(t, apply("Identity", scaled / math.maximum(norm, clip_norm), name=scope))


def clip_by_average_norm(t: Operand, clip_norm: Operand, name: str | None = None) -> Tensor:
    with name_scope(name, "clip_by_average_norm", [t, clip_norm]) as scope:
        t = convert_to_tensor(t, name="t")
        limit = math.cast(apply("Size", t), t.dtype) * clip_norm
        return apply("Identity", clip_by_norm(t, limit), name=scope)


def _checked(t_list: Any) -> list[Operand]:
    if not isinstance(t_list, Sequence) or isinstance(t_list, str):
        raise TypeError("t_list should be a sequence")
    return list(t_list)


def global_norm(t_list: Sequence[Operand], name: str | None = None) -> Tensor:
    """The norm of all the tensors taken as one vector. Nones are skipped."""
    items = _checked(t_list)
    with name_scope(name, "global_norm", items):
        values = [_values(t, f"t_{at}") for at, t in enumerate(items) if t is not None]
        if not values:
            raise ValueError("global_norm needs a tensor, but every item of t_list is None.")
        halves = apply("Pack", [apply("L2Loss", tensor) for tensor in values], name="stack")
        return math.sqrt(reduce_sum(halves) * 2.0, name="global_norm")


def clip_by_global_norm(
    t_list: Sequence[Operand], clip_norm: Operand, use_norm: Operand = None, name: str | None = None
) -> tuple[list[Any], Any]:
    """Scale all of `t_list` by one factor, so that their joint L2 norm is at most `clip_norm`.

    Returns the list and the norm before clipping. None stays None. One NaN or infinite element
    makes every result NaN.
    """
    items = _checked(t_list)
    if use_norm is None:
        use_norm = global_norm(items, name)
    with name_scope(name, "clip_by_global_norm", [*items, clip_norm]) as scope:
        norm = convert_to_tensor(use_norm)
        limit = convert_to_tensor(clip_norm, norm.dtype, "clip_norm")
        # `norm - norm` turns an infinite norm into NaN, so that it cannot pass unnoticed.
        scale = limit * math.minimum(1.0 / norm, 1.0 / limit) + (norm - norm)

        def clipped(t: Operand, at: int) -> Any:
            scaled = _values(t, f"t_{at}") * scale
            return _like(t, apply("Identity", scaled, name=f"{scope}_{at}"))

        return [None if t is None else clipped(t, at) for at, t in enumerate(items)], use_norm
