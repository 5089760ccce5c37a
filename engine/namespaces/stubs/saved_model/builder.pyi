# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.saving.saved_model_builder import (SavedModelBuilder as SavedModelBuilder)
__all__ = ["SavedModelBuilder"]
