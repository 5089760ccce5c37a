# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.namespaces.stubs.contrib.tensorboard.plugins import (projector as projector)
__all__ = ["projector"]
