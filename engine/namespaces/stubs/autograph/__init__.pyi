# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.scripting.settings import (no_effect as set_verbosity)
__all__ = ["set_verbosity"]
