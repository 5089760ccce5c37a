# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.saving.saved_model_loader import (contains_saved_model as contains_saved_model,
    load as load, contains_saved_model as maybe_saved_model_directory)
__all__ = ["contains_saved_model", "load", "maybe_saved_model_directory"]
