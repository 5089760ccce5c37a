# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.slim.evaluation import (evaluate_once as evaluate_once,
    evaluation_loop as evaluation_loop)
__all__ = ["evaluate_once", "evaluation_loop"]
