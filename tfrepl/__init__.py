"""An interactive debugger for TensorFlow graphs that needs no TensorFlow."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tfrepl.debugger import breakpoints
    from tfrepl.debugger.stepping import PausedRun, Stop, debug
    from tfrepl.diagnose.registry import explain
    from tfrepl.shell.attach import attach
    from tfrepl.shell.notebook import load_ipython_extension, unload_ipython_extension

__version__ = "0.1.0"

# Each public name loads on first use, so that `tfrepl --help` imports nothing heavy.
_HOMES = {
    "attach": "tfrepl.shell.attach",
    "explain": "tfrepl.diagnose.registry",
    "load_ipython_extension": "tfrepl.shell.notebook",
    "unload_ipython_extension": "tfrepl.shell.notebook",
    "debug": "tfrepl.debugger.stepping",
    "PausedRun": "tfrepl.debugger.stepping",
    "Stop": "tfrepl.debugger.stepping",
}
__all__ = [
    "PausedRun",
    "Stop",
    "attach",
    "breakpoints",
    "debug",
    "explain",
    "load_ipython_extension",
    "unload_ipython_extension",
]


def __getattr__(name: str) -> Any:
    if name == "breakpoints":
        return importlib.import_module("tfrepl.debugger.breakpoints")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
