# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.saving.saved_model_builder import (main_op as main_op)
__all__ = ["main_op"]
