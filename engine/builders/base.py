"""What every builder stands on: name scopes, conversion to tensors, and adding one node."""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from engine.core import defaults, dtypes, nest, registry
from engine.core.composite import Composite
from engine.core.dtypes import DType, as_dtype
from engine.core.faults import DTypeMismatch, DTypeNotAllowed, OpNameForTensor, WrongGraph
from engine.core.graph import Graph, get_default_graph
from engine.core.operation import Operation, Tensor, TensorLike
from engine.core.registry import Arg, OpType
from engine.core.tensor_shape import TensorShape, as_sizes
from engine.core.values import freeze, text_of, to_array

# A tensor, a variable, or anything that can become a constant.
Operand = Any


class name_scope:
    """Prefix the names of the nodes made inside. The graph of `values` becomes the default.

    Entering gives the scope's name. Passed as `name=`, it names a node after the scope itself.
    """

    __slots__ = ("_graph", "_name", "_outer", "_values")

    def __init__(
        self, name: str | None, default_name: str | None = None, values: Iterable[Any] | None = None
    ) -> None:
        if default_name is not None and not isinstance(default_name, str):
            raise TypeError(
                f"`default_name` type ({type(default_name)}) is not a string type. "
                "You likely meant to pass this into the `values` kwarg."
            )
        self._name = default_name if name is None else name
        self._values = values

    def __enter__(self) -> str:
        graph = self._graph = graph_of(self._values or ())
        prefix = f"{graph.claim_name(self._name)}/" if self._name else ""
        scopes = graph.scopes
        self._outer, scopes.name_prefix = scopes.name_prefix, prefix
        defaults.stacks.graphs.append(graph)
        return prefix

    def __exit__(self, *exception: object) -> None:
        self._graph.scopes.name_prefix = self._outer
        graphs = defaults.stacks.graphs
        if graphs and graphs[-1] is self._graph:
            graphs.pop()
        else:
            defaults.withdraw(graphs, self._graph)


def graph_of(values: Iterable[Any]) -> Graph:
    """The one graph to which the nodes among `values` belong, or the default graph."""
    default = get_default_graph()
    if default.capture:  # A function that is being traced takes in what it uses from outside.
        return default
    first: Any = None
    for value in values:
        is_list = type(value) is list or type(value) is tuple
        for item in value if is_list else (value,):
            if not isinstance(item, (TensorLike, Operation, Composite)):
                continue
            if first is None:
                first = item
            elif item.graph is not first.graph:
                raise _different_graphs(first, item)
    return default if first is None else first.graph


def _different_graphs(first: Any, second: Any) -> ValueError:
    stray, beside = (first, second) if second.graph is get_default_graph() else (second, first)
    error = ValueError(f"{second} must be from the same graph as {first}.")
    return WrongGraph(stray, beside.graph, beside).attach(error)


def constant(
    value: Any,
    dtype: Any = None,
    shape: Any = None,
    name: str | None = "Const",
    verify_shape: bool = False,
) -> Tensor:
    """A constant. Too few values for `shape` are filled up with the last one."""
    wanted = None if dtype is None else as_dtype(dtype).base_dtype
    if _holds_tensor(value):
        raise TypeError("List of Tensors when single Tensor expected")
    array = to_array(value, wanted)
    if shape is not None:
        array = _fitted(array, shape, verify_shape)
    attrs = {"dtype": wanted or as_dtype(array.dtype), "value": freeze(array)}
    graph = get_default_graph()
    op = graph.create(_op_type("Const"), (), attrs, graph.claim_name(name or "Const"))
    return op.outputs[0]


def _fitted(array: Any, shape: Any, exactly: bool) -> Any:
    sizes: Any = as_sizes(shape)
    count = TensorShape(sizes).num_elements()
    if count is None:
        raise ValueError(f"The shape of a constant must be fully known, not {TensorShape(sizes)}.")
    if exactly and array.shape != sizes:
        raise TypeError(f"Expected Tensor's shape: {sizes}, got {array.shape}.")
    if array.size > count and array.ndim:
        raise ValueError(
            f"Too many elements provided. Needed at most {count}, but received {array.size}"
        )
    if array.size == count:
        return array.reshape(sizes).copy()
    full = np.full(sizes, array.flat[-1] if array.size else 0, array.dtype)
    full.flat[: min(array.size, count)] = array.flat[:count]
    return full


def _holds_tensor(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        kinds = set(map(type, value))
        return not kinds <= {int, float} and any(map(_holds_tensor, value))
    return isinstance(value, TensorLike)


def convert_to_tensor(
    value: Operand,
    dtype: Any = None,
    name: str | None = None,
    preferred_dtype: Any = None,
    dtype_hint: Any = None,
) -> Tensor:
    """A tensor as it is, a variable's value, a list of tensors stacked, or else a constant."""
    wanted = None if dtype is None else as_dtype(dtype).base_dtype
    if isinstance(value, TensorLike):
        tensor = value.as_tensor()
        if wanted is not None and tensor.dtype.base_dtype is not wanted:
            error = ValueError(
                f"Tensor conversion requested dtype {wanted.name} for Tensor with dtype "
                f"{tensor.dtype.name}: {tensor!r}"
            )
            raise DTypeMismatch("convert_to_tensor", name or "", (None, tensor), wanted).attach(
                error
            )
        return tensor
    if isinstance(value, Operation):
        message = f"Can't convert Operation {value.name!r} to Tensor"
        raise OpNameForTensor(value).attach(TypeError(message))
    if _holds_tensor(value):
        return _packed(value, wanted, name or "packed")
    hint = preferred_dtype if dtype_hint is None else dtype_hint
    if wanted is None and hint is not None:
        try:
            return constant(value, hint, name=name)
        except (TypeError, ValueError):
            pass
    return constant(value, wanted, name=name)


def _packed(items: Sequence[Any], dtype: DType | None, name: str) -> Tensor:
    found = _first_tensor(items).dtype.base_dtype
    dtype = dtype or found
    with name_scope(name, values=items) as scope:
        if dtype is not found:  # TensorFlow casts the tensors of a list, though never a lone one.
            items = [_cast_within(item, dtype) for item in items]
        parts = [
            item if isinstance(item, TensorLike) else convert_to_tensor(item, dtype, str(position))
            for position, item in enumerate(items)
        ]
        return convert_to_tensor(apply("Pack", parts, name=scope), dtype)


def _cast_within(item: Any, dtype: DType) -> Any:
    if isinstance(item, (list, tuple)):
        return [_cast_within(each, dtype) for each in item]
    if isinstance(item, TensorLike) and item.dtype.base_dtype is not dtype:  # type: ignore[attr-defined]
        return apply("Cast", item, DstT=dtype)
    return item


def _first_tensor(value: Any) -> Any:
    """The first tensor or variable in a value that may be nested, or None."""
    if isinstance(value, (list, tuple)):
        return next((_first_tensor(item) for item in value if _holds_tensor(item)), None)
    return value if isinstance(value, TensorLike) else None


def apply(op_type: str, /, *inputs: Any, name: str | None = None, **attrs: Any) -> Tensor:
    """Add a node as `add_op` does, and return its first output."""
    return _add(_op_type(op_type), inputs, name, attrs).outputs[0]


def add_op(op_type: str, /, *inputs: Any, name: str | None = None, **attrs: Any) -> Operation:
    """Add a node, with one argument for each declared input: a list where that is a list.

    Other values become constants named after the input. Attrs that the inputs imply are filled
    in, and an attr that is None takes its default.
    """
    return _add(_op_type(op_type), inputs, name, attrs)


def _op_type(name: str) -> OpType:
    definition = registry.lookup(name)
    if definition is None:
        raise NotImplementedError(f"The op {name} is not supported.")
    return definition


def _add(
    definition: OpType, inputs: Sequence[Any], name: str | None, given: dict[str, Any]
) -> Operation:
    attrs = {}
    for key, value in given.items():
        if value is not None:
            attrs[key] = _attr(definition, key, value)
    graph = get_default_graph()
    flow = graph.scopes.flow
    for value in inputs:
        if type(value) is not Tensor or value.op.graph is not graph or flow:
            # Constants, reads and routing nodes are about to be made, and are named after this one.
            with name_scope(name or definition.name, None, inputs) as scope:
                return _create(get_default_graph(), definition, inputs, scope[:-1], attrs)
    return _create(graph, definition, inputs, graph.claim_name(name or definition.name), attrs)


def _create(
    graph: Graph, definition: OpType, inputs: Sequence[Any], name: str, attrs: dict[str, Any]
) -> Operation:
    tensors = _Operands(definition, name, attrs).convert(inputs)
    if graph.capture:
        tensors = tuple(map(graph.capture, tensors))
    return graph.create(definition, tensors, {**definition.defaults, **attrs}, name)


def _attr(definition: OpType, key: str, value: Any) -> Any:
    """An attr in the form that its declaration has, so that it is exported as the right kind."""
    declared = definition.attrs.get(key)
    convert = _ATTR_FORMS.get(declared if isinstance(declared, type) else type(declared))
    if convert is bool and value not in (False, True):  # Most often a name, one place too early.
        raise TypeError(f"Expected bool for argument {key!r} not {value!r}.")
    if convert is not None:
        return convert(value)
    if isinstance(value, (list, tuple, np.ndarray)) and declared is not np.ndarray:
        if hasattr(value, "_fields"):
            return value
        return [item.item() if isinstance(item, np.generic) else item for item in value]
    is_type_attr = any(arg.type_attr == key for arg in (*definition.inputs, *definition.outputs))
    return as_dtype(value).base_dtype if is_type_attr else value


_ATTR_FORMS: dict[type, Callable[[Any], Any]] = {
    int: int,
    bool: bool,
    float: lambda value: float(np.float32(value)),  # A GraphDef holds 32 bits.
    str: lambda value: text_of(value) if type(value) is bytes else value,
    DType: lambda value: as_dtype(value).base_dtype,
    TensorShape: TensorShape,
}


class _Operands:
    """Converts the inputs of one new node, and works out the attrs that they imply."""

    __slots__ = ("attrs", "definition", "name", "setters")

    def __init__(self, definition: OpType, name: str, attrs: dict[str, Any]) -> None:
        self.definition = definition
        self.name = name
        self.attrs = attrs
        self.setters: dict[str, tuple[Arg, Tensor]] = {}  # Which input decided each type attr.

    def convert(self, inputs: Sequence[Any]) -> tuple[Tensor, ...]:
        tensors: list[Tensor] = []
        for arg, value in zip(self.definition.inputs, inputs, strict=True):
            if not arg.is_list:
                tensors.append(self._one(arg, value, arg.name))
            elif arg.is_type_list:
                tensors += self._mixed_list(arg, value)
            else:
                tensors += self._list(arg, value)
        return tuple(tensors)

    def _items(self, arg: Arg, value: Any) -> list[Any]:
        if not isinstance(value, (list, tuple)):
            raise TypeError(
                f"Expected list for {arg.name!r} argument to {self.definition.name!r} Op, "
                f"not {reprlib.repr(value)}."
            )
        return list(value)

    def _mixed_list(self, arg: Arg, value: Any) -> list[Tensor]:
        items = self._items(arg, value)
        wanted = self.attrs.get(arg.type_attr) or [None] * len(items)
        tensors = [
            convert_to_tensor(item, dtype, f"{arg.name}_{position}")
            for position, (item, dtype) in enumerate(zip(items, wanted, strict=True))
        ]
        self.attrs[arg.type_attr] = [tensor.dtype.base_dtype for tensor in tensors]
        return tensors

    def _list(self, arg: Arg, value: Any) -> list[Tensor]:
        items = self._items(arg, value)
        if self.attrs.setdefault(arg.count_attr, len(items)) != len(items):
            raise ValueError(
                f"List argument {arg.name!r} to {self.definition.name!r} Op with length "
                f"{len(items)} must match length {self.attrs[arg.count_attr]}."
            )
        # Tensors go first, so that Python values take their dtype wherever they stand.
        order = sorted(range(len(items)), key=lambda at: not _holds_tensor(items[at]))
        for position in order:
            items[position] = self._one(arg, items[position], f"{arg.name}_{position}")
        return items

    def _one(self, arg: Arg, value: Any, label: str) -> Tensor:
        wanted = arg.dtype or self.attrs.get(arg.type_attr)
        if type(value) is Tensor:
            tensor = value
        elif isinstance(value, TensorLike):
            # A variable gives its ref or its handle to the ops that ask for one.
            wants_storage = arg.is_ref or wanted is dtypes.resource
            tensor = value.as_graph_element() if wants_storage else value.as_tensor()
        else:
            tensor = self._constant(arg, value, wanted, label)
        dtype = tensor.dtype.base_dtype
        if wanted is None:
            allowed = self.definition.types.get(arg.type_attr)
            if allowed is not None and dtype not in allowed:
                raise self._not_allowed(arg, tensor, allowed)
            self.attrs[arg.type_attr] = dtype
            self.setters[arg.type_attr] = (arg, tensor)
        elif dtype is not wanted:
            raise self._mismatch(arg, tensor, wanted)
        if arg.is_ref and not tensor.dtype.is_ref:
            raise TypeError(
                f"{self.definition.name!r} Op requires that input {arg.name!r} be a mutable "
                "tensor (e.g.: a tf.Variable)"
            )
        return tensor

    def _constant(self, arg: Arg, value: Any, wanted: DType | None, label: str) -> Tensor:
        if value is None:
            raise ValueError(
                f"Tried to convert {arg.name!r} to a tensor and failed. "
                "Error: None values not supported."
            )
        if _holds_tensor(value):
            return convert_to_tensor(value, self._list_dtype(arg, value, wanted), label)
        if wanted is None and isinstance(value, (list, tuple, range)) and not value:
            wanted = self.definition.types.get(arg.type_attr, (dtypes.float32,))[0]
        try:
            return convert_to_tensor(value, wanted, label)
        except TypeError as error:
            if wanted is None or hasattr(error, "fault"):
                raise
            setter = self.setters.get(arg.type_attr, (None, None))[1]
            fault = DTypeMismatch(self.definition.name, self.name, (setter, value), wanted)
            message = (
                f"Expected {wanted.name} passed to parameter {arg.name!r} of op "
                f"{self.definition.name!r}, got {reprlib.repr(value)} of type "
                f"{type(value).__name__!r} instead."
            )
            raise fault.attach(TypeError(message)) from None

    def _list_dtype(self, arg: Arg, value: Any, wanted: DType | None) -> DType | None:
        """What a list that holds tensors becomes, so that `[tf.shape(x)[0] / 2, -1]` is a shape."""
        if wanted is not None:
            return wanted
        found = {item.dtype.base_dtype for item in nest.flatten(value) if _holds_tensor(item)}
        allowed = self.definition.types.get(arg.type_attr, found)
        fits = len(found) == 1 and found <= set(allowed)
        return None if fits else self.definition.defaults.get(arg.type_attr)

    def _not_allowed(self, arg: Arg, tensor: Tensor, allowed: tuple[DType, ...]) -> TypeError:
        message = (
            f"Value passed to parameter {arg.name!r} has DataType {tensor.dtype.base_dtype.name} "
            f"not in list of allowed values: {', '.join(dtype.name for dtype in allowed)}"
        )
        fault = DTypeNotAllowed(self.definition.name, self.name, arg.name, tensor, allowed)
        return fault.attach(TypeError(message))

    def _mismatch(self, arg: Arg, tensor: Tensor, wanted: DType) -> TypeError:
        op_type = self.definition.name
        start = (
            f"Input {arg.name!r} of {op_type!r} Op has type {tensor.dtype.base_dtype.name} "
            "that does not match"
        )
        if arg.type_attr not in self.setters:
            error = TypeError(f"{start} expected type of {wanted.name}.")
            return DTypeNotAllowed(op_type, self.name, arg.name, tensor, (wanted,)).attach(error)
        first_arg, first = self.setters[arg.type_attr]
        error = TypeError(f"{start} type {wanted.name} of argument {first_arg.name!r}.")
        allowed = self.definition.types.get(arg.type_attr)
        if allowed is not None and tensor.dtype.base_dtype not in allowed:
            return DTypeNotAllowed(op_type, self.name, arg.name, tensor, allowed).attach(error)
        return DTypeMismatch(op_type, self.name, (first, tensor), wanted).attach(error)


def renamed(new_name: str, new: Any, old_name: str, old: Any) -> Any:
    """The value of an argument that has an old spelling too, such as `keep_dims`."""
    if old is not None and new is not None:
        raise ValueError(f"Cannot specify both {old_name!r} and {new_name!r}")
    return new if old is None else old
