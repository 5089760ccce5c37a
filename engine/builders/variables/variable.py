"""The Variable class, in its ref and resource kinds."""

from __future__ import annotations

import copy
import enum
import functools
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from engine.builders.base import Operand, add_op, apply, convert_to_tensor, graph_of, name_scope
from engine.builders.variables import assignments
from engine.builders.variables.initial_values import (
    guarded,
    remember_initializer,
    value_once_initialized,
)
from engine.core import defaults, dtypes, shapes
from engine.core.dtypes import DType
from engine.core.graph import Graph, get_default_graph
from engine.core.keys import GraphKeys
from engine.core.operation import Operation, Tensor, TensorLike
from engine.core.shapes import Shape
from engine.core.tensor_shape import TensorShape

SCOPES = "variable scopes"  # The key of a graph's variable scopes among its stores.
_resources_by_default = False


class VariableSynchronization(enum.Enum):
    AUTO, NONE, ON_WRITE, ON_READ = range(4)


class VariableAggregation(enum.Enum):
    NONE, SUM, MEAN, ONLY_FIRST_REPLICA = range(4)


def enable_resource_variables() -> None:
    global _resources_by_default
    _resources_by_default = True


def disable_resource_variables() -> None:
    global _resources_by_default
    _resources_by_default = False


def resource_variables_enabled() -> bool:
    return _resources_by_default


def _default_kind(graph: Graph) -> bool:
    chosen = graph.stores[SCOPES].current.use_resource if SCOPES in graph.stores else None
    return _resources_by_default if chosen is None else bool(chosen)


class Variable(TensorLike):
    """A value that a session keeps between runs.

    `handle` is the output of the variable's own node, which ops write through and gradients
    flow to: a ref, or a resource handle. `snapshot` reads it, and is what a fetch means.
    """

    handle: Tensor
    snapshot: Tensor
    initializer: Operation
    initial_value: Tensor | None
    trainable = True
    constraint: Callable[[Any], Tensor] | None = None
    synchronization = VariableSynchronization.AUTO
    aggregation = VariableAggregation.NONE
    _save_slice_info: Any = None  # Where a part of a partitioned variable lies in the whole.
    _write: Operation | None = None  # For the result of a resource update: the op to wait for.

    def __init__(
        self,
        initial_value: Any = None,
        trainable: bool | None = None,
        collections: Iterable[str] | None = None,
        validate_shape: bool = True,
        caching_device: Any = None,
        name: str | None = None,
        variable_def: Any = None,
        dtype: Any = None,
        expected_shape: Any = None,
        import_scope: str | None = None,
        constraint: Callable[[Any], Tensor] | None = None,
        use_resource: bool | None = None,
        synchronization: VariableSynchronization = VariableSynchronization.AUTO,
        aggregation: VariableAggregation = VariableAggregation.NONE,
        shape: Any = None,
    ) -> None:
        if variable_def is not None:
            self._load(variable_def, import_scope)
            return
        if initial_value is None:
            raise ValueError("initial_value must be specified.")
        if constraint is not None and not callable(constraint):
            raise ValueError("The `constraint` argument must be a callable.")
        if trainable is None:
            trainable = synchronization is not VariableSynchronization.ON_READ
        self.trainable, self.constraint = trainable, constraint
        self.synchronization, self.aggregation = synchronization, aggregation
        keys = _collection_keys(collections, trainable)

        graph = graph_of([initial_value])
        if use_resource is None:
            use_resource = isinstance(self, ResourceVariable) or _default_kind(graph)
        with (
            graph.control_dependencies(None),
            name_scope(name, "Variable", [initial_value]) as scope,
        ):
            value = self.initial_value = _first_value(initial_value, dtype, scope, use_resource)
            if shape is not None:
                sizes = TensorShape(shape).sizes
            elif validate_shape and not use_resource and not shapes.is_known(value.sizes):
                raise ValueError(f"initial_value must have a shape specified: {value}")
            else:
                sizes = value.sizes if validate_shape or use_resource else None
            if use_resource:
                self._build_resource(scope, value, sizes)
            else:
                self._build_ref(scope, value, sizes, validate_shape)
        self._settle()
        graph.add_to_collections(keys, self)

    def _build_ref(self, scope: str, value: Tensor, sizes: Shape, validate_shape: bool) -> None:
        self.handle = apply("VariableV2", name=scope, dtype=value.dtype, shape=TensorShape(sizes))
        self.initializer = add_op(
            "Assign", self.handle, guarded(value, scope[:-1]), validate_shape=validate_shape
        )
        self.snapshot = apply("Identity", self.handle, name="read")

    def _build_resource(self, scope: str, value: Tensor, sizes: Shape) -> None:
        self.handle = apply(
            "VarHandleOp",
            name=scope,
            dtype=value.dtype,
            shape=TensorShape(sizes),
            shared_name=scope[:-1],
        )
        with name_scope("IsInitialized"):
            apply("VarIsInitializedOp", self.handle)
        value = guarded(value, scope[:-1])
        self.initializer = add_op("AssignVariableOp", self.handle, value, name="Assign")
        with name_scope("Read"):
            self.snapshot = self.value()

    def _settle(self) -> None:
        if self.is_resource and type(self) is Variable:
            self.__class__ = ResourceVariable
        remember_initializer(self.handle, self.initializer)

    # Meta graphs

    def _load(self, variable_def: Any, import_scope: str | None) -> None:
        def find(name: str) -> Any:
            full_name = f"{import_scope.rstrip('/')}/{name}" if import_scope else name
            return get_default_graph().as_graph_element(full_name) if name else None

        self.handle = find(variable_def.variable_name)
        initializer = find(variable_def.initializer_name)
        self.initializer = getattr(initializer, "op", initializer)
        self.initial_value = find(variable_def.initial_value_name)
        snapshot = find(variable_def.snapshot_name)
        self.snapshot = self.handle if snapshot is None else snapshot
        if snapshot is None and self.is_resource:
            self.snapshot = apply("ReadVariableOp", self.handle, dtype=self.dtype)
        self.trainable = variable_def.trainable
        if variable_def.HasField("save_slice_info_def"):
            self._save_slice_info = copy.copy(variable_def.save_slice_info_def)
        self._settle()

    @staticmethod
    def from_proto(variable_def: Any, import_scope: str | None = None) -> Variable:
        """The variable that a VariableDef describes, whose nodes the default graph already has."""
        return Variable(variable_def=variable_def, import_scope=import_scope)

    def to_proto(self, export_scope: str | None = None) -> Any:
        from engine.formats.protobuf import protos

        prefix = f"{export_scope.rstrip('/')}/" if export_scope else ""
        if not self.name.startswith(prefix):
            return None
        parts: dict[str, Any] = {
            "variable_name": self.handle,
            "initializer_name": self.initializer,
            "snapshot_name": self.snapshot,
            "initial_value_name": self.initial_value,
        }
        names = {
            field: part.name.removeprefix(prefix)
            for field, part in parts.items()
            if part is not None
        }
        return protos.VariableDef(
            **names,
            save_slice_info_def=self._save_slice_info,
            trainable=bool(self.trainable),
            is_resource=self.is_resource,
        )

    # What it is

    @property
    def is_resource(self) -> bool:
        return self.handle.dtype is dtypes.resource

    @property
    def op(self) -> Operation:
        return self._write or self.handle.op

    @property
    def name(self) -> str:
        return self._write.name if self._write else self.handle.name

    @property
    def graph(self) -> Graph:
        return self.handle.graph

    @property
    def device(self) -> str:
        return self.handle.device

    @property
    def dtype(self) -> DType:
        return self.handle.op.attrs["dtype"] if self.is_resource else self.handle.dtype

    @property
    def sizes(self) -> Shape:
        return self.as_graph_element().sizes

    @property
    def shape(self) -> TensorShape:
        return TensorShape(self.sizes)

    def get_shape(self) -> TensorShape:
        """Return the static shape, as `shape` does."""
        return self.shape

    def set_shape(self, shape: Any) -> None:
        self.as_graph_element().set_shape(shape)
        self.snapshot.set_shape(shape)

    def __repr__(self) -> str:
        return f"<tf.Variable {self.name!r} shape={self.shape} dtype={self.dtype.name}>"

    # Reading

    def as_tensor(self) -> Tensor:
        return self.value()

    def as_graph_element(self) -> Tensor:
        return self.snapshot if self.is_resource else self.handle

    def value(self) -> Tensor:
        if not self.is_resource:
            return self.snapshot
        with self.graph.control_dependencies([self._write] if self._write else []):
            value = apply("ReadVariableOp", self.handle, dtype=self.dtype)
        if "snapshot" in vars(self):
            value.sizes = self.snapshot.sizes
        return value

    def read_value(self) -> Tensor:
        """A new read, which obeys the control dependencies in force."""
        if not self.is_resource:
            return apply("Identity", self.handle, name="read")
        with name_scope("Read", values=[self]):
            value = self.value()
        return apply("Identity", value)

    def initialized_value(self) -> Tensor:
        """The value, or the initial value in a session that has not set the variable yet."""
        return value_once_initialized(self.handle)

    def is_initialized(self, name: str | None = None) -> Tensor:
        return assignments.is_variable_initialized(self, name)

    def sparse_read(self, indices: Operand, name: str | None = None) -> Tensor:
        if not self.is_resource:
            return apply("GatherV2", self, indices, 0, name=name)
        with (
            name_scope(name, "Gather", [self]) as scope,
            self.graph.control_dependencies([self._write] if self._write else []),
        ):
            rows = apply("ResourceGather", self.handle, indices, name=scope, dtype=self.dtype)
        return apply("Identity", rows)

    def gather_nd(self, indices: Operand, name: str | None = None) -> Tensor:
        return apply("GatherNd", self, indices, name=name)

    def eval(self, session: Any = None) -> Any:
        """Return the current value as an array, from `session` or the default one."""
        return self.as_graph_element().eval(session=session)

    def __iter__(self) -> NoReturn:
        raise TypeError("'Variable' object is not iterable. Where a list is wanted, write `[v]`.")

    def __getitem__(self, key: Any) -> Tensor:
        part: Any = self.value()[key]
        if part.op.type == "StridedSlice":
            part.assign = functools.partial(assignments.assign_slice, self, part.op)
        return part  # type: ignore[no-any-return]

    # Writing. Each method gives the variable's value after the write.

    def after(self, write: Operation) -> Variable:
        """This resource variable, as it is once `write` has run."""
        updated = copy.copy(self)
        updated._write = write
        updated.snapshot = updated.value()
        return updated

    def load(self, value: Any, session: Any = None) -> None:
        """Set the value in a session, and add nothing to the graph."""
        session = defaults.session_for(self.handle, session)
        session.run(self.initializer, {self.initializer.inputs[1]: value})

    def assign(
        self,
        value: Operand,
        use_locking: bool = False,
        name: str | None = None,
        read_value: bool = True,
    ) -> Any:
        """Make a node that sets this variable to `value`. Nothing changes until it is run."""
        updated = assignments.assign(self, value, None, use_locking, name)
        return updated if read_value else updated.op

    def assign_add(
        self,
        delta: Operand,
        use_locking: bool = False,
        name: str | None = None,
        read_value: bool = True,
    ) -> Any:
        updated = assignments.assign_add(self, delta, use_locking, name)
        return updated if read_value else updated.op

    def assign_sub(
        self,
        delta: Operand,
        use_locking: bool = False,
        name: str | None = None,
        read_value: bool = True,
    ) -> Any:
        updated = assignments.assign_sub(self, delta, use_locking, name)
        return updated if read_value else updated.op

    def _scatter(
        self, op_type: str, sparse_delta: Any, use_locking: bool = False, name: str | None = None
    ) -> Any:
        if not hasattr(sparse_delta, "dense_shape"):
            raise TypeError(f"sparse_delta is not IndexedSlices: {sparse_delta}")
        return assignments.scatter(
            op_type, self, sparse_delta.indices, sparse_delta.values, use_locking, name
        )

    scatter_update = functools.partialmethod(_scatter, "ScatterUpdate")
    scatter_add = functools.partialmethod(_scatter, "ScatterAdd")
    scatter_sub = functools.partialmethod(_scatter, "ScatterSub")
    scatter_mul = functools.partialmethod(_scatter, "ScatterMul")
    scatter_div = functools.partialmethod(_scatter, "ScatterDiv")
    scatter_min = functools.partialmethod(_scatter, "ScatterMin")
    scatter_max = functools.partialmethod(_scatter, "ScatterMax")
    scatter_nd_update = assignments.scatter_nd_update
    scatter_nd_add = assignments.scatter_nd_add
    scatter_nd_sub = assignments.scatter_nd_sub
    count_up_to = assignments.count_up_to


class ResourceVariable(Variable):
    """A variable whose every read is a node, and gives the value of that moment."""


def _collection_keys(collections: Iterable[str] | None, trainable: bool) -> list[str]:
    if collections is None:
        collections = [GraphKeys.GLOBAL_VARIABLES]
    if not isinstance(collections, (list, tuple, set)):
        raise ValueError(
            "collections argument to Variable constructor must be a list, tuple, or set. "
            f"Got {collections} of type {type(collections)}"
        )
    return [*collections, *([GraphKeys.TRAINABLE_VARIABLES] if trainable else [])]


def _first_value(given: Any, dtype: Any, scope: str, is_resource: bool) -> Tensor:
    if callable(given) or is_resource:
        with name_scope("Initializer"):
            value = convert_to_tensor(given() if callable(given) else given, dtype, "initial_value")
    else:
        value = convert_to_tensor(given, dtype, "initial_value")
    if value.op.flow is not None:
        raise ValueError(
            f"Initializer for variable {scope} is from inside a control-flow construct, such as a "
            "loop or conditional. When creating a variable inside a loop or conditional, use a "
            "lambda as the initializer."
        )
    return value
