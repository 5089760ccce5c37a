"""slim's description of a data set, and the pipeline that reads and decodes its records."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from engine.builders.base import apply, name_scope
from engine.builders.flow.cond import cond
from engine.builders.flow.functional import map_fn
from engine.builders.sparse.sparse_tensor import SparseTensor
from engine.builders.strings import decode_raw
from engine.core import dtypes, nest
from engine.core.operation import Tensor
from engine.formats import data_files
from engine.library.example_parsing import parse_single_example
from engine.library.pipelines.producers import string_input_producer, summarize_fullness
from engine.library.pipelines.queues import FIFOQueue, QueueBase, RandomShuffleQueue
from engine.library.pipelines.runners import QueueRunner, add_queue_runner

Parsed = Mapping[str, Any]


class Dataset:
    def __init__(
        self,
        data_sources: Any,
        reader: Any,
        decoder: Any,
        num_samples: int,
        items_to_descriptions: Any,
        **kwargs: Any,
    ) -> None:
        self.data_sources = data_sources
        self.reader = reader
        self.decoder = decoder
        self.num_samples = num_samples
        self.items_to_descriptions = items_to_descriptions
        vars(self).update(kwargs)


def get_data_files(data_sources: Any) -> list[str]:
    if isinstance(data_sources, (list, tuple)):
        files = [file for source in data_sources for file in get_data_files(source)]
    else:
        is_pattern = any(mark in data_sources for mark in "*?[")
        files = data_files.matching(data_sources) if is_pattern else [data_sources]
    if not files:
        raise ValueError(f"No data files found in {data_sources}")
    return files


def parallel_read(
    data_sources: Any,
    reader_class: Any,
    num_epochs: int | None = None,
    num_readers: int = 4,
    reader_kwargs: Any = None,
    shuffle: bool = True,
    dtypes: Any = None,
    capacity: int = 256,
    min_after_dequeue: int = 128,
    seed: int | None = None,
    scope: str | None = None,
) -> list[Tensor]:
    """A key and a record, from several readers that share one queue."""
    files, types = get_data_files(data_sources), dtypes or ["string", "string"]
    with name_scope(scope, "parallel_read"):
        names = string_input_producer(files, num_epochs, shuffle, seed, name="filenames")
        queue: QueueBase
        if shuffle:
            queue = RandomShuffleQueue(
                capacity, min_after_dequeue, types, seed=seed, name="common_queue"
            )
        else:
            queue = FIFOQueue(capacity, types, name="common_queue")
        summarize_fullness(queue, f"fraction_of_{capacity}_full", capacity)
        readers = [reader_class(**(reader_kwargs or {})) for _ in range(num_readers)]
        add_queue_runner(QueueRunner(queue, [queue.enqueue(r.read(names)) for r in readers]))
        return queue.dequeue()  # type: ignore[no-any-return]


class DatasetDataProvider:
    def __init__(
        self,
        dataset: Dataset,
        num_readers: int = 1,
        reader_kwargs: Any = None,
        shuffle: bool = True,
        num_epochs: int | None = None,
        common_queue_capacity: int = 256,
        common_queue_min: int = 128,
        record_key: str = "record_key",
        seed: int | None = None,
        scope: str | None = None,
    ) -> None:
        key, record = parallel_read(
            *(
                dataset.data_sources,
                dataset.reader,
                num_epochs,
                num_readers,
                reader_kwargs,
                shuffle,
            ),
            *(None, common_queue_capacity, common_queue_min, seed, scope),
        )
        items = dataset.decoder.list_items()
        if record_key in items:
            raise ValueError(
                f"The item name used for `record_key` cannot also be used: {record_key}"
            )
        self._tensors = {**dict(zip(items, dataset.decoder.decode(record, items))), record_key: key}
        self._num_samples = dataset.num_samples

    def get(self, items: Sequence[str]) -> list[Any]:
        if not isinstance(items, (list, tuple)):
            raise ValueError("items must be a list or tuple")
        for item in items:
            if item not in self._tensors:
                raise ValueError(f"Item [{item}] is invalid. Valid entries: {self.list_items()}")
        return [self._tensors[item] for item in items]

    def list_items(self) -> list[str]:
        return list(self._tensors)

    def num_samples(self) -> int:
        return self._num_samples


class ItemHandler:
    """Makes one item from some of an Example's features."""

    def __init__(self, keys: Any) -> None:
        self.keys = nest.as_list(keys)

    def tensors_to_item(self, keys_to_tensors: Parsed) -> Any:
        raise NotImplementedError


class ItemHandlerCallback(ItemHandler):
    def __init__(self, keys: Any, func: Callable[[Parsed], Any]) -> None:
        super().__init__(keys)
        self._func = func

    def tensors_to_item(self, keys_to_tensors: Parsed) -> Any:
        return self._func(keys_to_tensors)


def _dense(value: Any, default: Any = 0) -> Any:
    if not isinstance(value, SparseTensor):
        return value
    return apply("SparseToDense", value.indices, value.dense_shape, value.values, default)


class BoundingBox(ItemHandler):
    def __init__(self, keys: Sequence[str] | None = None, prefix: str = "") -> None:
        if keys is not None and len(keys) != 4:
            raise ValueError(f"BoundingBox expects 4 keys but got {len(keys)}")
        super().__init__([prefix + key for key in keys or ("ymin", "xmin", "ymax", "xmax")])

    def tensors_to_item(self, keys_to_tensors: Parsed) -> Tensor:
        return apply("Pack", [_dense(keys_to_tensors[key]) for key in self.keys], axis=1)


class TensorHandler(ItemHandler):
    def __init__(
        self, tensor_key: str, shape_keys: Any = None, shape: Any = None, default_value: Any = 0
    ) -> None:
        if shape_keys and shape is not None:
            raise ValueError("Cannot specify both shape_keys and shape parameters.")
        shape_keys = [shape_keys] if isinstance(shape_keys, str) else shape_keys or ()
        super().__init__([tensor_key, *shape_keys])
        self._shape = shape
        self._default = default_value

    def tensors_to_item(self, keys_to_tensors: Parsed) -> Any:
        value, *sizes = (keys_to_tensors[key] for key in self.keys)
        shape = apply("Reshape", list(map(_dense, sizes)), [-1]) if sizes else self._shape
        value = _dense(value, self._default)
        return value if shape is None else apply("Reshape", value, shape)


class Image(ItemHandler):
    """An image that is a JPEG, a PNG, or raw pixels if its format says "raw"."""

    def __init__(
        self,
        image_key: str | None = None,
        format_key: str | None = None,
        shape: Any = None,
        channels: int = 3,
        dtype: Any = dtypes.uint8,
        repeated: bool = False,
        dct_method: str = "",
    ) -> None:
        super().__init__([image_key or "image/encoded", format_key or "image/format"])
        self._shape, self._channels, self._dtype = shape, channels, dtype
        self._repeated = repeated

    def tensors_to_item(self, keys_to_tensors: Parsed) -> Any:
        encoded, kind = (keys_to_tensors[key] for key in self.keys)
        if self._repeated:
            return map_fn(lambda one: self._decode(one, kind), encoded, dtype=self._dtype)
        return self._decode(encoded, kind)

    def _decode(self, encoded: Tensor, kind: Tensor) -> Tensor:
        def from_file() -> Tensor:  # DecodeJpeg goes by the content, and so reads PNG too.
            return apply(
                "Cast", apply("DecodeJpeg", encoded, channels=self._channels), DstT=self._dtype
            )

        is_raw = apply("Equal", kind, "raw") | apply("Equal", kind, "RAW")
        image: Tensor = cond(is_raw, lambda: decode_raw(encoded, self._dtype), from_file)
        if self._shape is not None:
            return apply("Reshape", image, self._shape)
        image.set_shape([None, None, self._channels])
        return image


class TFExampleDecoder:
    def __init__(
        self, keys_to_features: Parsed, items_to_handlers: Mapping[str, ItemHandler]
    ) -> None:
        self._features = keys_to_features
        self._handlers = items_to_handlers

    def list_items(self) -> list[str]:
        return list(self._handlers)

    def decode(self, serialized_example: Tensor, items: Sequence[str] | None = None) -> list[Any]:
        parsed = parse_single_example(serialized_example, self._features)
        handlers = [self._handlers[item] for item in items or self._handlers]
        return [h.tensors_to_item({key: parsed[key] for key in h.keys}) for h in handlers]
