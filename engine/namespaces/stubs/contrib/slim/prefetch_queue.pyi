# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.pipelines.batching import (prefetch_queue as prefetch_queue)
__all__ = ["prefetch_queue"]
