"""The cross-entropy losses."""

from __future__ import annotations

from typing import Any

import numpy as np

from engine.builders.arrays import shapes as arrays
from engine.builders.base import Operand, apply, convert_to_tensor, name_scope, renamed
from engine.builders.basic.assertions import assert_equal
from engine.builders.basic.default_graph import control_dependencies
from engine.builders.basic.values import stop_gradient
from engine.builders.math import elementwise as math
from engine.builders.nn.activations import relu
from engine.core import shapes
from engine.core.faults import ShapeMismatch
from engine.core.operation import Operation, Tensor, TensorLike

_REARRANGING = frozenset({"Identity", "Reshape", "Cast", "Squeeze", "ExpandDims", "StopGradient"})
_DATA = frozenset({"Placeholder", "PlaceholderWithDefault", "Const", "OneHot", "OnesLike"})
_DATA |= {"ZerosLike", "Fill", "SparseToDense", "IteratorGetNext"}


def _is_data(value: Operand) -> bool:
    """Whether the value is given to the model, rather than computed by it."""
    if not isinstance(value, TensorLike):
        return True
    op = value.as_graph_element().op
    while op.type in _REARRANGING:
        op = op.inputs[0].op
    return op.type in _DATA


def _labels_and_logits(
    function: str, first: Operand, labels: Operand, logits: Operand
) -> tuple[Operand, Operand]:
    """TensorFlow 1 wants both by keyword. Before it they came by position, the logits first."""
    if first is not None:
        if logits is not None or (_is_data(first) and not _is_data(labels)):
            raise ValueError(
                f"Only call `{function}` with named arguments (labels=..., logits=..., ...). "
                "Before TensorFlow 1.0 the order was (logits, labels), and this call looks like "
                "(labels, logits)."
            )
        logits = first
    if labels is None or logits is None:
        raise ValueError("Both labels and logits must be provided.")
    return labels, logits


def _mismatch(scope: str, logits: Tensor, labels: Tensor, message: str) -> ValueError:
    pairs = enumerate(zip(logits.sizes or (), labels.sizes or ()))
    axes = [axis for axis, (a, b) in pairs if not shapes.compatible((a,), (b,))]
    clash = tuple((position, axis) for axis in axes[:1] for position in (0, 1))
    sizes = (logits.sizes, labels.sizes)
    fault = ShapeMismatch("cross_entropy", scope[:-1], (logits, labels), sizes, clash, message)
    return fault.attach(ValueError(message))


def _alike(scope: str, logits: Operand, labels: Operand) -> tuple[Tensor, Tensor]:
    logits = convert_to_tensor(logits, name="logits")
    labels = convert_to_tensor(labels, name="labels")
    if not shapes.compatible(logits.sizes, labels.sizes):
        message = f"logits and labels must have the same shape ({logits.shape} vs {labels.shape})"
        raise _mismatch(scope, logits, labels, message)
    return logits, labels


def sigmoid_cross_entropy_with_logits(
    _sentinel: Operand = None,
    labels: Operand = None,
    logits: Operand = None,
    name: str | None = None,
    targets: Operand = None,
) -> Tensor:
    """Compute a yes-or-no loss for each element of `logits`, which are scores before any sigmoid.

    `labels` has the same shape and float dtype, with values from 0 to 1.
    """
    labels = renamed("labels", labels, "targets", targets)
    if isinstance(logits, str):  # The third argument of 0.x.
        name, logits = logits, None
    function = "sigmoid_cross_entropy_with_logits"
    labels, logits = _labels_and_logits(function, _sentinel, labels, logits)
    with name_scope(name, "logistic_loss", [logits, labels]) as scope:
        x, z = _alike(scope, logits, labels)
        # max(x, 0) - x * z + log(1 + exp(-|x|)), by selection so that the gradient at 0 is right.
        zeros = arrays.zeros_like(x, dtype=x.dtype.base_dtype)
        is_positive = x >= zeros
        positive_part = apply("Select", is_positive, x, zeros)
        minus_abs = apply("Select", is_positive, -x, x)
        return math.add(positive_part - x * z, math.log1p(math.exp(minus_abs)), name=scope)


def weighted_cross_entropy_with_logits(
    labels: Operand = None,
    logits: Operand = None,
    pos_weight: Operand = None,
    name: str | None = None,
    targets: Operand = None,
) -> Tensor:
    labels = renamed("labels", labels, "targets", targets)
    with name_scope(name, "logistic_loss", [logits, labels]) as scope:
        x, z = _alike(scope, logits, labels)
        weight = 1 + (pos_weight - 1) * z
        minus_log_sigmoid = math.log1p(math.exp(-abs(x))) + relu(-x)
        return math.add((1 - z) * x, weight * minus_log_sigmoid, name=scope)


def log_poisson_loss(
    targets: Operand, log_input: Operand, compute_full_loss: bool = False, name: str | None = None
) -> Tensor:
    with name_scope(name, "log_poisson_loss", [log_input, targets]) as scope:
        x, z = _alike(scope, log_input, targets)
        loss: Tensor = math.exp(x) - x * z
        if compute_full_loss:
            stirling = z * math.log(z) - z + 0.5 * math.log(2 * np.pi * z)
            loss += apply("Select", (z >= 0) & (z <= 1), arrays.zeros_like(z), stirling)
        return loss


def _as_precise_as(logits: Tensor, loss: Tensor) -> Tensor:
    result: Tensor = math.cast(loss, logits.dtype)
    return result


def _as_rows(x: Tensor) -> Tensor:
    if x.rank == 2:
        return x
    width = x.sizes[-1] if x.sizes and x.sizes[-1] is not None else arrays.shape(x)[-1]
    return arrays.reshape(x, [-1, width])


def _axis_last(x: Tensor, axis: int) -> Tensor:
    if axis == -1 or x.rank == axis + 1:
        return x
    rank: Any = arrays.rank(x) if x.rank is None else x.rank
    axis %= rank
    others = [apply("Range", 0, axis, 1), apply("Range", axis + 1, rank, 1)]
    return arrays.transpose(x, arrays.concat([*others, [axis]], 0))


def softmax_cross_entropy_with_logits_v2(
    labels: Operand,
    logits: Operand,
    axis: int | None = None,
    name: str | None = None,
    dim: int | None = None,
) -> Tensor:
    """The gradient reaches the labels too."""
    axis = renamed("axis", axis, "dim", dim)
    with name_scope(name, "softmax_cross_entropy_with_logits", [logits, labels]) as scope:
        logits = convert_to_tensor(logits, name="logits")
        x = math.at_least_single(logits)
        z = math.cast(convert_to_tensor(labels, name="labels"), x.dtype.base_dtype)
        x, z = (_axis_last(tensor, -1 if axis is None else axis) for tensor in (x, z))
        loss = apply("SoftmaxCrossEntropyWithLogits", _as_rows(x), _as_rows(z), name=scope)
        loss = arrays.reshape(loss, arrays.shape(x)[:-1], name="Reshape_2")
        loss.set_shape(None if x.sizes is None else x.sizes[:-1])
        return _as_precise_as(logits, loss)


def softmax_cross_entropy_with_logits(
    _sentinel: Operand = None,
    labels: Operand = None,
    logits: Operand = None,
    dim: int = -1,
    name: str | None = None,
    axis: int | None = None,
) -> Tensor:
    """Compute a loss for each row, from `logits` and `labels` that are both [..., classes].

    Pass raw scores, not a softmax. Each row of `labels` should sum to 1, and gets no gradient. With
    a single class the loss is always 0.
    """
    if isinstance(logits, str):  # The third argument of 0.x was the name, and later the axis.
        name, logits = logits, None
    elif isinstance(logits, int):
        dim, logits = logits, None
    function = "softmax_cross_entropy_with_logits"
    labels, logits = _labels_and_logits(function, _sentinel, labels, logits)
    with name_scope(name, f"{function}_sg", [logits, labels]) as scope:
        labels = stop_gradient(labels, name="labels_stop_gradient")
    axis = dim if axis is None else axis
    return softmax_cross_entropy_with_logits_v2(labels, logits, axis, scope)


def sparse_softmax_cross_entropy_with_logits(
    _sentinel: Operand = None,
    labels: Operand = None,
    logits: Operand = None,
    name: str | None = None,
) -> Tensor:
    """Compute a loss for each integer of `labels` [...], from raw `logits` [..., classes].

    Labels are class numbers, not one-hot rows. One outside `[0, classes)` fails the run, though
    TensorFlow on a GPU gives NaN.
    """
    if isinstance(logits, str):  # The third argument of 0.x.
        name, logits = logits, None
    function = "sparse_softmax_cross_entropy_with_logits"
    labels, logits = _labels_and_logits(function, _sentinel, labels, logits)
    op_type = "SparseSoftmaxCrossEntropyWithLogits"
    with name_scope(name, op_type, [labels, logits]) as scope:
        labels, logits = convert_to_tensor(labels), convert_to_tensor(logits)
        _check_sparse_shapes(scope, logits, labels)
        x = math.at_least_single(logits)
        if x.rank == 2:
            loss = apply(op_type, x, labels, name=name)
        else:
            with control_dependencies(_same_leading_sizes(x, labels)):
                flat_labels = arrays.reshape(labels, [-1])
            flat = apply(op_type, _as_rows(x), flat_labels, name=name)
            loss = arrays.reshape(flat, arrays.shape(labels))
            loss.set_shape(labels.sizes)
        return _as_precise_as(logits, loss)


def _same_leading_sizes(logits: Tensor, labels: Tensor) -> list[Operation]:
    """Flattening would hide labels that are as many as the rows, but in another order."""
    if shapes.is_known(labels.sizes) and logits.sizes and None not in logits.sizes[:-1]:
        return []
    claim = "The shape of labels should equal the shape of logits except for the last dimension."
    return [assert_equal(arrays.shape(labels), arrays.shape(logits)[:-1], message=claim)]


def _check_sparse_shapes(scope: str, logits: Tensor, labels: Tensor) -> None:
    if logits.sizes == ():
        raise ValueError(f"Logits cannot be scalars - received shape {logits.shape}.")
    if logits.sizes is None or labels.sizes is None:
        return
    if len(labels.sizes) != len(logits.sizes) - 1:
        message = (
            f"Rank mismatch: Rank of labels (received {labels.rank}) should equal rank of logits "
            f"minus 1 (received {logits.rank})."
        )
        raise _mismatch(scope, logits, labels, message)
    if not shapes.compatible(labels.sizes, logits.sizes[:-1]):
        message = (
            f"Shape mismatch: The shape of labels (received {labels.shape}) should equal the "
            f"shape of logits except for the last dimension (received {logits.shape})."
        )
        raise _mismatch(scope, logits, labels, message)
