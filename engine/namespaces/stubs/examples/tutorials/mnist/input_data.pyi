# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.learn.mnist import (read_data_sets as read_data_sets)
__all__ = ["read_data_sets"]
