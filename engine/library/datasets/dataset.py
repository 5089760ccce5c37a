"""The Dataset class. Each method adds one dataset node, and works out its element's structure."""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NoReturn

from engine.builders.base import Operand, add_op, apply, constant, convert_to_tensor, name_scope
from engine.builders.basic.values import with_dependencies
from engine.builders.flow.cond import Assert
from engine.builders.random import get_seed
from engine.core import dtypes, nest, shapes
from engine.core.dtypes import int64
from engine.core.operation import Tensor
from engine.core.tensor_shape import TensorShape
from engine.core.values import zeros
from engine.library.datasets import structure
from engine.library.datasets.generators import generator_node
from engine.library.datasets.iterators import Iterator
from engine.library.datasets.structure import Described, NestedSpec, Structure, TensorSpec
from engine.library.datasets.tracing import Traced, trace
from engine.ops.support.constants import constant_shape, constant_value

AUTOTUNE = -1


def make(op_type: str, spec: Structure, *inputs: Any, **attrs: Any) -> Dataset:
    """Add a dataset node whose elements have this structure."""
    typing = structure.op_attrs(spec)
    if op_type.startswith(("Tensor", "PaddedBatch")):  # Their inputs imply the types.
        del typing["output_types"]
    return Dataset(apply(op_type, *inputs, **typing, **attrs), spec)


def seeds(seed: Operand) -> list[Tensor]:
    """The two seed inputs of a random dataset. Zeros ask for a different order in each session."""
    if isinstance(seed, Tensor):
        return [constant(get_seed(1)[0], int64, name="seed"), convert_to_tensor(seed, int64)]
    first, second = get_seed(seed)
    return [constant(first or 0, int64, name="seed"), constant(second or 0, int64, name="seed2")]


def _unbatched(spec: TensorSpec) -> TensorSpec:
    if spec.shape.rank == 0:
        raise ValueError("Unbatching a tensor is only supported for rank >= 1")
    return spec.with_shape(spec.shape[1:])


class Options:
    """Settings for TensorFlow's threads and rewrites. They change no element, and go unused."""

    def __init__(self) -> None:
        self.experimental_deterministic: bool | None = None
        self.experimental_optimization = SimpleNamespace()
        self.experimental_threading = SimpleNamespace()


class Dataset(Described):
    """A stream of elements. Nothing is read until an iterator's `get_next` runs."""

    def __init__(self, variant: Tensor, element_spec: Structure) -> None:
        self.variant = variant
        self.element_spec = element_spec

    def as_component(self) -> tuple[Tensor, TensorSpec]:
        return self.variant, NestedSpec(self.element_spec, Dataset)

    def derive(self, op_type: str, *inputs: Any, spec: Structure = None, **attrs: Any) -> Dataset:
        """A dataset made from this one, with the same structure unless `spec` is given."""
        spec = self.element_spec if spec is None else spec
        return make(op_type, spec, self.variant, *inputs, **attrs)

    def trace(self, label: str, function: Callable[..., Any], spec: Structure = None) -> Traced:
        return trace(
            label, function, self.element_spec if spec is None else spec, self.variant.graph
        )

    def __iter__(self) -> NoReturn:
        raise RuntimeError(
            "__iter__() is only supported when eager execution is enabled. "
            "Use make_one_shot_iterator().get_next() and run it in a session."
        )

    def __repr__(self) -> str:
        shown = structure.map_leaves(str, self.output_shapes)
        text = f"<{self.variant.op.type} shapes: {shown}, types: {self.output_types!r}>"
        return text.replace("'", "")

    # Sources

    @staticmethod
    def from_tensors(tensors: Any) -> Dataset:
        with name_scope("normalize_element"):
            flat, spec = structure.encode(tensors)
        return make("TensorDataset", spec, flat)

    @staticmethod
    def from_tensor_slices(tensors: Any) -> Dataset:
        """Make a dataset of the rows of `tensors`.

        They may be nested, and must share their first size.
        """
        with name_scope("normalize_element"):
            flat, whole = structure.encode(tensors, batched=True)
        spec = structure.map_leaves(_unbatched, whole)
        counts = [leaf.shape[0] for leaf in nest.flatten(whole) if leaf.shape.rank]
        for count in counts:
            counts[0].assert_is_compatible_with(count)
        return make("TensorSliceDataset", spec, flat)

    @staticmethod
    def from_generator(
        generator: Callable[..., Any],
        output_types: Any,
        output_shapes: Any = None,
        args: Any = None,
    ) -> Dataset:
        """Make a dataset of what `generator()` yields.

        Pass the function, which each pass calls anew. Without `output_shapes`, the elements have no
        static shape, which layers need.
        """
        spec = structure.from_legacy(output_types, output_shapes)
        return Dataset(generator_node(generator, spec, args or ()), spec)

    @staticmethod
    def range(*args: Operand) -> Dataset:
        if not 1 <= len(args) <= 3:
            raise ValueError(f"Invalid arguments to RangeDataset: {args}")
        bounds = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
        return make("RangeDataset", TensorSpec((), int64), *bounds)

    @staticmethod
    def zip(datasets: Any) -> Dataset:
        sources = structure.leaves_like(datasets, datasets)
        if not all(isinstance(source, Dataset) for source in sources):
            raise TypeError(
                "The argument to `Dataset.zip()` must be a tuple or dict of datasets, not a list."
            )
        spec = structure.map_leaves(lambda source: source.element_spec, datasets)
        return make("ZipDataset", spec, [source.variant for source in sources])

    @staticmethod
    def list_files(
        file_pattern: Operand, shuffle: bool | None = None, seed: Operand = None
    ) -> Dataset:
        with name_scope("list_files"):
            pattern = convert_to_tensor(file_pattern, dtypes.string, "file_pattern")
            names = apply("MatchingFiles", pattern)
            count = apply("Size", names, out_type=int64)
            check = Assert(count > 0, ["No files matched pattern:", pattern])
            files = Dataset.from_tensor_slices(with_dependencies([check], names))
            return files.shuffle(count, seed) if shuffle is None or shuffle else files

    # Picking and ordering

    def concatenate(self, dataset: Dataset) -> Dataset:
        spec = structure.relaxed(self.element_spec, dataset.element_spec)
        return self.derive("ConcatenateDataset", dataset.variant, spec=spec)

    def prefetch(self, buffer_size: Operand) -> Dataset:
        """Mark a place to read ahead. The elements and their order stay the same."""
        return self.derive("PrefetchDataset", AUTOTUNE if buffer_size is None else buffer_size)

    def repeat(self, count: Operand = None) -> Dataset:
        """Go through the elements `count` times, or without end by default."""
        return self.derive("RepeatDataset", -1 if count is None else count)

    def enumerate(self, start: Operand = 0) -> Dataset:
        return Dataset.zip((Dataset.range(start, int64.max), self))

    def shuffle(
        self,
        buffer_size: Operand,
        seed: Operand = None,
        reshuffle_each_iteration: bool | None = None,
    ) -> Dataset:
        """Draw elements at random from a buffer of the next `buffer_size`.

        A buffer much smaller than the data leaves sorted data nearly sorted.
        """
        attrs = {"reshuffle_each_iteration": reshuffle_each_iteration}
        return self.derive("ShuffleDataset", buffer_size, *seeds(seed), **attrs)

    def cache(self, filename: Operand = "") -> Dataset:
        return self.derive("CacheDataset", filename)

    def take(self, count: Operand) -> Dataset:
        return self.derive("TakeDataset", count)

    def skip(self, count: Operand) -> Dataset:
        return self.derive("SkipDataset", count)

    def shard(self, num_shards: Operand, index: Operand) -> Dataset:
        return self.derive("ShardDataset", num_shards, index)

    # Batches and windows

    def _batch_inputs(self, size: Operand, drop: Operand) -> tuple[Tensor, Tensor, TensorShape]:
        """The two inputs of a batching op, and the static size of its batches."""
        size = convert_to_tensor(size, int64, "batch_size")
        drop = convert_to_tensor(drop, dtypes.bool_, "drop_remainder")
        known = constant_value(size) if constant_value(drop) else None
        return size, drop, TensorShape([None if known is None else int(known)])

    def batch(self, batch_size: Operand, drop_remainder: Operand = False) -> Dataset:
        """Stack each `batch_size` elements of one shape along a new first axis.

        The last batch may be smaller, so that axis has a static size only with `drop_remainder`.
        """
        size, drop, lead = self._batch_inputs(batch_size, drop_remainder)
        spec = structure.map_leaves(
            lambda leaf: leaf.with_shape(lead.concatenate(leaf.shape)), self.element_spec
        )
        return self.derive("BatchDatasetV2", size, drop, spec=spec)

    def padded_batch(
        self,
        batch_size: Operand,
        padded_shapes: Any,
        padding_values: Any = None,
        drop_remainder: Operand = False,
    ) -> Dataset:
        leaves = nest.flatten(self.element_spec)
        if any(type(leaf) is not TensorSpec for leaf in leaves):
            raise TypeError("Batching of padded sparse tensors is not currently supported")
        size, drop, lead = self._batch_inputs(batch_size, drop_remainder)
        targets = list(
            map(_padded_shape, leaves, structure.leaves_like(self.element_spec, padded_shapes))
        )
        given = [None] * len(leaves)
        if padding_values is not None:
            given = structure.leaves_like(self.element_spec, padding_values)
        batched = [
            leaf.with_shape(lead.concatenate(TensorShape(constant_shape(target))))
            for leaf, target in zip(leaves, targets)
        ]
        spec = nest.pack_sequence_as(self.element_spec, batched)
        paddings = list(map(_padding, leaves, given))
        return self.derive("PaddedBatchDatasetV2", size, targets, paddings, drop, spec=spec)

    def unbatch(self) -> Dataset:
        source = self
        if any(type(leaf) is not TensorSpec for leaf in nest.flatten(self.element_spec)):
            # Sparse tensors must be packed row by row.
            source = self._map_whole(lambda whole: tuple(structure.encode(whole, batched=True)[0]))
        spec = structure.map_leaves(_unbatched, self.element_spec)
        return source.derive("UnbatchDataset", spec=spec)

    def _map_whole(self, function: Callable[[Any], Any]) -> Dataset:
        traced = self.trace("map", function, (self.element_spec,))
        return self.derive("MapDataset", traced.captured, f=traced.ref, spec=traced.result)

    def window(
        self,
        size: Operand,
        shift: Operand = None,
        stride: Operand = 1,
        drop_remainder: Operand = False,
    ) -> Dataset:
        spec = structure.map_leaves(lambda leaf: NestedSpec(leaf, Dataset), self.element_spec)
        shift = size if shift is None else shift
        return self.derive("WindowDataset", size, shift, stride, drop_remainder, spec=spec)

    # Functions of the elements. Parallel calls run in turn here, which gives the same order.

    def map(
        self,
        map_func: Callable[..., Any],
        num_parallel_calls: Operand = None,
        *,
        num_threads: Operand = None,  # These two are from `contrib.data`, before 1.4.
        output_buffer_size: Operand = None,
    ) -> Dataset:
        traced = self.trace("map", map_func)
        return self.derive("MapDataset", traced.captured, f=traced.ref, spec=traced.result)

    def select(self, op_type: str, label: str, predicate: Callable[..., Any]) -> Dataset:
        traced = self.trace(label, predicate)
        leaf = traced.result
        if type(leaf) is not TensorSpec or not leaf.dtype.is_bool or leaf.shape.rank:
            raise ValueError("`predicate` must return a scalar boolean tensor.")
        return self.derive(op_type, traced.captured, predicate=traced.ref)

    def filter(self, predicate: Callable[..., Any]) -> Dataset:
        return self.select("FilterDataset", "filter", predicate)

    def _flatten(self, op_type: str, label: str, function: Any, *inputs: Operand) -> Dataset:
        traced = self.trace(label, function)
        spec = inner_spec(traced, "map_func")
        return self.derive(op_type, traced.captured, *inputs, f=traced.ref, spec=spec)

    def flat_map(self, map_func: Callable[..., Dataset]) -> Dataset:
        return self._flatten("FlatMapDataset", "flat_map", map_func)

    def interleave(
        self,
        map_func: Callable[..., Dataset],
        cycle_length: Operand = AUTOTUNE,
        block_length: Operand = 1,
        num_parallel_calls: Operand = None,
    ) -> Dataset:
        return self._flatten(
            "InterleaveDataset", "interleave", map_func, cycle_length, block_length
        )

    def trace_with_state(
        self,
        label: str,
        function: Callable[..., Any],
        spec: Structure,
        new_state: Callable[..., Any],
    ) -> tuple[Traced, Structure]:
        """Trace `function(state, element)`, loosening the state's shapes until they stay put."""
        while True:
            traced = self.trace(label, function, (spec, self.element_spec))
            looser = structure.relaxed(spec, new_state(traced.result))
            if looser == spec:
                return traced, spec
            spec = looser

    def reduce(self, initial_state: Any, reduce_func: Callable[[Any, Any], Any]) -> Any:
        with name_scope("initial_state"):
            flat, spec = structure.encode(initial_state)
        traced, spec = self.trace_with_state("reduce", reduce_func, spec, lambda result: result)
        attrs = {"f": traced.ref, **structure.op_attrs(spec)}
        op = add_op("ReduceDataset", self.variant, flat, traced.captured, **attrs)
        return structure.decode(spec, op.outputs)

    def apply(self, transformation_func: Callable[[Dataset], Dataset]) -> Dataset:
        dataset = transformation_func(self)
        if not isinstance(dataset, Dataset):
            raise TypeError(f"`transformation_func` must return a Dataset. Got {dataset}.")
        return dataset

    def with_options(self, options: Options) -> Dataset:
        return self

    # Reading

    def make_one_shot_iterator(self) -> Iterator:
        return Iterator.one_shot(self)

    def make_initializable_iterator(self, shared_name: str | None = None) -> Iterator:
        """Make an iterator that starts, or starts over, when its `initializer` is run."""
        return Iterator.initializable(self, shared_name)


def inner_spec(traced: Traced, parameter: str) -> Structure:
    """The structure of the elements of the dataset that a function returns."""
    if not isinstance(traced.result, NestedSpec):
        raise TypeError(f"`{parameter}` must return a `Dataset` object. Got {traced.result}")
    return traced.result.element_spec


def _padded_shape(leaf: TensorSpec, given: Any) -> Tensor:
    if isinstance(given, (list, tuple)):
        given = [-1 if size is None else size for size in given]
    elif isinstance(given, TensorShape):
        given = [-1 if size is None else size for size in given.as_list()]
    target = convert_to_tensor(given, int64)
    sizes = constant_shape(target)
    too_small = sizes is not None and any(
        own is not None and size is not None and own > size
        for own, size in zip(leaf.shape.sizes or (), sizes)
    )
    if target.rank != 1 or too_small or leaf.shape.rank not in (None, target.shape[0].value):
        raise ValueError(
            f"The padded shape {shapes.as_text(sizes)} is not compatible with the corresponding "
            f"input component shape {leaf.shape}."
        )
    return target


def _padding(leaf: TensorSpec, given: Operand) -> Tensor:
    if given is None:
        return constant(zeros((), leaf.dtype.numpy), leaf.dtype, name="padding_value")
    value = convert_to_tensor(given, name="padding_value")
    if value.rank:
        raise ValueError(f"Padding value should be a scalar, but is not: {value}")
    if value.dtype is not leaf.dtype:
        raise TypeError(f"Padding value tensor ({value}) does not match output type: {leaf.dtype}")
    return value


def get_output_types(dataset_or_iterator: Described) -> Any:
    return dataset_or_iterator.output_types


def get_output_shapes(dataset_or_iterator: Described) -> Any:
    return dataset_or_iterator.output_shapes


def get_output_classes(dataset_or_iterator: Described) -> Any:
    return dataset_or_iterator.output_classes


def make_one_shot_iterator(dataset: Dataset) -> Iterator:
    """Make an iterator that needs no initializer, and goes through `dataset` once."""
    return dataset.make_one_shot_iterator()


def make_initializable_iterator(dataset: Dataset, shared_name: str | None = None) -> Iterator:
    """Make an iterator that starts, or starts over, when its `initializer` is run."""
    return dataset.make_initializable_iterator(shared_name)
