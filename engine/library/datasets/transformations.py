"""`tf.data.experimental` and `tf.contrib.data`: most are functions for `Dataset.apply`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from engine.builders.base import Operand, add_op, apply, constant, convert_to_tensor
from engine.core import dtypes
from engine.core.dtypes import int64
from engine.core.operation import Tensor
from engine.core.tensor_shape import TensorShape
from engine.library.datasets import structure
from engine.library.datasets.dataset import Dataset, inner_spec, make, seeds
from engine.library.datasets.structure import TensorSpec
from engine.library.example_parsing import parse_example

Transformation = Callable[[Dataset], Dataset]
_NUMBER = TensorSpec((), int64)


def map_and_batch(
    map_func: Callable[..., Any],
    batch_size: Operand,
    num_parallel_batches: Operand = None,
    drop_remainder: Operand = False,
    num_parallel_calls: Operand = None,
) -> Transformation:
    return lambda dataset: dataset.map(map_func).batch(batch_size, drop_remainder)


def shuffle_and_repeat(
    buffer_size: Operand, count: Operand = None, seed: Operand = None
) -> Transformation:
    return lambda dataset: dataset.derive(
        "ShuffleAndRepeatDataset", buffer_size, *seeds(seed), -1 if count is None else count
    )


def parallel_interleave(
    map_func: Callable[..., Dataset],
    cycle_length: Operand,
    block_length: Operand = 1,
    sloppy: bool = False,
    buffer_output_elements: Operand = None,
    prefetch_input_elements: Operand = None,
) -> Transformation:
    return lambda dataset: dataset.interleave(map_func, cycle_length, block_length)


def batch_and_drop_remainder(batch_size: Operand) -> Transformation:
    return lambda dataset: dataset.batch(batch_size, drop_remainder=True)


def padded_batch_and_drop_remainder(
    batch_size: Operand, padded_shapes: Any, padding_values: Any = None
) -> Transformation:
    return lambda dataset: dataset.padded_batch(batch_size, padded_shapes, padding_values, True)


def sliding_window_batch(
    window_size: Operand,
    stride: Operand = None,
    window_shift: Operand = None,
    window_stride: Operand = 1,
) -> Transformation:
    shift = next(value for value in (window_shift, stride, 1) if value is not None)

    def join(*windows: Any) -> Dataset:
        return Dataset.zip(windows if len(windows) > 1 else windows[0]).batch(window_size)

    return lambda dataset: dataset.window(window_size, shift, window_stride, True).flat_map(join)


def unbatch() -> Transformation:
    return Dataset.unbatch


def enumerate_dataset(start: Operand = 0) -> Transformation:
    return lambda dataset: dataset.enumerate(start)


def ignore_errors() -> Transformation:
    return lambda dataset: dataset.derive("IgnoreErrorsDataset")


def unique() -> Transformation:
    return lambda dataset: dataset.derive("UniqueDataset")


def take_while(predicate: Callable[..., Any]) -> Transformation:
    return lambda dataset: dataset.select("TakeWhileDataset", "take_while", predicate)


def prefetch_to_device(device: str, buffer_size: Operand = None) -> Transformation:
    """There is one device, so this is a plain prefetch."""
    return lambda dataset: dataset.prefetch(buffer_size)


def parse_example_dataset(features: Any, num_parallel_calls: Operand = 1) -> Transformation:
    return lambda dataset: dataset.map(lambda records: parse_example(records, features))


def scan(initial_state: Any, scan_func: Callable[[Any, Any], Any]) -> Transformation:
    def transform(dataset: Dataset) -> Dataset:
        flat, spec = structure.encode(initial_state)
        traced, _ = dataset.trace_with_state("scan", scan_func, spec, lambda result: result[0])
        return dataset.derive(
            "ScanDataset", flat, traced.captured, f=traced.ref, spec=traced.result[1]
        )

    return transform


def group_by_window(
    key_func: Callable[..., Any],
    reduce_func: Callable[[Tensor, Dataset], Dataset],
    window_size: Operand = None,
    window_size_func: Callable[[Tensor], Any] | None = None,
) -> Transformation:
    if (window_size is None) == (window_size_func is None):
        raise ValueError("Must pass either window_size or window_size_func.")

    def key(*element: Any) -> Tensor:
        return convert_to_tensor(key_func(*element), int64)

    def size(key: Tensor) -> Tensor:
        return convert_to_tensor(window_size_func(key) if window_size_func else window_size, int64)

    def transform(dataset: Dataset) -> Dataset:
        functions = {
            "key_func": dataset.trace("group", key),
            "reduce_func": dataset.trace(
                "group", reduce_func, (_NUMBER, dataset.as_component()[1])
            ),
            "window_size_func": dataset.trace("group", size, _NUMBER),
        }
        return dataset.derive(
            "GroupByWindowDataset",
            *(traced.captured for traced in functions.values()),
            spec=inner_spec(functions["reduce_func"], "reduce_func"),
            **{attr: traced.ref for attr, traced in functions.items()},
        )

    return transform


def _count_reached(limits: Tensor, value: Tensor) -> Tensor:
    return apply("Sum", apply("Cast", limits <= value, DstT=int64), 0)


def bucket_by_sequence_length(
    element_length_func: Callable[..., Any],
    bucket_boundaries: Sequence[int],
    bucket_batch_sizes: Sequence[int],
    padded_shapes: Any = None,
    padding_values: Any = None,
    pad_to_bucket_boundary: bool = False,
    no_padding: bool = False,
    drop_remainder: bool = False,
) -> Transformation:
    if len(bucket_batch_sizes) != len(bucket_boundaries) + 1:
        raise ValueError("len(bucket_batch_sizes) must equal len(bucket_boundaries) + 1")

    def bucket(*element: Any) -> Tensor:
        length = convert_to_tensor(element_length_func(*element))
        return _count_reached(constant(bucket_boundaries, length.dtype), length)

    def batch_size(key: Tensor) -> Tensor:
        return apply("GatherV2", constant(bucket_batch_sizes, int64), key, 0)

    def batch(key: Tensor, window: Dataset) -> Dataset:
        if no_padding:
            return window.batch(batch_size(key), drop_remainder)
        shapes = window.output_shapes if padded_shapes is None else padded_shapes
        if pad_to_bucket_boundary:
            limit = apply("GatherV2", constant(bucket_boundaries, int64), key, 0) - 1

            def bounded(leaf: TensorSpec, shape: Any) -> list[Any]:
                return [limit if size is None else size for size in TensorShape(shape).as_list()]

            shapes = structure.map_leaves(bounded, window.element_spec, shapes)
        return window.padded_batch(batch_size(key), shapes, padding_values, drop_remainder)

    return group_by_window(bucket, batch, window_size_func=batch_size)


def choose_from_datasets(datasets: Sequence[Dataset], choice_dataset: Dataset) -> Dataset:
    spec = functools.reduce(structure.relaxed, [dataset.element_spec for dataset in datasets])
    variants = [dataset.variant for dataset in datasets]
    return choice_dataset.derive("DirectedInterleaveDataset", variants, spec=spec)


def sample_from_datasets(
    datasets: Sequence[Dataset], weights: Operand = None, seed: Operand = None
) -> Dataset:
    def choose(seeds: Tensor, shares: Operand) -> Tensor:
        logits = apply("Reshape", apply("Log", shares), [1, len(datasets)])
        return apply("Squeeze", apply("StatelessMultinomial", logits, 1, seeds))

    if not isinstance(weights, Dataset):
        shares = convert_to_tensor([1.0] * len(datasets) if weights is None else weights)
        if not shares.shape.is_compatible_with([len(datasets)]):
            raise ValueError("`weights` must be a vector of length `len(datasets)`.")
        weights = Dataset.from_tensors(apply("Cast", shares, DstT=dtypes.float64)).repeat()
    choices = Dataset.zip((RandomDataset(seed).batch(2), weights)).map(choose)
    return choose_from_datasets(datasets, choices)


def RandomDataset(seed: Operand = None) -> Dataset:
    return make("RandomDataset", _NUMBER, *seeds(seed))


def Counter(start: Operand = 0, step: Operand = 1, dtype: Any = int64) -> Dataset:
    counting = scan(convert_to_tensor(start, dtype), lambda count, _: (count + step, count))
    return Dataset.from_tensors(0).repeat().apply(counting)


def get_single_element(dataset: Dataset) -> Any:
    op = add_op(
        "DatasetToSingleElement", dataset.variant, **structure.op_attrs(dataset.element_spec)
    )
    return structure.decode(dataset.element_spec, op.outputs)
