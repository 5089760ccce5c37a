"""TensorArrays: what a loop reads and fills, one index at a time.

Each lives for one run. Its ops pass a meaningless scalar, the flow, that puts them in order.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from engine.core import errors, shapes
from engine.core.dtypes import DType
from engine.core.faults import IndexOutOfRange
from engine.core.operation import Operation
from engine.core.registry import Effect, Kernel, ShapeRule
from engine.core.shapes import Shape
from engine.core.state import Resource, State
from engine.core.tensor_shape import TensorShape
from engine.core.values import Array, boxed
from engine.ops.declare import op
from engine.ops.flow.tensor_lists import blank, split_rows, stacked
from engine.ops.support import shape_rules
from engine.ops.support.elements import rows_of

_FLOW = np.float32(0)
_ANY_SHAPE = TensorShape(None)
_NO_VALUE = frozenset({type(None), tuple})  # What a cell holds before a write, and once cleared.


class TensorArray(Resource):
    closed = False

    def __init__(self, state: State, op: Operation, size: int) -> None:
        super().__init__(state, op)
        self.size = size
        self.dtype: DType = op.attrs["dtype"]
        self.element: Shape = op.attrs["element_shape"].sizes
        self.is_uniform = op.attrs.get("identical_element_shapes", False)
        self.clears = op.attrs["clear_after_read"]
        self.cells: dict[int, Array] = {}  # A cell that has been cleared holds its shape.
        self.gradients: Mapping[str, TensorArray] = {}

    def check(self, dtype: DType, verb: str) -> None:
        if self.closed:
            raise errors.invalid(f"TensorArray {self.op.name} has already been closed.")
        if dtype is not self.dtype:
            raise errors.invalid(
                f"TensorArray dtype is {self.dtype.proto_name} but Op {verb} dtype "
                f"{dtype.proto_name}."
            )

    def _put(self, index: int, content: Any) -> None:
        cells = self.cells
        if self.state.journal is not None:
            old = cells.get(index)
            if old is None:
                self.state.on_undo(functools.partial(cells.pop, index, None), content.nbytes)
            else:
                self.state.on_undo(functools.partial(cells.__setitem__, index, old))
        cells[index] = content

    def _out_of_range(self, index: int, message: str) -> errors.OpError:
        return IndexOutOfRange(1, (), index, self.size).attach(errors.invalid(message))

    def _cannot_write(self, index: int, why: str) -> errors.OpError:
        return errors.invalid(
            f"TensorArray {self.op.name}: Could not write to TensorArray index {index} "
            f"because {why}"
        )

    def write(self, index: int, value: Array) -> None:
        if not 0 <= index < self.size:
            if index < 0 or not self.op.attrs["dynamic_size"]:
                raise self._out_of_range(
                    index,
                    f"Tried to write to index {index} but array is not resizeable and size is: "
                    f"{self.size}",
                )
            self.set(size=index + 1)
        if value.shape != self.element:
            if not shapes.compatible(value.shape, self.element):
                raise self._cannot_write(
                    index,
                    f"the value shape is {shapes.as_brackets(value.shape)} which is incompatible "
                    "with the TensorArray's inferred element shape: "
                    f"{shapes.as_brackets(self.element)} (consider setting infer_shape=False).",
                )
            if self.is_uniform:
                self.set(element=value.shape)
        if index in self.cells:
            was = "read" if type(self.cells[index]) is tuple else "written to"
            raise self._cannot_write(index, f"it has already been {was}.")
        self._put(index, value)

    def read(self, index: int) -> Array:
        value = self.cells.get(index)
        if value is None:
            value = self._unwritten(index)
        elif type(value) is tuple:
            raise errors.invalid(
                f"TensorArray {self.op.name}: Could not read index {index} twice because it was "
                "cleared after a previous read (perhaps try setting clear_after_read = false?)."
            )
        elif self.clears:
            self._put(index, value.shape)
        return value

    def write_rows(self, indices: list[int], value: Array) -> None:
        rows = list(rows_of(value))
        if rows and not self.cells and indices == list(range(self.size)):
            # Filling a whole new array: what is true of its first row is true of them all.
            self.write(0, rows[0])
            self.set(cells=dict(enumerate(rows)))
            return
        for index, row in zip(indices, rows):
            self.write(index, row)

    def read_rows(self, indices: list[int]) -> list[Array]:
        rows: list[Any] = list(map(self.cells.get, indices))
        is_each_once = len(set(indices)) == len(indices)
        if not is_each_once or not _NO_VALUE.isdisjoint(map(type, rows)):
            return [self.read(index) for index in indices]
        if self.clears:
            self.state.on_undo(lambda: self.cells.update(zip(indices, rows)))
            self.cells.update(zip(indices, [row.shape for row in rows]))
        return rows

    def shape_at(self, index: int) -> Shape:
        content = self.cells.get(index)
        if content is None:
            return self.element
        return content if type(content) is tuple else content.shape

    def _unwritten(self, index: int) -> Array:
        if not 0 <= index < self.size:
            message = f"Tried to read from index {index} but array size is: {self.size}"
            raise self._out_of_range(index, message)
        shape = self.shape_at(index)
        if not shapes.is_known(shape):
            raise errors.invalid(
                f"TensorArray {self.op.name}: Could not read from TensorArray index {index}.  "
                "Furthermore, the element shape is not fully defined: "
                f"{shapes.as_brackets(shape)}.  The index was never written to, and a full "
                "element_shape is needed to read it as zeros."
            )
        return blank(shape, self.dtype)

    def narrow(self, element: Shape) -> None:
        """Take in what an op's attr says of the shape of every element."""
        if not shapes.compatible(self.element, element):
            raise errors.invalid(
                f"Inconsistent shapes: saw {shapes.as_brackets(element)} but expected "
                f"{shapes.as_brackets(self.element)}"
            )
        if element is not None and element != self.element:
            self.set(element=shapes.merge(self.element, element))


class _GradientArray(TensorArray):
    """Writes to one index add up, and an index that has none reads as zeros."""

    def __init__(self, forward: TensorArray, leading: tuple[int, ...]) -> None:
        super().__init__(forward.state, forward.op, forward.size)
        self.forward = forward
        self.leading = leading
        self.element = None if forward.element is None else leading + forward.element
        # Shapes outlive values here too, for a gradient of the gradient.
        self.clears = False

    def shape_at(self, index: int) -> Shape:
        shape = self.forward.shape_at(index)
        return None if shape is None else self.leading + shape

    def _unwritten(self, index: int) -> Array:
        self.size = self.forward.size
        return super()._unwritten(index)

    def write(self, index: int, value: Array) -> None:
        self.size = self.forward.size  # The forward array may have grown since.
        if not 0 <= index < self.size:
            message = f"Tried to write to index {index} but array size is: {self.size}"
            raise self._out_of_range(index, message)
        earlier = self.cells.get(index)
        if earlier is not None and earlier.shape != value.shape:
            raise errors.invalid(
                f"Could not aggregate to TensorArray index {index} because the existing shape is "
                f"{shapes.as_brackets(earlier.shape)} but the new input shape is "
                f"{shapes.as_brackets(value.shape)}."
            )
        self._put(index, value if earlier is None else earlier + value)


def spellings(
    names: Mapping[str, str],
    inputs: str,
    outputs: str,
    shape: ShapeRule | None,
    effects: Effect = Effect.WRITE,
    specialize: Callable[[Operation], Kernel | None] | None = None,
    **attrs: Any,
) -> Callable[[Kernel], Kernel]:
    """Declare an op once for each type that its handle has had: `names` maps name to type."""

    def declare(kernel: Kernel) -> Kernel:
        def through_string(handle: Array, *operands: Any, op: Operation) -> Any:
            return kernel(handle[()], *operands, op=op)

        for name, handle in names.items():
            op(
                name,
                f"handle:{handle} {inputs}",
                outputs,
                shape=shape,
                attrs=attrs,
                effects=effects,
                specialize=specialize if handle == "resource" else None,
            )(kernel if handle == "resource" else through_string)
        return kernel

    return declare


def _versions(stem: str) -> dict[str, str]:
    name = f"TensorArray{stem}"
    return {name: "&string", f"{name}V2": "string", f"{name}V3": "resource"}


def handle_shapes(op: Operation) -> list[Shape]:
    handle_and_flow: list[Shape] = [(2,), ()]
    return handle_and_flow[: len(op.outputs)]


def _new_array(size: Array, *, op: Operation, state: State) -> Any:
    if size.ndim:
        shape = shapes.as_brackets(size.shape)
        raise errors.invalid(f"TensorArray size must be scalar, but had shape: {shape}")
    if size < 0:
        raise errors.invalid("Size should be >= 0.")
    array = TensorArray(state, op, int(size))
    return (array, _FLOW) if len(op.outputs) > 1 else boxed(array)


for _name, _handle in _versions("").items():
    _is_v3 = _handle == "resource"
    op(
        _name,
        "size:int32",
        f"handle:{_handle}" + " flow:float32" * _is_v3,
        shape=handle_shapes,
        attrs={
            "dtype": DType,
            "element_shape": _ANY_SHAPE,
            "dynamic_size": False,
            "clear_after_read": True,
            "tensor_array_name": "",
            **({"identical_element_shapes": False} if _is_v3 else {}),
        },
        effects=Effect.READ,
    )(_new_array)


def _gradient_array(handle: Any, flow: Array, leading: Any = (), *, op: Operation) -> Any:
    array = handle if isinstance(handle, TensorArray) else handle[()]
    array.check(array.dtype, "requested")
    source = op.attrs["source"]
    if source not in array.gradients:
        made = _GradientArray(array, tuple(map(int, leading)))
        array.set(gradients={**array.gradients, source: made})
    found = boxed(array.gradients[source])
    return (found, flow) if len(op.outputs) > 1 else found


for _name, _inputs, _outputs in (
    ("Grad", "string flow_in:float32", "&string"),
    ("GradV2", "string flow_in:float32", "string"),
    ("GradV3", "resource flow_in:float32", "resource flow_out:float32"),
    (
        "GradWithShape",
        "resource flow_in:float32 shape_to_prepend:int32",
        "resource flow_out:float32",
    ),
):
    op(
        f"TensorArray{_name}",
        f"handle:{_inputs}",
        f"grad_handle:{_outputs}",
        shape=handle_shapes,
        attrs={"source": str},
        effects=Effect.WRITE,
    )(_gradient_array)


def _index_is_scalar(op: Operation) -> Shape:
    shape_rules.with_rank(op.inputs[1], 0)
    return ()


def _read_shape(op: Operation) -> Shape:
    _index_is_scalar(op)
    source = shape_rules.source_of(op.inputs[0])
    element: Shape = source.attrs.get("element_shape", _ANY_SHAPE).sizes
    return element


def _is_known_to_hold(op: Operation, dtype: DType) -> bool:
    source = shape_rules.source_of(op.inputs[0])
    return source.type == "TensorArrayV3" and source.attrs["dtype"] is dtype


def _quick_write(op: Operation) -> Kernel | None:
    """A loop's usual write, to a free cell while nobody records, with nothing else to check."""

    def kernel(array: TensorArray, index: Array, value: Array, flow: Array) -> Array:
        at = operator.index(index)
        if (
            value.shape == array.element
            and 0 <= at < array.size
            and at not in array.cells
            and array.state.journal is None
        ):
            array.cells[at] = value
            return flow
        return write(array, index, value, flow, op=op)

    return kernel if _is_known_to_hold(op, op.attrs["T"]) else None


@spellings(
    _versions("Write"),
    "index:int32 value:T flow_in:float32",
    "flow_out:float32",
    _index_is_scalar,
    specialize=_quick_write,
)
def write(array: TensorArray, index: Array, value: Array, flow: Array, *, op: Operation) -> Array:
    array.check(op.attrs["T"], "is trying to write")
    array.write(index.__index__(), value)
    return flow


def _quick_read(op: Operation) -> Kernel | None:
    def kernel(array: TensorArray, index: Array, flow: Array) -> Array:
        at = operator.index(index)
        value: Any = array.cells.get(at)
        if type(value) in _NO_VALUE or array.state.journal is not None:
            return read(array, index, flow, op=op)
        if array.clears:
            array.cells[at] = value.shape
        return value

    return kernel if _is_known_to_hold(op, op.attrs["dtype"]) else None


@spellings(
    _versions("Read"),
    "index:int32 flow_in:float32",
    "value:dtype",
    _read_shape,
    specialize=_quick_read,
    dtype=DType,
)
def read(array: TensorArray, index: Array, flow: Array, *, op: Operation) -> Array:
    array.check(op.attrs["dtype"], "requested")
    return array.read(index.__index__())


def _gather_shape(op: Operation) -> Shape:
    count = shape_rules.with_rank(op.inputs[1], 1) if len(op.inputs) > 2 else (None,)
    element = op.attrs["element_shape"].sizes
    return None if element is None else (*count, *element)


def _as_indices(indices: Array) -> list[int]:
    if indices.ndim != 1:
        shape = shapes.as_brackets(indices.shape)
        raise errors.invalid(f"Expected indices to be a vector, but received shape: {shape}")
    return indices.tolist()  # type: ignore[no-any-return]


def _require_known(element: Shape) -> tuple[int, ...]:
    if not shapes.is_known(element):
        raise errors.UnimplementedError(
            message=f"TensorArray has size zero, but element shape {shapes.as_brackets(element)} "
            "is not fully defined. An empty TensorArray needs a static shape to be stacked."
        )
    return element


def _require_alike(found: Sequence[tuple[int, ...]], what: str) -> None:
    if len(set(found)) > 1:
        index = next(index for index, shape in enumerate(found) if shape != found[0])
        raise errors.invalid(
            f"TensorArray has inconsistent shapes.  Index 0 has {what}: "
            f"{shapes.as_brackets(found[0])} but index {index} has {what}: "
            f"{shapes.as_brackets(found[index])}"
        )


_GATHER_ATTRS: dict[str, Any] = {"dtype": DType, "element_shape": _ANY_SHAPE}


@spellings(
    _versions("Gather"),
    "indices:int32 flow_in:float32",
    "value:dtype",
    _gather_shape,
    **_GATHER_ATTRS,
)
def gather(array: TensorArray, indices: Array, flow: Array, *, op: Operation) -> Array:
    array.check(op.attrs["dtype"], "requested")
    array.narrow(op.attrs["element_shape"].sizes)
    rows = array.read_rows(_as_indices(indices))
    if not rows:
        return blank((0, *_require_known(array.element)), array.dtype)
    _require_alike([row.shape for row in rows], "shape")
    return stacked(rows, array.dtype)


@spellings(
    {"TensorArrayPack": "&string"}, "flow_in:float32", "value:dtype", _gather_shape, **_GATHER_ATTRS
)
def pack(array: TensorArray, flow: Array, *, op: Operation) -> Array:
    return gather(array, np.arange(array.size), flow, op=op)


@spellings(
    _versions("Scatter"),
    "indices:int32 value:T flow_in:float32",
    "flow_out:float32",
    shape_rules.scalar,
)
def scatter(array: TensorArray, indices: Array, value: Array, flow: Array, *, op: Operation) -> Any:
    array.check(op.attrs["T"], "is trying to write")
    positions = _as_indices(indices)
    if not value.ndim or len(positions) != len(value):
        raise errors.invalid(
            f"Expected len(indices) == values.shape[0], but saw: {len(positions)} vs. "
            f"{shapes.as_brackets(value.shape)}"
        )
    array.write_rows(positions, value)
    return flow


@spellings(
    {"TensorArrayUnpack": "&string"},
    "value:T flow_in:float32",
    "flow_out:float32",
    shape_rules.scalar,
)
def unpack(array: TensorArray, value: Array, flow: Array, *, op: Operation) -> Array:
    return scatter(array, np.arange(len(value)), value, flow, op=op)


def _concat_shape(op: Operation) -> list[Shape]:
    rest = op.attrs["element_shape_except0"].sizes
    return [None if rest is None else (None, *rest), (None,)]


@spellings(
    _versions("Concat"),
    "flow_in:float32",
    "value:dtype lengths:int64",
    _concat_shape,
    dtype=DType,
    element_shape_except0=_ANY_SHAPE,
)
def concat(array: TensorArray, flow: Array, *, op: Operation) -> tuple[Array, Array]:
    array.check(op.attrs["dtype"], "requested")
    parts = [array.read(index) for index in range(array.size)]
    if not parts:
        rest = _require_known(op.attrs["element_shape_except0"].sizes)
        return blank((0, *rest), array.dtype), np.zeros(0, np.int64)
    for index, part in enumerate(parts):
        if not part.ndim:
            raise errors.invalid(
                f"Concat saw a scalar shape at index {index} but requires at least vectors."
            )
    _require_alike([part.shape[1:] for part in parts], "(excepting dimension 0) shape")
    return np.concatenate(parts), np.array([len(part) for part in parts], np.int64)


@spellings(
    _versions("Split"),
    "value:T lengths:int64 flow_in:float32",
    "flow_out:float32",
    shape_rules.scalar,
)
def split(array: TensorArray, value: Array, lengths: Array, flow: Array, *, op: Operation) -> Array:
    array.check(op.attrs["T"], "is trying to write")
    parts = split_rows(value, lengths)
    if len(parts) < array.size or (len(parts) > array.size and not array.op.attrs["dynamic_size"]):
        raise errors.invalid(
            f"TensorArray's size is not equal to the size of lengths ({array.size} vs. "
            f"{len(parts)}), and the TensorArray is not marked as dynamically resizeable"
        )
    for index, part in enumerate(parts):
        array.write(index, part)
    return flow


@spellings(_versions("Size"), "flow_in:float32", "size:int32", shape_rules.scalar, Effect.READ)
def size(array: TensorArray, flow: Array, *, op: Operation) -> Array:
    array.check(array.dtype, "requested")
    return np.int32(array.size)


@spellings(_versions("Close"), "", "", None)
def close(array: TensorArray, *, op: Operation) -> None:
    array.set(closed=True, size=0, cells={})
