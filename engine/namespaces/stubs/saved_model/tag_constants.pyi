# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.saving.saved_model_constants import (EVAL as EVAL, GPU as GPU,
    SERVING as SERVING, TPU as TPU, TRAINING as TRAINING)
__all__ = ["EVAL", "GPU", "SERVING", "TPU", "TRAINING"]
