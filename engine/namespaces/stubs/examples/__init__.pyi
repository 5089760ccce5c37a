# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.namespaces.stubs.examples import (tutorials as tutorials)
__all__ = ["tutorials"]
