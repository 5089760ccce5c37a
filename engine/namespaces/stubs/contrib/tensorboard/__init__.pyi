# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.namespaces.stubs.contrib.tensorboard import (plugins as plugins)
__all__ = ["plugins"]
