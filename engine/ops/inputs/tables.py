"""Lookup tables. Their text-file initializer is among the file formats."""

from __future__ import annotations

import functools
import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from engine.core import errors, shapes
from engine.core.dtypes import DType
from engine.core.faults import UninitializedResource
from engine.core.interrupts import uninterrupted
from engine.core.operation import Operation
from engine.core.registry import Effect
from engine.core.shapes import Shape
from engine.core.state import Resource, State
from engine.core.tensor_shape import TensorShape
from engine.core.values import Array
from engine.ops.declare import op
from engine.ops.support import shape_rules
from engine.ops.support.handles import SHARING, handle_op, handle_shape, handle_to, held

_ABSENT = object()
_ENTRY_BYTES = 100


class Table(Resource):
    """A mutable table. Keys and values are held as Python values, or flat tuples of them."""

    key_shape: tuple[int, ...] = ()

    def __init__(self, state: State, op: Operation) -> None:
        super().__init__(state, op)
        self.key_dtype: DType = op.attrs["key_dtype"]
        self.value_dtype: DType = op.attrs["value_dtype"]
        self.value_shape: Any = op.attrs.get("value_shape", TensorShape(())).sizes
        self.entries: dict[Hashable, Any] = {}
        if "OfTensors" in op.type and len(self.value_shape) != 1:
            shape = shapes.as_brackets(self.value_shape)
            raise errors.invalid(f"Default value must be a vector, got shape {shape}")

    def check_types(self, keys: DType, values: DType | None = None) -> None:
        for role, given, wanted in (
            ("Key", keys, self.key_dtype),
            ("Value", values, self.value_dtype),
        ):
            if given is not None and given is not wanted:
                raise errors.invalid(f"{role} must be type {wanted.name} but got {given.name}")

    def _lead(self, keys: Array) -> tuple[int, ...]:
        """The shape of `keys`, counted in whole keys."""
        shape: tuple[int, ...] = np.shape(keys)
        rank = len(shape) - len(self.key_shape)
        if rank < 0 or shape[rank:] != self.key_shape:
            raise errors.invalid(
                f"Input key shape {shapes.as_brackets(shape)} must end with the table's key shape "
                f"{shapes.as_brackets(self.key_shape)}"
            )
        return shape[:rank]

    def _keys(self, keys: Array) -> list[Any]:
        self._lead(keys)
        return _items(keys, self.key_shape)

    def _pairs(self, keys: Array, values: Array) -> list[tuple[Any, Any]]:
        wanted = (*self._lead(keys), *self.value_shape)
        if np.shape(values) != wanted:
            raise errors.invalid(
                f"Expected shape {shapes.as_brackets(wanted)} for value, got "
                f"{shapes.as_brackets(np.shape(values))}"
            )
        return list(zip(self._keys(keys), _items(values, self.value_shape)))

    def find(self, keys: Array, default: Array) -> Array:
        shape = (*self._lead(keys), *self.value_shape)
        if np.shape(default) not in (self.value_shape, shape):
            raise errors.invalid(
                f"Expected shape {shapes.as_brackets(self.value_shape)} for default value, got "
                f"{shapes.as_brackets(np.shape(default))}"
            )
        defaults = _items(np.broadcast_to(default, shape), self.value_shape)
        found = list(map(self.entries.get, self._keys(keys), defaults))
        return np.array(found, self.value_dtype.numpy).reshape(shape)

    def insert(self, keys: Array, values: Array) -> None:
        self._change(dict(self._pairs(keys, values)))

    def remove(self, keys: Array) -> None:
        self._change(dict.fromkeys(self._keys(keys), _ABSENT))

    @uninterrupted
    def _change(self, changes: dict[Any, Any]) -> None:
        old = {key: self.entries.get(key, _ABSENT) for key in changes}
        self.state.on_undo(functools.partial(self._write, old), _ENTRY_BYTES * len(old))
        self._write(changes)

    def _write(self, changes: dict[Any, Any]) -> None:
        for key, value in changes.items():
            if value is _ABSENT:
                self.entries.pop(key, None)
            else:
                self.entries[key] = value

    def load(self, keys: Array, values: Array) -> None:
        self.set(entries=dict(self._pairs(keys, values)))

    def export(self) -> tuple[Array, Array]:
        count = len(self.entries)
        keys = np.array(list(self.entries), self.key_dtype.numpy)
        values = np.array(list(self.entries.values()), self.value_dtype.numpy)
        return keys.reshape(count, *self.key_shape), values.reshape(count, *self.value_shape)


def _items(array: Array, item_shape: tuple[int, ...]) -> list[Any]:
    if not item_shape:
        return np.ravel(array).tolist()  # type: ignore[no-any-return]
    return list(map(tuple, np.reshape(array, (-1, math.prod(item_shape))).tolist()))


class StaticTable(Table):
    """A table that is filled once."""

    initialized = False

    def find(self, keys: Array, default: Array) -> Array:
        if not self.initialized:
            error = errors.FailedPreconditionError(message="Table not initialized.")
            raise UninitializedResource(self.op, "table").attach(error)
        return super().find(keys, default)

    def _change(self, changes: dict[Any, Any]) -> None:
        raise errors.UnimplementedError(message="A HashTable cannot change once it is initialized.")

    def load(self, keys: Array, values: Array) -> None:
        entries: dict[Hashable, Any] = {}
        for key, value in self._pairs(keys, values):
            if entries.setdefault(key, value) != value:
                message = (
                    f"HashTable has different value for same key. Key {key!r} has {entries[key]!r} "
                    f"and trying to add value {value!r}"
                )
                raise errors.FailedPreconditionError(message=message)
        if self.initialized and entries != self.entries:
            raise errors.FailedPreconditionError(
                message="Table was already initialized with different data."
            )
        self.set(entries=entries, initialized=True)


class DenseTable(Table):
    """A table whose keys may be vectors, and in which two keys are set aside as markers."""

    def __init__(self, state: State, op: Operation, markers: Sequence[Array]) -> None:
        super().__init__(state, op)
        buckets = op.attrs["initial_num_buckets"]
        if buckets < 4 or buckets & (buckets - 1):
            raise errors.invalid(
                f"Number of buckets must be at least 4 and a power of 2: {buckets}"
            )
        if not 0 < op.attrs["max_load_factor"] < 1:
            raise errors.invalid("max_load_factor must be between 0 and 1")
        self.key_shape = np.shape(markers[0])
        if len(self.key_shape) > 1 or np.shape(markers[-1]) != self.key_shape:
            raise errors.invalid("Empty and deleted keys must be scalars or vectors of one shape")
        self.markers = {_items(marker, self.key_shape)[0] for marker in markers}
        if len(self.markers) < len(markers):
            raise errors.invalid("Empty and deleted keys cannot be equal")

    def _keys(self, keys: Array) -> list[Any]:
        found = super()._keys(keys)
        if not self.markers.isdisjoint(found):
            raise errors.invalid("Using the empty_key or deleted_key as a table key is not allowed")
        return found

    def load(self, keys: Array, values: Array) -> None:
        # TensorFlow saves its buckets as they are: as matrices, with markers in the unused rows.
        pairs = zip(_items(keys, self.key_shape), _items(values, self.value_shape))
        self.set(entries={key: value for key, value in pairs if key not in self.markers})


_ATTRS = {**SHARING, "use_node_name_sharing": False, "key_dtype": DType, "value_dtype": DType}
_SHAPED = {**_ATTRS, "value_shape": TensorShape(())}
_DENSE = {**_SHAPED, "initial_num_buckets": 131072, "max_load_factor": 0.8}
_MAKER: dict[str, Any] = {"shape": handle_shape, "effects": Effect.READ}


@handle_op("HashTable MutableHashTable", "", "table_handle:resource", attrs=_ATTRS, **_MAKER)
@handle_op("MutableHashTableOfTensors", "", "table_handle:resource", attrs=_SHAPED, **_MAKER)
def hash_table(*, op: Operation, state: State) -> Any:
    return handle_to(op, state, Table if op.type.startswith("Mutable") else StaticTable)


@op("MutableDenseHashTable", "empty_key:key_dtype", "table_handle:&string", attrs=_DENSE, **_MAKER)
@op(
    "MutableDenseHashTableV2",
    "empty_key:key_dtype deleted_key:key_dtype",
    "table_handle:resource",
    attrs=_DENSE,
    **_MAKER,
)
def dense_hash_table(*markers: Array, op: Operation, state: State) -> Any:
    return handle_to(op, state, functools.partial(DenseTable, markers=markers))


_TYPED = {"key_dtype": DType, "value_dtype": DType}
_ANONYMOUS: dict[str, Any] = {"outputs": "table_handle:resource", **_MAKER}


@op("AnonymousHashTable AnonymousMutableHashTable", "", attrs=_TYPED, **_ANONYMOUS)
@op(
    "AnonymousMutableHashTableOfTensors",
    "",
    attrs={**_TYPED, "value_shape": TensorShape(())},
    **_ANONYMOUS,
)
@op(
    "AnonymousMutableDenseHashTable",
    "empty_key:key_dtype deleted_key:key_dtype",
    attrs={key: value for key, value in _DENSE.items() if key in _TYPED or key not in _ATTRS},
    **_ANONYMOUS,
)
def anonymous_table(*markers: Array, op: Operation, state: State) -> Table:
    """A new table on each run, which lives as long as its handle."""
    if markers:
        return DenseTable(state, op, markers)
    return Table(state, op) if "Mutable" in op.type else StaticTable(state, op)


def _table(handle: Any, op: Operation) -> Table:
    table: Table = held(handle, Table)
    table.check_types(*(tensor.dtype.base_dtype for tensor in op.inputs[1:]))
    return table


def _found_shape(op: Operation) -> Shape:
    source, keys = shape_rules.source_of(op.inputs[0]), shape_rules.ranked(op.inputs[1])
    if "key_dtype" not in source.attrs:
        return None
    key_rank = len(shape_rules.ranked(source.inputs[0])) if source.inputs else 0
    return (
        *keys[: len(keys) - key_rank],
        *(source.attrs.get("value_shape", TensorShape(())).sizes),
    )


@handle_op(
    "LookupTableFind",
    "table_handle:resource keys:Tin default_value:Tout",
    "values:Tout",
    shape=_found_shape,
    effects=Effect.READ,
)
def find(handle: Any, keys: Array, default: Array, *, op: Operation) -> Array:
    return _table(handle, op).find(keys, default)


_writer = functools.partial(handle_op, outputs="", shape=None, effects=Effect.WRITE)


@_writer("LookupTableInsert", "table_handle:resource keys:Tin values:Tout")
def insert(handle: Any, keys: Array, values: Array, *, op: Operation) -> None:
    _table(handle, op).insert(keys, values)


@_writer("InitializeTable", "table_handle:resource keys:Tkey values:Tval")
@_writer("LookupTableImport", "table_handle:resource keys:Tin values:Tout")
def load(handle: Any, keys: Array, values: Array, *, op: Operation) -> None:
    table = _table(handle, op)
    if isinstance(table, StaticTable) and not keys.size:
        raise errors.invalid("keys and values cannot be empty tensors.")
    table.load(keys, values)


@op("LookupTableRemoveV2", "table_handle:resource keys:Tin", "", shape=None, effects=Effect.WRITE)
def remove(handle: Any, keys: Array, *, op: Operation) -> None:
    _table(handle, op).remove(keys)


@handle_op(
    "LookupTableSize",
    "table_handle:resource",
    "size:int64",
    shape=shape_rules.scalar,
    effects=Effect.READ,
)
def size(handle: Any) -> Array:
    return np.int64(len(held(handle, Table).entries))


@handle_op(
    "LookupTableExport",
    "table_handle:resource",
    "keys:Tkeys values:Tvalues",
    attrs={"Tkeys": DType, "Tvalues": DType},
    shape=None,
    effects=Effect.READ,
)
def export(handle: Any, *, Tkeys: DType, Tvalues: DType) -> tuple[Array, Array]:
    table: Table = held(handle, Table)
    table.check_types(Tkeys, Tvalues)
    return table.export()
