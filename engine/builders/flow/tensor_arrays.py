"""TensorArray: an array of tensors that a loop can fill and read, one index at a time."""

from __future__ import annotations

import copy
from typing import Any

from engine.builders.base import Operand, add_op, apply, convert_to_tensor, name_scope
from engine.core import dtypes, shapes
from engine.core.dtypes import as_dtype
from engine.core.operation import Tensor
from engine.core.shapes import Shape
from engine.core.tensor_shape import TensorShape, as_sizes
from engine.ops.support.constants import constant_ints


class _Knowledge:
    """What all versions of one array have learnt of it while the graph was built."""

    def __init__(self, element: Shape) -> None:
        self.element = element


class TensorArray:
    """A write returns a new TensorArray, whose `flow` orders later ops after that write."""

    def __init__(
        self,
        dtype: Any,
        size: Operand = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        tensor_array_name: str | None = None,
        handle: Tensor | None = None,
        flow: Tensor | None = None,
        infer_shape: bool = True,
        element_shape: Any = None,
        colocate_with_first_write_call: bool = True,
        name: str | None = None,
    ) -> None:
        self.dtype = as_dtype(dtype).base_dtype
        self.dynamic_size = bool(dynamic_size)
        self._infer_shape = infer_shape
        self._known = _Knowledge(as_sizes(element_shape))
        if handle is not None:
            if any(given is not None for given in (size, dynamic_size, clear_after_read)):
                raise ValueError("Cannot provide both a handle and the settings of a new array")
            if flow is None:
                raise ValueError("flow must not be None if handle is not None.")
            self.handle, self.flow = handle, flow
            return
        if size is None:
            raise ValueError("Size must be provided if handle is not provided")
        op = add_op(
            "TensorArrayV3",
            size,
            name=name or "TensorArray",
            dtype=self.dtype,
            element_shape=TensorShape(element_shape),
            identical_element_shapes=infer_shape,
            dynamic_size=dynamic_size,
            clear_after_read=clear_after_read,
            tensor_array_name=tensor_array_name,
        )
        self.handle, self.flow = op.outputs

    @property
    def element_shape(self) -> TensorShape:
        return TensorShape(self._known.element)

    def with_flow(self, flow: Tensor, other: TensorArray | None = None) -> TensorArray:
        """The same array at another point in time. `other` must be a version of it too."""
        if other is not None and other.handle is not self.handle:
            raise NotImplementedError(
                "A cond or a loop that gives one TensorArray in place of another is not "
                f"supported: {self.handle.name!r} and {other.handle.name!r}."
            )
        later = copy.copy(self)
        later.flow = flow
        return later

    def _learn(self, element: Shape) -> None:
        known = self._known
        if not shapes.compatible(known.element, element):
            raise ValueError(
                f"Inconsistent shapes: saw {shapes.as_text(element)} but expected "
                f"{shapes.as_text(known.element)}"
            )
        if self._infer_shape:
            known.element = shapes.merge(known.element, element)

    def _value(self, value: Operand) -> Tensor:
        return convert_to_tensor(value, name="value", preferred_dtype=self.dtype)

    def identity(self) -> TensorArray:
        return self.with_flow(apply("Identity", self.flow))

    def grad(self, source: str, flow: Tensor | None = None, name: str | None = None) -> TensorArray:
        """The array in which the gradients of this one's elements add up."""
        flow = self.flow if flow is None else flow
        with name_scope(name, "TensorArrayGrad", [self.handle]):
            handle = apply("TensorArrayGradV3", self.handle, flow, source=source)
            with handle.graph.control_dependencies([handle]):
                gradients = self.with_flow(apply("Identity", flow, name="gradient_flow"))
        gradients.handle = handle
        return gradients

    def read(self, index: Operand, name: str | None = None) -> Tensor:
        value = apply(
            "TensorArrayReadV3", self.handle, index, self.flow, name=name, dtype=self.dtype
        )
        value.sizes = self._known.element
        return value

    def write(self, index: Operand, value: Operand, name: str | None = None) -> TensorArray:
        with name_scope(name, "TensorArrayWrite", [self.handle, index, value]):
            value = self._value(value)
            self._learn(value.sizes)
            flow = apply("TensorArrayWriteV3", self.handle, index, value, self.flow, name=name)
        return self.with_flow(flow)

    def stack(self, name: str | None = None) -> Tensor:
        with name_scope(name, "TensorArrayStack", [self.handle]):
            return self.gather(apply("Range", 0, self.size(), 1, name="range"), name)

    def gather(self, indices: Operand, name: str | None = None) -> Tensor:
        return apply(
            "TensorArrayGatherV3",
            self.handle,
            indices,
            self.flow,
            name=name,
            dtype=self.dtype,
            element_shape=self.element_shape,
        )

    def concat(self, name: str | None = None) -> Tensor:
        element = self._known.element
        rest = None if element is None else element[1:]
        return apply(
            "TensorArrayConcatV3",
            self.handle,
            self.flow,
            name=name,
            dtype=self.dtype,
            element_shape_except0=TensorShape(rest),
        )

    def unstack(self, value: Operand, name: str | None = None) -> TensorArray:
        with name_scope(name, "TensorArrayUnstack", [self.handle, value]):
            value = self._value(value)
            rows = apply("Range", 0, apply("Shape", value)[0], 1, name="range")
            return self.scatter(rows, value, name)

    def scatter(self, indices: Operand, value: Operand, name: str | None = None) -> TensorArray:
        with name_scope(name, "TensorArrayScatter", [self.handle, value, indices]):
            value = self._value(value)
            self._learn(None if value.sizes is None else value.sizes[1:])
            flow = apply("TensorArrayScatterV3", self.handle, indices, value, self.flow, name=name)
        return self.with_flow(flow)

    def split(self, value: Operand, lengths: Operand, name: str | None = None) -> TensorArray:
        with name_scope(name, "TensorArraySplit", [self.handle, value, lengths]):
            value = self._value(value)
            lengths = apply("Cast", lengths, DstT=dtypes.int64)
            distinct = set(constant_ints(lengths) or ())
            if value.sizes and len(distinct) == 1:
                self._learn((*distinct, *value.sizes[1:]))
            flow = apply("TensorArraySplitV3", self.handle, value, lengths, self.flow, name=name)
        return self.with_flow(flow)

    def size(self, name: str | None = None) -> Tensor:
        return apply("TensorArraySizeV3", self.handle, self.flow, name=name)

    def close(self, name: str | None = None) -> Any:
        return add_op("TensorArrayCloseV3", self.handle, name=name)

    def mark_used(self) -> None:
        """Nothing to do: TensorFlow warns of a result that is never used, and we do not."""

    pack, unpack = stack, unstack  # Their names before 1.0.
