# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.learn.mnist import (load_dataset as load_dataset)
from engine.namespaces.stubs.contrib.learn.datasets import (base as base, mnist as mnist)
__all__ = ["base", "load_dataset", "mnist"]
