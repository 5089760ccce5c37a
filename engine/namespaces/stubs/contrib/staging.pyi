# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.pipelines.queues import (StagingArea as StagingArea)
__all__ = ["StagingArea"]
