"""The life of a trial's process: cut it off from the parent, contain it, and call the job."""

from __future__ import annotations

import _thread
import atexit
import contextlib
import faulthandler
import fcntl
import gc
import importlib.util
import linecache
import math
import os
import resource
import signal
import stat
import sys
import tempfile
import traceback
import warnings
from collections.abc import Callable, Mapping
from time import sleep
from typing import Any, NoReturn

from tfrepl.trial import channel, file_functions, guards, landlock, stand_ins
from tfrepl.trial.outcome import Ending, Limits
from tfrepl.trial.overlay import overlay, path_of_descriptor

_LARGEST_FILE = 16 << 30
_inherited: list[object] = []  # Kept alive, since their finalizers belong to the parent.


def prepare() -> None:
    """Do once, in the parent, what every child would otherwise repeat."""
    if not channel.in_trial():
        file_functions.find_aliases()


def fork(
    job: Callable[[], Any],
    limits: Limits,
    files: Mapping[Any, bytes],
    scratch: str,
    pipe: int,
    lifeline: int | None,
) -> int:
    """Start the child, and return its process id."""
    with warnings.catch_warnings(action="ignore"):  # Of threads, which the child does not need.
        pid = os.fork()
    if pid:
        return pid
    try:
        gc.freeze()  # Collecting the parent's objects would copy all of their pages.
        if lifeline is not None:
            os.write(lifeline, b"%d\n" % os.getpid())
            os.setsid()  # Away from the terminal and its Ctrl-C.
        is_outermost = not channel.in_trial()
        _leave_parent(pipe)
        overlay.begin(scratch)
        channel.connect(scratch)
        _contain(scratch, is_outermost)
        _replace_files(files)
        _limit(limits, pipe)
        channel.finish(job())
    except BaseException as error:
        _report(error, limits)
    finally:
        os._exit(1)


def _leave_parent(pipe: int) -> None:
    _inherited.extend((sys.stdin, sys.stdout, sys.stderr))
    atexit._clear()
    signal.set_wakeup_fd(-1)
    for each in signal.valid_signals():
        if callable(signal.getsignal(each)):
            signal.signal(each, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    # The parent's open files stay valid numbers, but no longer reach or move what it holds.
    numbers = {int(name) for name in file_functions.real.listdir("/dev/fd")}
    nothing = os.open(os.devnull, os.O_RDWR)
    for number in numbers - {0, 1, 2, pipe, nothing}:
        with contextlib.suppress(OSError):
            mode = os.fstat(number).st_mode
            if stat.S_ISDIR(mode):
                continue
            is_read = fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
            position = os.lseek(number, 0, os.SEEK_CUR) if is_read and stat.S_ISREG(mode) else None
            path = None if position is None else path_of_descriptor(number)
            os.dup2(nothing, number)
            if path is not None and position is not None:
                again = file_functions.real.open(path, os.O_RDONLY)
                os.lseek(again, position, os.SEEK_SET)
                os.dup2(again, number)
                os.close(again)


def _contain(scratch: str, is_outermost: bool) -> None:
    # A real folder, so that C libraries can use temporary files too.
    tempfile.tempdir = os.environ["TMPDIR"] = f"{scratch}/tmp"
    os.mkdir(tempfile.tempdir)
    sys.dont_write_bytecode = True
    sys.modules.pop("resource", None)  # Ours must not hide a `resource.py` of the project.
    has_backstop = landlock.confine(scratch)
    if is_outermost:
        file_functions.install()
        stand_ins.install()
        guards.install(has_backstop)


def _replace_files(files: Mapping[Any, bytes]) -> None:
    names = set()
    for path, content in files.items():
        path = os.fspath(path)
        overlay.replace_content(path, content)
        for spelling in {path, os.path.realpath(path)}:
            names.add(os.path.basename(spelling))
            with contextlib.suppress(OSError):  # A .pyc is trusted by whole seconds and size.
                overlay.hide(importlib.util.cache_from_source(spelling))
    for file in [file for file in linecache.cache if os.path.basename(file) in names]:
        del linecache.cache[file]


def _limit(limits: Limits, pipe: int) -> None:
    faulthandler.enable(2)
    faulthandler.register(signal.SIGPROF, pipe, all_threads=False)
    signal.setitimer(signal.ITIMER_PROF, min(max(limits.seconds, 1e-3), 1e8))
    # The parent keeps the time. This is for when it is not looking.
    _lower(resource.RLIMIT_CPU, math.ceil(min(limits.seconds, 1e8) * (os.cpu_count() or 1)) + 2)
    _lower(resource.RLIMIT_CORE, 0)
    _lower(resource.RLIMIT_FSIZE, _LARGEST_FILE)
    if sys.platform == "linux":
        with open("/proc/self/statm", "rb") as file:
            held = int(file.read().split()[5]) * resource.getpagesize()
        _lower(resource.RLIMIT_DATA, held + limits.memory_bytes)
    else:
        _thread.start_new_thread(_watch_memory, (limits,))


def _lower(kind: int, limit: int) -> None:
    _, most = resource.getrlimit(kind)
    resource.setrlimit(kind, (limit if most == resource.RLIM_INFINITY else min(limit, most), most))


def _watch_memory(limits: Limits) -> NoReturn:
    """Keep the limit on systems whose kernel does not."""
    unit = 1 if sys.platform == "darwin" else 1024
    held = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    while (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - held) * unit < limits.memory_bytes:
        sleep(0.05)
    _out_of_memory(limits)


def _out_of_memory(limits: Limits) -> NoReturn:
    _lower(resource.RLIMIT_DATA, sys.maxsize)
    channel.end(Ending.OUT_OF_MEMORY, f"it needed more than {limits.memory_bytes >> 20} MiB")


def _report(error: BaseException, limits: Limits) -> NoReturn:
    if any(isinstance(each, MemoryError) for each in (error, error.__cause__, error.__context__)):
        _out_of_memory(limits)
    with contextlib.suppress(Exception):
        traceback.print_exception(error)
    summary = traceback.format_exception_only(error)[-1].strip()
    channel.end(Ending.CRASHED, f"it raised {summary}")
