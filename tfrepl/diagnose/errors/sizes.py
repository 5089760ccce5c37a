"""Shapes that do not fit and indices out of range, with each size followed to its origin."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from engine.core import errors, shapes
from engine.core.faults import IndexOutOfRange, ShapeMismatch, UnevenBatch, UnfitLayerInput
from engine.core.operation import Operation, Tensor
from engine.core.shapes import Shape
from engine.ops.support.constants import constant_ints, partial_value
from tfrepl.analysis import op_kinds
from tfrepl.analysis.roles import variable_behind
from tfrepl.diagnose import engine_calls, origins
from tfrepl.diagnose.context import Context, location_of_origin
from tfrepl.diagnose.data_sources import dataset_stages
from tfrepl.diagnose.diagnosis import Diagnosis, Fix, Remedy
from tfrepl.diagnose.registry import rule
from tfrepl.diagnose.replay import real_shapes
from tfrepl.diagnose.wording import index_text, listing, shape_of, shape_text

_RANKS = {"MatMul": 2, "Conv2D": 4, "MaxPool": 4, "AvgPool": 4, "Conv3D": 5}
# How likely each kind of origin is to be the mistake.
_FED, _DECLARED, _COMPUTED, _CHOSEN, _FIXED, _REGROUPED = range(6)


class _Size(NamedTuple):
    """A size, or a whole shape if `axis` is None, and the tensors that it came through."""

    chain: list[Tensor]
    axis: int | None  # At the origin.
    size: int | None
    suspicion: int

    @property
    def origin(self) -> Operation:
        op = self.chain[-1].op
        return variable_behind(op) or op


class _Shapes:
    """Real shapes where a run has shown them, and otherwise static ones."""

    def __init__(self, real: Mapping[Tensor, Shape]) -> None:
        self._real = real

    def of(self, tensor: Tensor) -> Shape:
        if tensor.op.type == "VarHandleOp":
            return shape_of(tensor.op)
        return self._real.get(tensor, tensor.sizes)

    def follow(self, tensor: Tensor, axis: int | None) -> _Size:
        size = None if axis is None else (self.of(tensor) or ())[axis]
        chain = {tensor: None}
        while (step := self._step(tensor, axis)) and step[0] not in chain:
            tensor, axis = step
            chain[tensor] = None
        return _Size(list(chain), axis, size, self._suspicion(tensor, axis))

    def _step(self, tensor: Tensor, axis: int | None) -> tuple[Tensor, int | None] | None:
        op, shape = tensor.op, self.of(tensor) or ()
        if axis is None:
            return next(((each, None) for each in op.inputs if self.of(each) == shape), None)
        if op.type == "ReadVariableOp":
            return op.inputs[0], axis
        if op.type in op_kinds.PLACEHOLDERS or op.type == "Fill" or op.type in op_kinds.RANDOM:
            return None
        if op.type in ("MatMul", "Conv2D") and axis == len(shape) - 1:
            weights = op.inputs[1]
            return weights, 0 if op.attrs.get("transpose_b") else len(shape) - 1
        is_reshape = op.type == "Reshape"
        if is_reshape and axis and not origins.same_call(op, op.inputs[0].op):
            return None
        for source in op.inputs[:1] if is_reshape else op.inputs:
            sizes = self.of(source) or ()
            aligned = [axis, axis + len(sizes) - len(shape)]
            for place in range(len(sizes)) if op.type in ("Transpose", "Squeeze") else aligned:
                if 0 <= place < len(sizes) and sizes[place] == shape[axis]:
                    return source, place
        return None

    def _suspicion(self, tensor: Tensor, axis: int | None) -> int:
        op = tensor.op
        if op.type in op_kinds.VARIABLES:
            return _CHOSEN
        is_static = axis is None or (tensor.sizes is not None and tensor.sizes[axis] is not None)
        if op.type in op_kinds.PLACEHOLDERS or op.type in op_kinds.BATCH_READS:
            return _DECLARED if is_static else _FED
        if op.type == "Reshape":
            return _REGROUPED if axis is not None and _is_left_open(op, axis) else _CHOSEN
        return _FIXED if op.type in ("Const", "Fill") and is_static else _COMPUTED


def _is_left_open(reshape: Operation, axis: int) -> bool:
    target = partial_value(reshape.inputs[1])
    return target is not None and target.ndim == 1 and target[axis] == -1


@rule(ShapeMismatch)
def fixed_index_out_of_range(fault: ShapeMismatch, context: Context) -> Diagnosis | None:
    """`x[3]` on a known shape fails while it is being built."""
    if fault.op_type != "StridedSlice" or fault.shapes[0] is None:
        return None
    begins = constant_ints(fault.inputs[1]) or []
    for axis, (index, size) in enumerate(zip(begins, fault.shapes[0])):
        if size is not None and not -size <= index < size:
            origin = _Shapes({}).follow(fault.inputs[0], axis).origin
            return Diagnosis(
                "index-out-of-range",
                f"the index is {index}, but {context.ref(fault.inputs[0])} has {size} entries on "
                f"axis {axis}, numbered 0 to {size - 1}",
                locations=[
                    context.here(f"asks for {index}"),
                    context.made(origin, f"{size} entries"),
                ],
                explanation=["It is off by one." if index == size else ""],
                fixes=["Count from 0, and write -1 for the last entry."],
                nodes=[origin],
            )
    return None


@rule(ShapeMismatch)
def shape_mismatch(fault: ShapeMismatch, context: Context) -> Diagnosis:
    known = _Shapes({**real_shapes(context.run), **dict(zip(fault.inputs, fault.shapes))})
    failed: Operation | None = getattr(context.error, "op", None)
    failing = location_of_origin(failed.origin, "") if failed else context.here()
    failing = failing and failing._replace(label=f"{fault.op_type} cannot take these shapes")
    if fault.op_type == "Reshape":
        return _bad_reshape(fault, failed, known, context)
    sizes = [known.follow(fault.inputs[position], axis) for position, axis in _clash(fault)]
    sizes.sort(key=lambda each: each.suspicion)
    sizes.reverse()  # Of equals, the later operand is the likelier mistake.
    if "entropy" in fault.op_type.lower() and sizes and sizes[0].axis is None:
        # The model decides the rank of the logits, and the labels have to follow it.
        sizes.sort(key=lambda each: each.chain[0] is not fault.inputs[1])
    operands = listing(
        f"{context.ref(tensor)} {shape_text(shape)}"
        for tensor, shape in zip(fault.inputs, fault.shapes)
        if shape != () or tensor.op.type != "Const"
    )
    operands = operands or "only plain numbers"
    places = [context.made(each.origin, _remark(each, known)) for each in sizes]
    if sizes and sizes[0].suspicion == _FED:
        places.insert(0, context.here("the feeds disagree"))
    elif not sizes or (sizes[0].axis is None and sizes[0].suspicion == _COMPUTED):
        places.insert(0, failing)
    else:
        places.insert(1, context.caller(sizes[0].origin))
    summary = f"{fault.op_type} cannot take {operands}"
    if len(sizes) > 1 and sizes[0].size is not None:
        wrong, right = sizes[:2]
        summary = (
            f"{context.ref(wrong.origin)} brings a size of {wrong.size} to {fault.op_type}, where "
            f"{context.ref(right.origin)} brings {right.size}"
        )
    return Diagnosis(
        "shape-mismatch",
        summary,
        locations=[*places, failing, context.here()],
        explanation=[
            f"{fault.op_type} was given {operands}. {fault.reason.splitlines()[0].rstrip('.')}.",
            *(_story(each, known, context) for each in sizes),
        ],
        fixes=_shape_fixes(sizes, known, context),
        nodes=[*(each.origin for each in sizes), *([failed] if failed else [])],
        path=[tensor.op for tensor in reversed(sizes[0].chain)] if sizes else [],
    )


def _clash(fault: ShapeMismatch) -> list[tuple[int, int | None]]:
    """The inputs and axes that disagree. With no axis, it is the input's rank that is wrong."""
    ranks = [None if shape is None else len(shape) for shape in fault.shapes]
    if fault.op_type in _RANKS:
        wrong = [at for at, rank in enumerate(ranks) if rank not in (None, _RANKS[fault.op_type])]
        if wrong:
            return [(wrong[0], None)]
    if "entropy" in fault.op_type.lower() and len(ranks) == 2:
        logits, labels = (shape or () for shape in fault.shapes)
        is_sparse = fault.inputs[1].dtype.is_integer
        if len(logits) != len(labels) + is_sparse:
            return [(1, None), (0, None)]
    if fault.clash:
        return list(fault.clash)
    if fault.op_type == "Conv2D":
        return [(0, 3), (1, 2)]
    first = fault.shapes[0] or ()
    for position, other in enumerate(fault.shapes[1:], 1):
        if other and first:
            joined = _joined_axis(fault)
            for axis, (a, b) in enumerate(zip(first, other)):
                is_comparable = len(first) == len(other) or not axis
                if is_comparable and axis != joined and not shapes.compatible((a,), (b,)):
                    return [(0, axis), (position, axis)]
    return [(at, None) for at, shape in enumerate(fault.shapes[:2]) if shape]


def _joined_axis(fault: ShapeMismatch) -> int | None:
    axis = partial_value(fault.inputs[-1]) if fault.op_type == "ConcatV2" else None
    return None if axis is None else int(axis) % len(fault.shapes[0] or (0,))


def _remark(size: _Size, known: _Shapes) -> str:
    if size.axis is None:
        return f"rank {len(known.of(size.chain[-1]) or ())}"
    return f"size {size.size} on axis {size.axis}"


def _story(size: _Size, known: _Shapes, context: Context) -> str:
    name, shape = context.ref(size.origin), known.of(size.chain[-1])
    if size.axis is None:
        return ""
    if size.suspicion == _REGROUPED:
        before = known.of(size.origin.inputs[0])
        return (
            f"The {size.size} comes from a reshape: {name} turns {shape_text(before)} into "
            f"{shape_text(shape)}. Its -1 takes up whatever is left over, so a wrong size beside "
            "it changes the batch size."
        )
    source = {
        _FED: f"the data in {name}",
        _DECLARED: f"the declared shape of {name}",
        _FIXED: f"{name}, whose size is fixed when the graph is built",
    }.get(size.suspicion, name)
    return f"The {size.size} comes from {source}: {shape_text(shape)}."


def _shape_fixes(sizes: list[_Size], known: _Shapes, context: Context) -> list[Fix | str]:
    if len(sizes) < 2 or sizes[0].axis is None:
        return [
            "Give the operand the axes that the op expects, with `tf.reshape`, `tf.expand_dims` "
            "or `tf.squeeze`, or declare it so."
        ]
    wrong, right = sizes[:2]
    name = context.ref(wrong.origin)
    if wrong.suspicion == _FED:
        return [f"Feed {name} and {context.ref(right.origin)} with the same number of rows."]
    before = known.of(wrong.origin.inputs[0]) if wrong.suspicion == _REGROUPED else None
    if before and len(before) > 2 and (each := shapes.element_count(before[1:])):
        return [f"Reshape to `[-1, {each}]`, the size of one example."]
    if right.suspicion == _FED:
        size = f"tf.shape({context.name(right.origin)})[{right.axis}]"
        return [
            f"If that axis of {name} should follow the data, take its size from `{size}`.",
            f"If it means something else, such as classes, index or reshape {name} to match.",
        ]
    return [
        f"Give {name} size {right.size} on axis {wrong.axis}.",
        f"Or give {context.ref(right.origin)} size {wrong.size} on axis {right.axis}.",
    ]


def _bad_reshape(
    fault: ShapeMismatch, failed: Operation | None, known: _Shapes, context: Context
) -> Diagnosis:
    tensor, shape = fault.inputs[0], fault.shapes[0]
    operands = getattr(context.error, "operands", ())
    target = operands[1] if operands else partial_value(fault.inputs[1])
    wanted = "that shape" if target is None else str(np.ravel(target).tolist())
    each = shapes.element_count(shape[1:]) if shape else None
    total = shapes.element_count(shape)
    facts = [f"{total} values in all"] * bool(total) + [f"{each} for each example"] * bool(each)
    label = f"asks for {wanted}"
    return Diagnosis(
        "shape-mismatch",
        f"{context.ref(tensor)} has shape {shape_text(shape)}, "
        f"which cannot be reshaped to {wanted}",
        locations=[
            location_of_origin(failed.origin, label) if failed else context.here(label),
            context.made(known.follow(tensor, None).origin, f"gives {shape_text(shape)}"),
            context.here(),
        ],
        explanation=[
            f"A reshape keeps every value, and there are {listing(facts)}." if facts else ""
        ],
        fixes=[
            f"Use sizes that hold the {each} values of one example, and -1 for the batch."
            if each
            else "Take the sizes from `tf.shape`, or write -1 for one of them."
        ],
        nodes=[failed or tensor.op],
    )


@rule(UnfitLayerInput)
def unfit_layer_input(fault: UnfitLayerInput, context: Context) -> Diagnosis | None:
    tensor = engine_calls.layer_input(context.error)
    if tensor is None or fault.needs_floats:
        return None
    origin = _Shapes({}).follow(tensor, None)
    places = [context.made(origin.origin, "the shape starts here"), context.here("cannot take it")]
    return Diagnosis(
        "shape-mismatch",
        f"the layer `{fault.layer}` cannot take {context.ref(tensor)} {shape_text(tensor.sizes)}",
        locations=places[::-1] if origin.suspicion == _COMPUTED else places,
        explanation=[f"The layer says: {fault.requirement.rstrip('.')}."],
        fixes=["Give it that shape first, with `tf.reshape`, `tf.expand_dims` or `set_shape`."],
        nodes=[origin.origin],
    )


@rule(UnevenBatch)
def uneven_batch(fault: UnevenBatch, context: Context) -> Diagnosis | None:
    read = getattr(context.error, "op", None)
    stages = dataset_stages(read) if read and read.type in op_kinds.ITERATOR_READS else []
    batch = next((op for op in stages if op.type in op_kinds.BATCHING_DATASETS), None)
    return (
        Diagnosis(
            "shape-mismatch",
            f"elements of shapes {shape_text(fault.first)} and {shape_text(fault.other)} cannot go "
            "into one batch",
            locations=[location_of_origin(batch.origin, "stacks the elements"), context.here()],
            fixes=["Use `padded_batch`, or resize or crop each element in a `map` before it."],
            nodes=[batch],
        )
        if batch
        else None
    )


@rule(errors.OpError)
def transposed_convolution_batch(error: errors.OpError, context: Context) -> Diagnosis | None:
    """Its `output_shape` is a value, so no shape rule compares it with the input's batch."""
    op, operands = error.op, error.operands
    if (
        op is None
        or op.type not in op_kinds.TRANSPOSED_CONVOLUTIONS
        or op.forward
        or np.ndim(operands[0]) != 1
    ):
        return None
    fixed, real = int(operands[0][0]), len(operands[2])
    if fixed == real:
        return None
    return Diagnosis(
        "shape-mismatch",
        f"`output_shape` asks for a batch of {fixed}, but {context.ref(op.inputs[2])} has {real}",
        locations=[
            context.made(op.inputs[0], f"a batch of {fixed}"),
            context.made(op),
            context.here(),
        ],
        fixes=[f"Take that size from `tf.shape({context.name(op.inputs[2])})[0]`."],
        nodes=[op.inputs[0].op, op],
    )


@rule(IndexOutOfRange)
def index_out_of_range(fault: IndexOutOfRange, context: Context) -> Diagnosis | None:
    op: Operation | None = getattr(context.error, "op", None)
    operands = getattr(context.error, "operands", ())
    if op is None or not operands:
        return None
    arrays = [pair for pair in zip(op.inputs, operands) if isinstance(pair[1], np.ndarray)]
    known = _Shapes({tensor: value.shape for tensor, value in arrays})
    indices = _index_source(op.inputs[fault.operand])
    is_label = op.type in op_kinds.SOFTMAX_LOSSES
    table = None
    if fault.table is not None:
        shape = known.of(op.inputs[fault.table]) or ()
        axes: list[int | None] = [axis for axis, size in enumerate(shape) if size == fault.limit]
        axes = axes or [None]
        table = known.follow(op.inputs[fault.table], axes[-1] if is_label else axes[0]).origin
    what, unit = ("label", "classes") if is_label else ("index", "entries")
    owner = context.ref(op.inputs[fault.table]) if fault.table is not None else f"this {op.type}"
    values = np.asarray(operands[fault.operand])
    low, high = int(values.min()), int(values.max())
    is_off_by_one = high == fault.limit and low >= 0
    fed = context.fed.get(indices)
    shifted = None if fed is None or low < 1 else Remedy({indices: np.asarray(fed) - 1})
    return Diagnosis(
        "index-out-of-range",
        f"{context.ref(indices)} holds the {what} {fault.value}, but {owner} has {fault.limit} "
        f"{unit}, numbered 0 to {fault.limit - 1}",
        locations=[
            context.made(indices, f"holds {fault.value}"),
            context.made(table, f"{fault.limit} {unit}") if table else None,
            location_of_origin(op.origin, f"{op.type} fails"),
            context.here(),
        ],
        explanation=[
            f"The first bad one is at position {index_text(fault.position) or '0'}. In this run "
            f"they go from {low} to {high}, and the valid range is [0, {fault.limit}).",
            "It is off by one, as when ids are counted from 1." if is_off_by_one else "",
            "A negative index does not count from the end here." if low < 0 else "",
        ],
        fixes=[
            f"Make room for {high + 1} {unit} in {context.ref(table or op)}."
            if high >= fault.limit
            else "",
            Fix("Count from 0: subtract 1.", remedy=shifted) if is_off_by_one else None,
            "Mask such entries, or map them to a valid one, beforehand."
            if not is_off_by_one
            else "",
        ],
        nodes=[indices.op, *([table] if table else []), op],
    )


def _index_source(tensor: Tensor) -> Tensor:
    passing = ("Identity", "Reshape", "Cast", "Squeeze", "ExpandDims", "Enter", "StridedSlice")
    while tensor.op.type in passing and tensor.op.inputs[0].op.index < tensor.op.index:
        tensor = tensor.op.inputs[0]
    return tensor
