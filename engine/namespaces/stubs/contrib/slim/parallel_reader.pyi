# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.pipelines.providers import (get_data_files as get_data_files,
    parallel_read as parallel_read)
__all__ = ["get_data_files", "parallel_read"]
