"""Regularizers: functions from a variable to a penalty, or to None if there is none."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from typing import Any

from engine.builders.base import apply, constant, convert_to_tensor, name_scope
from engine.builders.math import elementwise as math
from engine.builders.math.reductions import reduce_sum
from engine.core.graph import get_default_graph
from engine.core.keys import GraphKeys
from engine.core.operation import Tensor

Regularizer = Callable[[Any], Tensor | None]


def no_regularizer(_: Any) -> None:
    return None


def _scaled(scale: Any, scope: str | None, kind: str, penalty: Regularizer) -> Regularizer:
    if isinstance(scale, numbers.Integral):
        raise ValueError(f"scale cannot be an integer: {scale}")
    if isinstance(scale, numbers.Real):
        if scale < 0:
            raise ValueError(f"Setting a scale less than 0 on a regularizer: {scale}.")
        if scale == 0:
            return no_regularizer

    def regularizer(weights: Any) -> Tensor:
        with name_scope(scope, kind, [weights]) as name:
            factor = convert_to_tensor(scale, weights.dtype, "scale")
            return math.multiply(factor, penalty(weights), name)

    return regularizer


def l1_regularizer(scale: Any, scope: str | None = None) -> Regularizer:
    return _scaled(scale, scope, "l1_regularizer", lambda weights: reduce_sum(abs(weights)))


def l2_regularizer(scale: Any, scope: str | None = None) -> Regularizer:
    """Make a function that gives `scale * sum(weights ** 2) / 2`.

    Layers only collect its results. Add `losses.get_regularization_loss()` to the loss yourself.
    """
    return _scaled(scale, scope, "l2_regularizer", lambda weights: apply("L2Loss", weights))


def l1_l2_regularizer(
    scale_l1: Any = 1.0, scale_l2: Any = 1.0, scope: str | None = None
) -> Regularizer:
    parts = [l1_regularizer(scale_l1), l2_regularizer(scale_l2)]
    return sum_regularizer(parts, scope or "l1_l2_regularizer") or no_regularizer


def sum_regularizer(
    regularizer_list: Sequence[Regularizer | None], scope: str | None = None
) -> Regularizer | None:
    parts = [part for part in regularizer_list if part is not None]

    def regularizer(weights: Any) -> Tensor | None:
        with name_scope(scope, "sum_regularizer", [weights]) as name:
            terms = [term for part in parts if (term := part(weights)) is not None]
            return math.add_n(terms, name) if terms else None

    return regularizer if parts else None


def apply_regularization(
    regularizer: Regularizer, weights_list: Sequence[Any] | None = None
) -> Tensor:
    """The summed penalty of these weights, which also joins the regularization losses."""
    weights = weights_list or get_default_graph().get_collection(GraphKeys.WEIGHTS)
    if not weights:
        raise ValueError("No weights to regularize.")
    with name_scope("get_regularization_penalty", values=weights) as scope:
        terms = [constant(0.0) if term is None else term for term in map(regularizer, weights)]
        if any(term.rank != 0 for term in terms):
            raise ValueError("regularizer must return a scalar Tensor.")
        total = math.add_n(terms, scope)
    total.graph.add_to_collection(GraphKeys.REGULARIZATION_LOSSES, total)
    return total
