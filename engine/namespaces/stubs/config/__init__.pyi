# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.scripting.settings import (list_physical_devices as list_physical_devices,
    no_effect as set_memory_growth, no_effect as set_visible_devices)
from engine.namespaces.stubs.config import (experimental as experimental)
__all__ = ["experimental", "list_physical_devices", "set_memory_growth", "set_visible_devices"]
