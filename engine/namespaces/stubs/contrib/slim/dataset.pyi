# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.pipelines.providers import (Dataset as Dataset)
__all__ = ["Dataset"]
