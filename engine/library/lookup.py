"""Lookup tables, and their initializers."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

from engine.builders.base import Operand, add_op, apply, constant, convert_to_tensor, name_scope
from engine.builders.basic.values import group
from engine.builders.sparse.sparse_tensor import SparseTensor
from engine.core import dtypes
from engine.core.dtypes import DType, as_dtype, int64, string
from engine.core.graph import get_default_graph
from engine.core.keys import GraphKeys
from engine.core.operation import Operation, Tensor
from engine.library.datasets.tracing import outside_functions


def tables_initializer(name: str = "init_all_tables") -> Operation:
    return group(*get_default_graph().get_collection(GraphKeys.TABLE_INITIALIZERS), name=name)


class TextFileIndex:
    WHOLE_LINE = -2
    LINE_NUMBER = -1


class HasherSpec(NamedTuple):
    hasher: str
    key: Any


FastHashSpec = HasherSpec("fasthash", None)


def StrongHashSpec(key: Any) -> HasherSpec:
    return HasherSpec("stronghash", key)


class KeyValueTensorInitializer:
    def __init__(
        self,
        keys: Operand,
        values: Operand,
        key_dtype: Any = None,
        value_dtype: Any = None,
        name: str | None = None,
    ) -> None:
        with outside_functions(name, "key_value_init") as self._scope:
            self._keys = convert_to_tensor(keys, key_dtype, "keys")
            self._values = convert_to_tensor(values, value_dtype, "values")
        self.key_dtype = self._keys.dtype.base_dtype
        self.value_dtype = self._values.dtype.base_dtype

    def initialize(self, table: Any) -> Operation:
        with name_scope(self._scope):
            op = add_op("LookupTableImportV2", table.resource_handle, self._keys, self._values)
        op.graph.add_to_collection(GraphKeys.TABLE_INITIALIZERS, op)
        return op


class TextFileInitializer:
    """Keys and values are each a column of the file, the whole line, or the line's number."""

    def __init__(
        self,
        filename: Any,
        key_dtype: Any,
        key_index: int,
        value_dtype: Any,
        value_index: int,
        vocab_size: int | None = None,
        delimiter: str = "\t",
        name: str | None = None,
    ) -> None:
        if not isinstance(filename, Tensor) and not filename:
            raise ValueError(f"Filename required for {name}.")
        if vocab_size is not None and vocab_size <= 0:
            raise ValueError(f"Invalid vocab_size {vocab_size}.")
        self.key_dtype, self.value_dtype = as_dtype(key_dtype), as_dtype(value_dtype)
        for index, dtype in ((key_index, self.key_dtype), (value_index, self.value_dtype)):
            if index < TextFileIndex.WHOLE_LINE:
                raise ValueError(f"Invalid column index {index}.")
            if index == TextFileIndex.LINE_NUMBER and dtype is not int64:
                raise ValueError(f"Signature mismatch. Line numbers are {int64}, not {dtype}.")
        self._filename = os.fspath(filename) if isinstance(filename, os.PathLike) else filename
        self._name = name
        self._attrs: dict[str, Any] = {
            "key_index": key_index,
            "value_index": value_index,
            "vocab_size": vocab_size,
            "delimiter": delimiter,
        }

    def initialize(self, table: Any) -> Operation:
        with name_scope(self._name, "text_file_init"):
            path = convert_to_tensor(self._filename, string, "asset_filepath")
            op = add_op("InitializeTableFromTextFileV2", table.resource_handle, path, **self._attrs)
        op.graph.add_to_collection(GraphKeys.TABLE_INITIALIZERS, op)
        if path.op.type == "Const":
            op.graph.add_to_collection(GraphKeys.ASSET_FILEPATHS, path)
        return op


def TextFileStringTableInitializer(
    filename: Any,
    key_column_index: int = TextFileIndex.LINE_NUMBER,
    value_column_index: int = TextFileIndex.WHOLE_LINE,
    vocab_size: int | None = None,
    delimiter: str = "\t",
    name: str = "text_file_string_table_init",
) -> TextFileInitializer:
    columns = int64, key_column_index, string, value_column_index
    return TextFileInitializer(filename, *columns, vocab_size, delimiter, name)


def TextFileIdTableInitializer(
    filename: Any,
    key_column_index: int = TextFileIndex.WHOLE_LINE,
    value_column_index: int = TextFileIndex.LINE_NUMBER,
    vocab_size: int | None = None,
    delimiter: str = "\t",
    name: str = "text_file_id_table_init",
    key_dtype: Any = string,
) -> TextFileInitializer:
    columns = key_dtype, key_column_index, int64, value_column_index
    return TextFileInitializer(filename, *columns, vocab_size, delimiter, name)


class _Lookup:
    key_dtype: DType
    value_dtype: DType
    name: str

    def lookup(self, keys: Any, name: str | None = None) -> Any:
        """The value for each key. A sparse tensor keeps its indices."""
        is_sparse = isinstance(keys, SparseTensor)
        given = keys.values if is_sparse else keys
        with name_scope(name, f"{self.name}_Lookup", [given]):
            tensor = convert_to_tensor(given, preferred_dtype=self.key_dtype, name="keys")
            if tensor.dtype.base_dtype is not self.key_dtype:
                raise TypeError(
                    f"Signature mismatch. Keys must be dtype {self.key_dtype}, got {tensor.dtype}."
                )
            values = self._find(tensor)
        return SparseTensor(keys.indices, values, keys.dense_shape) if is_sparse else values

    def _find(self, keys: Tensor) -> Tensor:
        raise NotImplementedError


class _Table(_Lookup):
    def __init__(
        self, op_type: str, scope: str, default_value: Operand, *inputs: Operand, **attrs: Any
    ) -> None:
        self.key_dtype, self.value_dtype = map(as_dtype, (attrs["key_dtype"], attrs["value_dtype"]))
        self.default_value = convert_to_tensor(default_value, self.value_dtype)
        if "value_shape" in attrs:
            attrs["value_shape"] = self.default_value.shape
        self.resource_handle = self.table_ref = apply(op_type, *inputs, name=scope, **attrs)
        self.name = self.resource_handle.op.name.rpartition("/")[2]

    def _find(self, keys: Tensor) -> Tensor:
        values = apply("LookupTableFindV2", self.resource_handle, keys, self.default_value)
        if values.sizes is None and not self.resource_handle.op.inputs:
            # Within a function, the handle is an argument, which tells the shape rule nothing.
            values.set_shape(keys.shape.concatenate(self.default_value.shape))
        return values

    def size(self, name: str | None = None) -> Tensor:
        return apply("LookupTableSizeV2", self.resource_handle, name=name)

    def export(self, name: str | None = None) -> tuple[Tensor, ...]:
        types = {"Tkeys": self.key_dtype, "Tvalues": self.value_dtype}
        return add_op("LookupTableExportV2", self.resource_handle, name=name, **types).values()


class StaticHashTable(_Table):
    def __init__(self, initializer: Any, default_value: Operand, name: str | None = None) -> None:
        types = {"key_dtype": initializer.key_dtype, "value_dtype": initializer.value_dtype}
        with outside_functions(name, "hash_table") as scope:
            super().__init__("HashTableV2", scope, default_value, **types)
            self.initializer = self.init = initializer.initialize(self)


class HashTable(StaticHashTable):
    def __init__(
        self,
        initializer: Any,
        default_value: Operand,
        shared_name: str | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(initializer, default_value, name)
        self.resource_handle.op.attrs["shared_name"] = shared_name or ""


class _MutableTable(_Table):
    def _register(self, checkpoint: bool) -> None:
        if checkpoint:
            self.resource_handle.graph.add_to_collection(GraphKeys.SAVEABLE_OBJECTS, self)

    def insert(self, keys: Operand, values: Operand, name: str | None = None) -> Operation:
        keys = convert_to_tensor(keys, self.key_dtype, "keys")
        values = convert_to_tensor(values, self.value_dtype, "values")
        return add_op("LookupTableInsertV2", self.resource_handle, keys, values, name=name)

    def remove(self, keys: Operand, name: str | None = None) -> Operation:
        keys = convert_to_tensor(keys, self.key_dtype, "keys")
        return add_op("LookupTableRemoveV2", self.resource_handle, keys, name=name)

    insert_or_assign, erase = insert, remove

    def saved_tensors(self) -> dict[str, Tensor]:
        """What a Saver stores of it, by checkpoint key."""
        stem = self.resource_handle.op.name
        return dict(zip((f"{stem}-keys", f"{stem}-values"), self.export()))

    def restore(self, tensors: list[Tensor]) -> Operation:
        return add_op("LookupTableImportV2", self.resource_handle, *tensors)


class MutableHashTable(_MutableTable):
    def __init__(
        self,
        key_dtype: Any,
        value_dtype: Any,
        default_value: Operand,
        name: str | None = "MutableHashTable",
        checkpoint: bool = True,
    ) -> None:
        attrs = {"key_dtype": key_dtype, "value_dtype": value_dtype}
        with outside_functions(name, "MutableHashTable") as scope:
            default = convert_to_tensor(default_value, value_dtype)
            if default.rank:
                super().__init__(
                    "MutableHashTableOfTensorsV2", scope, default, value_shape=(), **attrs
                )
            else:
                super().__init__("MutableHashTableV2", scope, default, **attrs)
        self._register(checkpoint)


class DenseHashTable(_MutableTable):
    def __init__(
        self,
        key_dtype: Any,
        value_dtype: Any,
        default_value: Operand,
        empty_key: Operand,
        deleted_key: Operand,
        initial_num_buckets: int | None = None,
        name: str | None = "MutableDenseHashTable",
        checkpoint: bool = True,
    ) -> None:
        with outside_functions(name, "MutableDenseHashTable") as scope:
            super().__init__(
                "MutableDenseHashTableV2",
                scope,
                default_value,
                empty_key,
                deleted_key,
                key_dtype=key_dtype,
                value_dtype=value_dtype,
                value_shape=(),
                initial_num_buckets=initial_num_buckets,
            )
        self._register(checkpoint)


class IdTableWithHashBuckets(_Lookup):
    """Ids from a table, and for keys that it lacks, from hash buckets numbered after it."""

    def __init__(
        self,
        table: Any,
        num_oov_buckets: int,
        hasher_spec: HasherSpec = FastHashSpec,
        name: str | None = None,
        key_dtype: Any = None,
    ) -> None:
        if num_oov_buckets < (table is None):
            raise ValueError("oov_buckets must be > 0 if no table is supplied, and never negative.")
        self._table, self._buckets, self._hasher = table, num_oov_buckets, hasher_spec
        self.key_dtype = as_dtype(key_dtype or (table.key_dtype if table else string))
        self.value_dtype = int64
        self.name = (name or (table.name if table else "hash_bucket")).rstrip("/").split("/")[-1]
        self.initializer = self.init = table.initializer if table else group(name="init")

    def size(self, name: str | None = None) -> Tensor:
        own = self._table.size() if self._table else constant(0, int64)
        return own + self._buckets

    def _find(self, keys: Tensor) -> Tensor:
        if self.key_dtype is dtypes.int32:
            keys = apply("Cast", keys, DstT=int64)
        if not self._buckets:
            return self._table.lookup(keys)  # type: ignore[no-any-return]
        op_type = {"fasthash": "Fast", "stronghash": "Strong", "legacy": ""}[self._hasher.hasher]
        texts = keys if self.key_dtype is string else apply("AsString", keys)
        buckets = apply(
            f"StringToHashBucket{op_type}", texts, num_buckets=self._buckets, key=self._hasher.key
        )
        if self._table is None:
            return buckets
        ids = self._table.lookup(keys)
        is_known = apply("NotEqual", ids, self._table.default_value)
        return apply("Select", is_known, ids, buckets + self._table.size())


def StaticVocabularyTable(
    initializer: Any, num_oov_buckets: int, lookup_key_dtype: Any = None, name: str | None = None
) -> IdTableWithHashBuckets:
    if num_oov_buckets <= 0:
        raise ValueError("oov_buckets must be > 0.")
    table = None if initializer is None else StaticHashTable(initializer, -1)
    return IdTableWithHashBuckets(table, num_oov_buckets, name=name, key_dtype=lookup_key_dtype)


def _id_table(init: Any, buckets: int, default: int, hasher: HasherSpec, key_dtype: Any) -> Any:
    table = HashTable(init, default)
    if buckets or table.key_dtype != key_dtype:
        return IdTableWithHashBuckets(table, buckets, hasher, key_dtype=key_dtype)
    return table


def _stored_key_type(dtype: Any) -> DType:
    return int64 if as_dtype(dtype).is_integer else string


def index_table_from_file(
    vocabulary_file: Any = None,
    num_oov_buckets: int = 0,
    vocab_size: int | None = None,
    default_value: int = -1,
    hasher_spec: HasherSpec = FastHashSpec,
    key_dtype: Any = string,
    name: str | None = None,
    key_column_index: int = TextFileIndex.WHOLE_LINE,
    value_column_index: int = TextFileIndex.LINE_NUMBER,
    delimiter: str = "\t",
) -> Any:
    with outside_functions(name, "string_to_index"):
        columns = _stored_key_type(key_dtype), key_column_index, int64, value_column_index
        init = TextFileInitializer(vocabulary_file, *columns, vocab_size, delimiter, "table_init")
        return _id_table(init, num_oov_buckets, default_value, hasher_spec, key_dtype)


def _positions(vocabulary: Tensor) -> Tensor:
    return apply("Range", constant(0, int64), apply("Size", vocabulary, out_type=int64), 1)


def index_table_from_tensor(
    vocabulary_list: Operand,
    num_oov_buckets: int = 0,
    default_value: int = -1,
    hasher_spec: HasherSpec = FastHashSpec,
    dtype: Any = string,
    name: str | None = None,
) -> Any:
    with outside_functions(name, "string_to_index"):
        keys = convert_to_tensor(vocabulary_list)
        if keys.dtype.is_integer != as_dtype(dtype).is_integer:
            raise ValueError(f"Expected {as_dtype(dtype).name} keys, got {keys.dtype.name}.")
        if keys.dtype.is_integer:
            keys = apply("Cast", keys, DstT=int64)
        init = KeyValueTensorInitializer(keys, _positions(keys), name="table_init")
        return _id_table(init, num_oov_buckets, default_value, hasher_spec, dtype)


def index_to_string_table_from_file(
    vocabulary_file: Any,
    vocab_size: int | None = None,
    default_value: str = "UNK",
    name: str | None = None,
    key_column_index: int = TextFileIndex.LINE_NUMBER,
    value_column_index: int = TextFileIndex.WHOLE_LINE,
    delimiter: str = "\t",
) -> HashTable:
    with outside_functions(name, "index_to_string"):
        init = TextFileStringTableInitializer(
            vocabulary_file,
            key_column_index,
            value_column_index,
            vocab_size,
            delimiter,
            "table_init",
        )
        return HashTable(init, default_value)


def index_to_string_table_from_tensor(
    vocabulary_list: Operand, default_value: str = "UNK", name: str | None = None
) -> HashTable:
    with outside_functions(name, "index_to_string"):
        words = convert_to_tensor(vocabulary_list, string)
        init = KeyValueTensorInitializer(_positions(words), words, name="table_init")
        return HashTable(init, default_value)


# contrib.lookup calls the vocabulary `mapping`.


def contrib_index_table_from_tensor(mapping: Operand, *args: Any, **kwargs: Any) -> Any:
    return index_table_from_tensor(mapping, *args, **kwargs)


def contrib_index_to_string_table_from_tensor(mapping: Operand, *args: Any, **kwargs: Any) -> Any:
    return index_to_string_table_from_tensor(mapping, *args, **kwargs)
