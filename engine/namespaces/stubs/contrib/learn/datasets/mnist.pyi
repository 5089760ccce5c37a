# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.learn.mnist import (DEFAULT_SOURCE_URL as DEFAULT_SOURCE_URL,
    DataSet as DataSet, dense_to_one_hot as dense_to_one_hot, extract_images as extract_images,
    extract_labels as extract_labels, load_mnist as load_mnist, read_data_sets as read_data_sets)
__all__ = ["DEFAULT_SOURCE_URL", "DataSet", "dense_to_one_hot", "extract_images", "extract_labels",
    "load_mnist", "read_data_sets"]
