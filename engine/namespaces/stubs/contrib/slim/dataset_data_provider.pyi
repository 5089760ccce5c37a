# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.pipelines.providers import (DatasetDataProvider as DatasetDataProvider)
__all__ = ["DatasetDataProvider"]
