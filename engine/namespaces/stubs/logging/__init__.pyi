# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.scripting.logs import (DEBUG as DEBUG, ERROR as ERROR, FATAL as FATAL,
    INFO as INFO, WARN as WARN, flush as flush, get_logger as get_logger,
    get_verbosity as get_verbosity, log as log, log_every_n as log_every_n,
    log_first_n as log_first_n, log_if as log_if, set_verbosity as set_verbosity, vlog as vlog)
from engine.namespaces.stubs._factory_made.library_scripting_logs import (debug as debug,
    error as error, fatal as fatal, info as info, warning as warn, warning as warning)
__all__ = ["DEBUG", "ERROR", "FATAL", "INFO", "WARN", "debug", "error", "fatal", "flush",
    "get_logger", "get_verbosity", "info", "log", "log_every_n", "log_first_n", "log_if",
    "set_verbosity", "vlog", "warn", "warning"]
