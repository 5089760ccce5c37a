"""Take back what a script has done to this process, so that it can run in it again."""

from __future__ import annotations

import contextlib
import gc
import importlib
import linecache
import logging
import os
import sys
import threading
from types import ModuleType

from engine.builders.variables.variable import disable_resource_variables
from engine.core import defaults, provenance
from engine.core.graph import reset_default_graph
from engine.namespaces.modules import Namespace


class ProcessState:
    """The process as it is before a script's first line."""

    def __init__(self) -> None:
        self._folder = os.getcwd()
        self._environment = dict(os.environ)
        self._path = list(sys.path)
        self._modules = set(sys.modules)
        self._streams = sys.stdin, sys.stdout, sys.stderr
        self._threads = set(threading.enumerate())
        self._log_handlers = list(logging.root.handlers)

    def new_threads(self) -> set[threading.Thread]:
        return set(threading.enumerate()) - self._threads - {threading.current_thread()}

    def restore(self) -> None:
        with contextlib.suppress(OSError):  # The script has removed it.
            os.chdir(self._folder)
        for name in os.environ.keys() - self._environment.keys():
            del os.environ[name]
        os.environ.update(self._environment)
        sys.path[:] = self._path
        sys.stdin, sys.stdout, sys.stderr = self._streams
        self._unload_modules()
        _forget_flags()
        self._forget_log_handlers()
        if registry := sys.modules.get("engine.autodiff.registry"):
            registry.forget_users_gradients()
        if multiprocessing := sys.modules.get("multiprocessing"):
            multiprocessing.set_start_method(None, force=True)
        defaults.stacks.graphs.clear()
        defaults.stacks.sessions.clear()
        reset_default_graph()
        disable_resource_variables()
        linecache.checkcache()
        importlib.invalidate_caches()
        gc.collect()  # Closes the files that the script has left open, before it opens them again.

    def _unload_modules(self) -> None:
        """Unload the user's modules, and packages built on TensorFlow, which keep its graph."""
        new = {name: sys.modules[name] for name in sys.modules.keys() - self._modules}
        owners = {name: _owner(module) for name, module in new.items()}
        installed = [name for name in new if owners[name] is provenance.Owner.INSTALLED]
        stateful = {_package(name) for name in installed if _uses_tensorflow(new[name])}
        # A compiled module cannot be loaded twice, and its package may depend on that.
        compiled = {_package(name) for name, module in new.items() if _is_compiled(module)}
        for name, module in new.items():
            is_users = owners[name] is provenance.Owner.USER and not _is_compiled(module)
            if is_users or _package(name) in stateful - compiled:
                del sys.modules[name]

    def _forget_log_handlers(self) -> None:
        """Or each message would be logged once more after every restart."""
        logging.root.handlers[:] = self._log_handlers
        for name, logger in logging.root.manager.loggerDict.items():
            is_scripts = name == "__main__" or _package(name) not in sys.modules
            if is_scripts and isinstance(logger, logging.Logger):
                logger.handlers.clear()


def _package(name: str) -> str:
    return name.partition(".")[0]


def _file_of(module: ModuleType) -> str:
    names = getattr(module, "__dict__", {})
    with contextlib.suppress(KeyError, TypeError):  # A folder with no `__init__.py` has no file.
        return str(names.get("__file__") or next(iter(names.get("__path__", ())), ""))
    return ""


def _owner(module: ModuleType) -> provenance.Owner | None:
    file = "" if isinstance(module, Namespace) else _file_of(module)
    return provenance.owner_of(file) if os.path.isabs(file) or os.path.exists(file) else None


def _is_compiled(module: ModuleType) -> bool:
    return not isinstance(module, Namespace) and _file_of(module).endswith((".so", ".pyd"))


def _uses_tensorflow(module: ModuleType) -> bool:
    return any(type(value) is Namespace for value in list(vars(module).values()))


def _forget_flags() -> None:
    """absl refuses to define a flag twice."""
    if (absl := sys.modules.get("absl.flags")) is None:
        return
    for module, flags in list(absl.FLAGS.flags_by_module_dict().items()):
        if module not in sys.modules or module == "__main__":
            for flag in list(flags):
                for name in filter(None, (flag.name, flag.short_name)):
                    if name in absl.FLAGS:
                        delattr(absl.FLAGS, name)
    absl.FLAGS.unparse_flags()
