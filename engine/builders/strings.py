"""Builders for strings, under the names that they have in `tf.strings`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.builders.arrays import shapes as arrays
from engine.builders.arrays.shapes import renamed
from engine.builders.base import Operand, add_op, apply, convert_to_tensor, name_scope
from engine.builders.sparse.sparse_tensor import SparseTensor
from engine.core import dtypes
from engine.core.operation import Tensor, TensorLike


def as_string(
    input: Operand,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
    name: str | None = None,
) -> Tensor:
    notation: dict[str, Any] = {"scientific": scientific, "shortest": shortest}
    return apply(
        "AsString", input, precision=precision, width=width, fill=fill, name=name, **notation
    )


def format(
    template: str, inputs: Any, placeholder: str = "{}", summarize: int = 3, name: str | None = None
) -> Tensor:
    values = [inputs] if isinstance(inputs, TensorLike) else list(inputs)
    attrs: dict[str, Any] = {"template": template, "placeholder": placeholder}
    return apply("StringFormat", values, summarize=summarize, name=name, **attrs)


def join(inputs: Sequence[Operand], separator: str = "", name: str | None = None) -> Tensor:
    return apply("StringJoin", inputs, separator=separator, name=name)


def reduce_join(
    inputs: Operand,
    axis: Operand = None,
    keep_dims: bool | None = None,
    separator: str = "",
    name: str | None = None,
    reduction_indices: Operand = None,
    keepdims: bool | None = None,
) -> Tensor:
    axis = renamed("axis", axis, "reduction_indices", reduction_indices)
    keep = renamed("keepdims", keepdims, "keep_dims", keep_dims)
    inputs = convert_to_tensor(inputs)
    if axis is None:
        axis = apply("Range", arrays.rank(inputs) - 1, -1, -1)
    return apply("ReduceJoin", inputs, axis, keep_dims=keep, separator=separator, name=name)


def _check_result_type(result_type: str) -> None:
    if result_type != "SparseTensor":
        raise NotImplementedError(f"result_type={result_type!r} is not supported.")


def string_split(
    source: Operand,
    sep: Operand = None,
    skip_empty: bool = True,
    delimiter: Operand = None,
    result_type: str = "SparseTensor",
    name: str | None = None,
) -> SparseTensor:
    """Split at each byte of `sep`, by default a space."""
    _check_result_type(result_type)
    sep = renamed("sep", sep, "delimiter", delimiter)
    with name_scope(name, "StringSplit", [source]):
        op = add_op("StringSplit", source, " " if sep is None else sep, skip_empty=skip_empty)
        return SparseTensor(*op.outputs)


def split(
    input: Operand = None,
    sep: Operand = None,
    maxsplit: int = -1,
    result_type: str = "SparseTensor",
    source: Operand = None,
    name: str | None = None,
) -> SparseTensor:
    """Split as Python's `str.split` does."""
    _check_result_type(result_type)
    input = renamed("input", input, "source", source)
    with name_scope(name, "StringSplit", [input]):
        strings = convert_to_tensor(input, dtypes.string, "input")
        if strings.rank == 0:
            strings = arrays.expand_dims(strings, 0)
        op = add_op("StringSplitV2", strings, "" if sep is None else sep, maxsplit=maxsplit)
        return SparseTensor(*op.outputs)


def substr(
    input: Operand, pos: Operand, len: Operand, name: str | None = None, unit: str = "BYTE"
) -> Tensor:
    return apply("Substr", input, pos, len, unit=unit, name=name)


def length(input: Operand, name: str | None = None, unit: str = "BYTE") -> Tensor:
    return apply("StringLength", input, unit=unit, name=name)


def strip(input: Operand, name: str | None = None) -> Tensor:
    return apply("StringStrip", input, name=name)


def lower(input: Operand, encoding: str = "", name: str | None = None) -> Tensor:
    return apply("StringLower", input, encoding=encoding, name=name)


def upper(input: Operand, encoding: str = "", name: str | None = None) -> Tensor:
    return apply("StringUpper", input, encoding=encoding, name=name)


def regex_full_match(input: Operand, pattern: Operand, name: str | None = None) -> Tensor:
    if isinstance(pattern, (str, bytes)):
        return apply("StaticRegexFullMatch", input, pattern=pattern, name=name)
    return apply("RegexFullMatch", input, pattern, name=name)


def regex_replace(
    input: Operand,
    pattern: Operand,
    rewrite: Operand,
    replace_global: bool = True,
    name: str | None = None,
) -> Tensor:
    options: dict[str, Any] = {"replace_global": replace_global, "name": name}
    if isinstance(pattern, (str, bytes)) and isinstance(rewrite, (str, bytes)):
        return apply("StaticRegexReplace", input, pattern=pattern, rewrite=rewrite, **options)
    return apply("RegexReplace", input, pattern, rewrite, **options)


def to_number(
    string_tensor: Operand = None,
    out_type: Any = dtypes.float32,
    name: str | None = None,
    input: Operand = None,
) -> Tensor:
    strings = renamed("input", input, "string_tensor", string_tensor)
    return apply("StringToNumber", strings, out_type=out_type, name=name)


def to_hash_bucket(
    string_tensor: Operand = None,
    num_buckets: int | None = None,
    name: str | None = None,
    input: Operand = None,
) -> Tensor:
    if num_buckets is None:
        raise TypeError("to_hash_bucket() needs 'num_buckets'")
    strings = renamed("input", input, "string_tensor", string_tensor)
    return apply("StringToHashBucket", strings, num_buckets=num_buckets, name=name)


def to_hash_bucket_fast(input: Operand, num_buckets: int, name: str | None = None) -> Tensor:
    return apply("StringToHashBucketFast", input, num_buckets=num_buckets, name=name)


def to_hash_bucket_strong(
    input: Operand, num_buckets: int, key: Sequence[int], name: str | None = None
) -> Tensor:
    return apply("StringToHashBucketStrong", input, num_buckets=num_buckets, key=key, name=name)


def encode_base64(input: Operand, pad: bool = False, name: str | None = None) -> Tensor:
    return apply("EncodeBase64", input, pad=pad, name=name)


def decode_base64(input: Operand, name: str | None = None) -> Tensor:
    return apply("DecodeBase64", input, name=name)


def decode_raw(
    input_bytes: Operand = None,
    out_type: Any = None,
    little_endian: bool = True,
    name: str | None = None,
    bytes: Operand = None,
) -> Tensor:
    if out_type is None:
        raise ValueError("decode_raw() missing 1 positional argument: 'out_type'")
    strings = renamed("input_bytes", input_bytes, "bytes", bytes)
    return apply("DecodeRaw", strings, out_type=out_type, little_endian=little_endian, name=name)


def decode_csv(
    records: Operand,
    record_defaults: Sequence[Operand],
    field_delim: str = ",",
    use_quote_delim: bool = True,
    name: str | None = None,
    na_value: str = "",
    select_cols: Sequence[int] | None = None,
) -> list[Tensor]:
    """One tensor for each column. A column whose default is empty is required."""
    if select_cols is not None:
        if (np.diff([-1, *select_cols]) <= 0).any():
            raise ValueError("select_cols must be non-negative and strictly increasing.")
        if len(select_cols) != len(record_defaults):
            raise ValueError("Length of select_cols and record_defaults do not match.")
    op = add_op(
        "DecodeCSV",
        records,
        record_defaults,
        field_delim=field_delim,
        use_quote_delim=use_quote_delim,
        na_value=na_value,
        select_cols=select_cols,
        name=name,
    )
    return list(op.outputs)
