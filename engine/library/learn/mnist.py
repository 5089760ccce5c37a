"""The MNIST loader of the tutorials. It reads the IDX files in a folder, and never downloads."""

from __future__ import annotations

import gzip
import math
import os
import struct
import zlib
from typing import IO, Any

import numpy as np

from engine.builders.random import get_seed
from engine.core import dtypes
from engine.core.values import Array
from engine.library.learn.base import Datasets

DEFAULT_SOURCE_URL = "https://storage.googleapis.com/cvdf-datasets/mnist/"
_FILES = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)
_BYTES_MAGIC = 0x800  # An IDX file of bytes starts with this, plus its rank.
_PIXELS = 784


def _read_idx(file: IO[bytes], rank: int) -> Array:
    name = getattr(file, "name", "the file")
    print("Extracting", name)  # Part of what the tutorials' programs print.
    data = file.read()
    try:
        if data.startswith(b"\x1f\x8b"):
            data = gzip.decompress(data)
        magic, *shape = struct.unpack_from(f">{rank + 1}I", data)
    except (EOFError, OSError, zlib.error, struct.error) as error:
        raise ValueError(f"{name} is damaged or cut short: {error}") from None
    if magic != _BYTES_MAGIC + rank:
        raise ValueError(f"Invalid magic number {magic} in MNIST file: {name}")
    start, count = 4 * (rank + 1), math.prod(shape)
    if len(data) - start < count:
        raise ValueError(f"{name} is cut short: it should hold {shape[0]} entries.")
    return np.frombuffer(data, np.uint8, count, start).reshape(shape)


def extract_images(f: IO[bytes]) -> Array:
    return _read_idx(f, 3)[..., None]


def dense_to_one_hot(labels_dense: Array, num_classes: int) -> Array:
    return np.eye(num_classes)[labels_dense.ravel()]


def extract_labels(f: IO[bytes], one_hot: bool = False, num_classes: int = 10) -> Array:
    labels = _read_idx(f, 1)
    return dense_to_one_hot(labels, num_classes) if one_hot else labels


class DataSet:
    """Images with their labels, in batches that are shuffled by NumPy's global generator."""

    def __init__(
        self,
        images: Any,
        labels: Any,
        fake_data: bool = False,
        one_hot: bool = False,
        dtype: Any = dtypes.float32,
        reshape: bool = True,
        seed: int | None = None,
    ) -> None:
        graph_seed, own_seed = get_seed(seed)
        if graph_seed is not None:  # TensorFlow reseeds NumPy here, so seeded scripts rely on it.
            np.random.seed(graph_seed if seed is None else own_seed)
        dtype = dtypes.as_dtype(dtype).base_dtype
        if dtype not in (dtypes.uint8, dtypes.float32):
            raise TypeError(f"Invalid image dtype {dtype!r}, expected uint8 or float32")
        if not fake_data:
            if len(images) != len(labels):
                raise ValueError(f"There are {len(images)} images but {len(labels)} labels.")
            if reshape:
                images = images.reshape(len(images), math.prod(images.shape[1:]))
            if dtype is dtypes.float32:
                images = np.multiply(images, np.float32(1 / 255), dtype=np.float32)
        self.one_hot = one_hot
        # Scripts reach for these fields by TensorFlow's names.
        self._images, self._labels = images, labels
        self._num_examples = 10000 if fake_data else len(images)
        self._epochs_completed = 0
        self._index_in_epoch = 0

    @property
    def images(self) -> Any:
        return self._images

    @property
    def labels(self) -> Any:
        return self._labels

    @property
    def num_examples(self) -> int:
        return self._num_examples

    @property
    def epochs_completed(self) -> int:
        return self._epochs_completed

    def _shuffle(self) -> None:
        order = np.arange(self._num_examples)
        np.random.shuffle(order)
        self._images, self._labels = self._images[order], self._labels[order]

    def _take(self, count: int) -> tuple[Array, Array]:
        rows = slice(self._index_in_epoch, self._index_in_epoch + count)
        self._index_in_epoch = rows.stop
        return self._images[rows], self._labels[rows]

    def next_batch(self, batch_size: int, fake_data: bool = False, shuffle: bool = True) -> Any:
        if fake_data:
            label = [1] + [0] * 9 if self.one_hot else 0
            return [[1] * _PIXELS] * batch_size, [label] * batch_size
        if shuffle and not self._epochs_completed and not self._index_in_epoch:
            self._shuffle()
        left = self._num_examples - self._index_in_epoch
        if batch_size <= left:
            return self._take(batch_size)
        last = self._take(left)
        self._epochs_completed += 1
        self._index_in_epoch = 0
        if shuffle:
            self._shuffle()
        return tuple(map(np.concatenate, zip(last, self._take(batch_size - left))))


def _find(folder: str, stem: str) -> str | None:
    """The file as it is published, or as unpacking tools leave it."""
    names = (f"{stem}.gz", stem, stem.replace("-idx", ".idx"))
    return next(filter(os.path.isfile, (os.path.join(folder, name) for name in names)), None)


def read_data_sets(
    train_dir: Any,
    fake_data: bool = False,
    one_hot: bool = False,
    dtype: Any = dtypes.float32,
    reshape: bool = True,
    validation_size: int = 5000,
    seed: int | None = None,
    source_url: str = DEFAULT_SOURCE_URL,
) -> Datasets:
    """Read MNIST's four files from `train_dir` as `train`, `validation` and `test` sets.

    Images are float32 [n, 784] from 0 to 1. Labels are class numbers unless `one_hot`. Nothing is
    downloaded.
    """
    if fake_data:
        return Datasets(*(DataSet([], [], True, one_hot, dtype, seed=seed) for _ in range(3)))
    folder = os.fspath(train_dir)
    paths = [_find(folder, stem) for stem in _FILES]
    if None in paths:
        missing = ", ".join(f"{stem}.gz" for stem, path in zip(_FILES, paths) if path is None)
        raise FileNotFoundError(
            f"MNIST is not in {os.path.abspath(folder)}, and this engine never downloads. Put "
            f"these files there: {missing}. They are at {source_url or DEFAULT_SOURCE_URL}"
        )
    arrays = []
    for stem, path in zip(_FILES, paths):
        with open(str(path), "rb") as file:
            arrays.append(
                extract_images(file) if "images" in stem else extract_labels(file, one_hot)
            )
    images, labels, *test = arrays
    if not 0 <= validation_size <= len(images):
        raise ValueError(
            f"Validation size should be between 0 and {len(images)}. Received: {validation_size}."
        )
    split = validation_size
    parts = (images[split:], labels[split:]), (images[:split], labels[:split]), test
    return Datasets(*(DataSet(x, y, False, one_hot, dtype, reshape, seed) for x, y in parts))


def load_mnist(train_dir: str = "MNIST-data") -> Datasets:
    return read_data_sets(train_dir)


def load_dataset(name: str, size: str = "small", test_with_fake_data: bool = False) -> Datasets:
    if name != "mnist":
        raise NotImplementedError(f"The data set {name!r} is not supported: only 'mnist' is.")
    return load_mnist()
