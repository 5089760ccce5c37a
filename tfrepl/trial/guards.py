"""Refuses, by name, what a trial cannot contain."""

from __future__ import annotations

import errno
import os
import re
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn

from engine.core import provenance
from tfrepl.trial import channel
from tfrepl.trial.overlay import WRITING, error, overlay

# These ask the machine about itself through a program or a socket, and manage without an answer.
_PROBES = (
    "platform",
    "uuid",
    "ctypes.util",
    "matplotlib.font_manager",
    "numpy.testing",
    "threadpoolctl",
    "joblib.externals.loky.backend.context",
    "cpuinfo",
)
_WRITES_NO_DATABASE = re.compile(r"|:memory:|file:(:memory:(\?.*)?|.*[?&]mode=(ro|memory)(&.*)?)")
_POOLS = ("joblib", "concurrent", "multiprocessing")
# Packages whose C code is known to write only through Python, or through `stand_ins`.
_KNOWN_C_CODE = {
    *("numpy", "scipy", "pandas", "sklearn", "matplotlib", "contourpy", "kiwisolver", "fontTools"),
    *("PIL", "google", "google_crc32c", "cramjam", "re2", "ml_dtypes", "rapidfuzz", "psutil"),
    *("yaml", "regex", "markupsafe", "charset_normalizer", "threadpoolctl", "zstandard"),
}


def install(has_backstop: bool) -> None:
    """Watch this process. With no backstop in the kernel, unknown C code is refused too."""
    checks = dict(_CHECKS)
    if not has_backstop:
        checks.update({"import": _extension, "ctypes.dlopen": _library, "ctypes.dlsym": _symbol})

    def hook(event: str, args: tuple[Any, ...]) -> None:
        if event in checks:
            checks[event](event, *args)

    sys.addaudithook(hook)


def _module_of_caller() -> str:
    """The module whose call raised the event that is being checked."""
    names = (str(frame.f_globals.get("__name__")) for frame in channel.callers())
    return next((name for name in names if name != __name__), "")


def _is_trials_own() -> bool:
    return _module_of_caller().startswith(f"{__package__}.")


def stop(what: str) -> NoReturn:
    """Refuse the trial, unless a library is only probing: that gets an error that it expects."""
    for frame in channel.callers():
        file, module = frame.f_code.co_filename, str(frame.f_globals.get("__name__"))
        if channel.is_users_source(file):
            break
        is_installed = provenance.owner_of(file) is provenance.Owner.INSTALLED
        is_importing = is_installed and frame.f_code.co_name == "<module>" and module != "__main__"
        if is_importing or f"{module}.".startswith(tuple(f"{each}." for each in _PROBES)):
            raise error(errno.ENOENT)
    channel.refuse(what)


def start_process(event: str, command: Any = None, *rest: Any) -> None:
    if event == "os.fork" and _is_trials_own():
        return
    modules = {
        str(frame.f_globals.get("__name__")).partition(".")[0] for frame in channel.callers()
    }
    if pool := next((each for each in _POOLS if each in modules), None):
        event, command = "concurrent.futures" if pool == "concurrent" else pool, None
    name = f"`{event.removesuffix('.Popen')}`"
    if isinstance(command, (str, bytes, os.PathLike)):
        name += f" (`{os.fsdecode(command)[:60]}`)"
    stop(f"starts a process with {name}")


def _network(event: str, *args: Any) -> None:
    address = args[1] if event in _ON_A_SOCKET else args[0]
    if address is not None:  # With none, it is one of a pair of sockets in this process.
        stop(f"uses the network with `{event}` ({address!r})")


def _signal(event: str, pid: int, number: int) -> None:
    if number and pid != os.getpid() and not _is_trials_own():
        stop(f"signals another process with `{event}`")


def _open(event: str, path: Any, mode: Any, flags: int) -> None:
    if flags & WRITING and not isinstance(path, int) and path != os.devnull:
        _change(event, path)


def _change(event: str, path: Any, *rest: Any) -> None:
    """Catch a file function that was put aside before the trial replaced it."""
    if not _is_trials_own() and not (isinstance(path, int) and event == "os.truncate"):
        channel.refuse(f"changes `{path}` with an `{event}` that cannot be redirected")


def _database(event: str, database: Any) -> None:
    name = os.fsdecode(database)
    if not _WRITES_NO_DATABASE.fullmatch(name) and not overlay.owns(os.path.realpath(name)):
        channel.refuse(f"opens `{name}` with `sqlite3`, which writes from C")


def _log(event: str, *args: Any) -> None:
    stop("writes to the system's log with `syslog`")


def _unknown_c_code(name: str) -> NoReturn:
    channel.refuse(f"uses `{name}`, whose C code could write files unseen on this system")


def _extension(event: str, module: str, file: str | None, *rest: Any) -> None:
    # The event names a file only when it is about an extension module.
    root = module.partition(".")[0]
    if file and root not in _KNOWN_C_CODE and root not in sys.stdlib_module_names:
        _unknown_c_code(root)


def _library(event: str, name: Any) -> None:
    modules = (
        str(frame.f_globals.get("__name__")).partition(".")[0] for frame in channel.callers()
    )
    caller = next(each for each in modules if each not in ("tfrepl", "ctypes", "importlib"))
    if name is not None and caller not in _KNOWN_C_CODE | sys.stdlib_module_names - {"__main__"}:
        _unknown_c_code(f"ctypes ({name})")


def _symbol(event: str, library: Any, name: Any) -> None:
    if not str(name).startswith(("Py", "_Py")):
        _library(event, name)


def refusing(module: ModuleType, name: str, what: str) -> None:
    """Make a function that raises no audit event refuse the trial."""
    setattr(module, name, lambda *args, **options: stop(what))


_ON_A_SOCKET = ("socket.connect", "socket.bind", "socket.sendto", "socket.sendmsg")
_LOOKUPS = ("getaddrinfo", "gethostbyname", "gethostbyaddr", "getnameinfo")
_STARTS = ("system", "exec", "fork", "forkpty", "posix_spawn", "spawn")
_CHANGES = ("remove", "rename", "rmdir", "mkdir", "link", "symlink", "truncate", "utime")
_ATTRIBUTES = ("chmod", "chown", "chflags", "setxattr", "removexattr")
_CHECKS: dict[str, Callable[..., None]] = {
    "open": _open,
    "sqlite3.connect": _database,
    "subprocess.Popen": start_process,
    "syslog.syslog": _log,
    **dict.fromkeys((f"os.{each}" for each in _STARTS), start_process),
    **dict.fromkeys((f"os.{each}" for each in _CHANGES + _ATTRIBUTES), _change),
    **dict.fromkeys((*_ON_A_SOCKET, *(f"socket.{each}" for each in _LOOKUPS)), _network),
    **dict.fromkeys(("os.kill", "os.killpg"), _signal),
}
