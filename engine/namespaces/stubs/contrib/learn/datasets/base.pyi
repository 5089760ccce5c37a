# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.learn.base import (Dataset as Dataset, Datasets as Datasets,
    load_csv_with_header as load_csv_with_header,
    load_csv_without_header as load_csv_without_header, maybe_download as maybe_download)
__all__ = ["Dataset", "Datasets", "load_csv_with_header", "load_csv_without_header",
    "maybe_download"]
