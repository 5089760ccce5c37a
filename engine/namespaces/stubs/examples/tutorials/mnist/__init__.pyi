# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.namespaces.stubs.examples.tutorials.mnist import (input_data as input_data)
__all__ = ["input_data"]
