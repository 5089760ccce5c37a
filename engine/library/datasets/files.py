"""The datasets that read files."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

from engine.builders.base import Operand, apply, constant, convert_to_tensor
from engine.core import dtypes
from engine.core.dtypes import DType
from engine.core.operation import Tensor
from engine.library.datasets import structure
from engine.library.datasets.dataset import Dataset
from engine.library.datasets.structure import TensorSpec

_RECORD = TensorSpec((), dtypes.string)
_BUFFER_BYTES = 256 * 1024  # Only TensorFlow heeds it, when it runs an exported graph.


def _names(filenames: Any) -> Tensor:
    if isinstance(filenames, (list, tuple)):
        filenames = [os.fspath(f) if isinstance(f, os.PathLike) else f for f in filenames]
    elif isinstance(filenames, os.PathLike):
        filenames = os.fspath(filenames)
    return convert_to_tensor(filenames, dtypes.string, "filenames")


def _or(value: Operand, default: Operand) -> Operand:
    return default if value is None else value


def _reading(filenames: Any, parallel_reads: Operand, node: Callable[[Tensor], Tensor]) -> Tensor:
    """`filenames` is a tensor or a dataset. Parallel reads take a record of each file in turn."""
    if not isinstance(filenames, Dataset):
        if parallel_reads is None:
            return node(_names(filenames))
        filenames = Dataset.from_tensor_slices(apply("Reshape", _names(filenames), [-1]))

    def read(name: Tensor) -> Dataset:
        return Dataset(node(name), _RECORD)

    return filenames.interleave(read, _or(parallel_reads, 1)).variant  # type: ignore[no-any-return]


class TextLineDataset(Dataset):
    _op_type = "TextLineDataset"

    def __init__(
        self,
        filenames: Any,
        compression_type: Operand = None,
        buffer_size: Operand = None,
        num_parallel_reads: Operand = None,
    ) -> None:
        options = _or(compression_type, ""), _or(buffer_size, _BUFFER_BYTES)
        variant = _reading(
            filenames, num_parallel_reads, lambda names: apply(self._op_type, names, *options)
        )
        super().__init__(variant, _RECORD)


class TFRecordDataset(TextLineDataset):
    _op_type = "TFRecordDataset"


class FixedLengthRecordDataset(Dataset):
    def __init__(
        self,
        filenames: Any,
        record_bytes: Operand,
        header_bytes: Operand = None,
        footer_bytes: Operand = None,
        buffer_size: Operand = None,
        compression_type: Operand = None,
        num_parallel_reads: Operand = None,
    ) -> None:
        lengths = _or(header_bytes, 0), record_bytes, _or(footer_bytes, 0)
        options = _or(buffer_size, _BUFFER_BYTES), _or(compression_type, "")

        def node(names: Tensor) -> Tensor:
            return apply("FixedLengthRecordDatasetV2", names, *lengths, *options)

        super().__init__(_reading(filenames, num_parallel_reads, node), _RECORD)


class CsvDataset(Dataset):
    """A tuple for each row. A dtype in place of a default makes its column required."""

    def __init__(
        self,
        filenames: Any,
        record_defaults: Sequence[Any],
        compression_type: Operand = None,
        buffer_size: Operand = None,
        header: Operand = False,
        field_delim: Operand = ",",
        use_quote_delim: Operand = True,
        na_value: Operand = "",
        select_cols: Operand = None,
    ) -> None:
        defaults = [
            constant([], value) if isinstance(value, DType) else convert_to_tensor(value)
            for value in record_defaults
        ]
        spec = tuple(TensorSpec((), default.dtype) for default in defaults)
        variant = apply(
            "CSVDataset",
            _names(filenames),
            _or(compression_type, ""),
            _or(buffer_size, _BUFFER_BYTES),
            header,
            field_delim,
            use_quote_delim,
            na_value,
            _or(select_cols, []),
            defaults,
            output_shapes=structure.op_attrs(spec)["output_shapes"],
        )
        super().__init__(variant, spec)
