# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.namespaces.stubs.examples.tutorials import (mnist as mnist)
__all__ = ["mnist"]
