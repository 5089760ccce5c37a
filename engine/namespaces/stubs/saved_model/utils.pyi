# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.saving.signatures import (build_tensor_info as build_tensor_info,
    get_tensor_from_tensor_info as get_tensor_from_tensor_info)
__all__ = ["build_tensor_info", "get_tensor_from_tensor_info"]
