# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.datasets.dataset import (Dataset as Dataset, Options as Options,
    get_output_classes as get_output_classes, get_output_shapes as get_output_shapes,
    get_output_types as get_output_types,
    make_initializable_iterator as make_initializable_iterator,
    make_one_shot_iterator as make_one_shot_iterator)
from engine.library.datasets.files import (FixedLengthRecordDataset as FixedLengthRecordDataset,
    TFRecordDataset as TFRecordDataset, TextLineDataset as TextLineDataset)
from engine.library.datasets.iterators import (Iterator as Iterator)
from engine.namespaces.stubs.data import (experimental as experimental)
__all__ = ["Dataset", "FixedLengthRecordDataset", "Iterator", "Options", "TFRecordDataset",
    "TextLineDataset", "experimental", "get_output_classes", "get_output_shapes",
    "get_output_types", "make_initializable_iterator", "make_one_shot_iterator"]
