# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from absl import (flags as flags)
from engine.library.scripting.flags import (run as run)
__all__ = ["flags", "run"]
