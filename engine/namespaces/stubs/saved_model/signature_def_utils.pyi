# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.saving.signatures import (build_signature_def as build_signature_def,
    classification_signature_def as classification_signature_def,
    predict_signature_def as predict_signature_def,
    regression_signature_def as regression_signature_def)
__all__ = ["build_signature_def", "classification_signature_def", "predict_signature_def",
    "regression_signature_def"]
