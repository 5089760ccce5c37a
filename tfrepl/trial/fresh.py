"""A clean parent for trials, when this process has already run the user's script."""

from __future__ import annotations

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from typing import IO, Any, TypeVar

from tfrepl.errors import CommandError

T = TypeVar("T")

# As they were before a script changed them, if this package was imported before it ran.
_FIRST_PATH = [os.path.abspath(folder) for folder in sys.path]
_ROOT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_SECONDS_TO_END = 2
_START = f"""
import sys
sys.path[:] = sys.argv[1:]
from {__name__} import _serve
_serve()
"""


def call_fresh(
    function: Callable[..., T],
    *arguments: Any,
    on_progress: Callable[[Any], None] | None = None,
    folder: str | os.PathLike[str] | None = None,
    environment: Mapping[str, str] | None = None,
) -> T:
    """Call a module's function in a new interpreter, and return or raise what it does.

    That interpreter is not contained: it starts the trials. Arguments and results are pickled.
    With `on_progress`, the function gets the keyword `progress`, whose calls arrive there.
    Ctrl-C here, or the death of this process, interrupts it and ends its trials. If the function
    catches that, its result is still returned.
    """
    # The first entry is the launcher's folder, or the script's.
    path = _FIRST_PATH[not sys.flags.safe_path :]
    path = path if _ROOT in path else [_ROOT, *path]
    environment = dict(os.environ if environment is None else environment)
    environment.pop("TFREPL_PYTHON", None)  # It marks the subprocesses of a script.
    helper = subprocess.Popen(
        [sys.executable, "-P", "-c", _START, *path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=folder,
        env=environment,
        start_new_session=True,
    )
    assert helper.stdin is not None and helper.stdout is not None
    with helper:  # Leaving closes its input, which tells it to end.
        try:
            _write(helper.stdin, (function, arguments, on_progress is not None))
            kind, content = _read(helper)
            while kind == "progress" and on_progress is not None:
                on_progress(content)
                kind, content = _read(helper)
        except KeyboardInterrupt:
            kind, content = "result", _result_after_interrupt(helper)
        finally:
            with contextlib.suppress(OSError):
                helper.stdin.close()
            try:
                helper.wait(_SECONDS_TO_END)
            except subprocess.TimeoutExpired:
                helper.kill()
                helper.wait()
    if kind == "error":
        error, details = content
        vars(error).update(details)
        raise error
    return content  # type: ignore[no-any-return]


def _read(helper: subprocess.Popen[bytes]) -> Any:
    assert helper.stdout is not None
    try:
        return pickle.load(helper.stdout)
    except (EOFError, pickle.UnpicklingError):
        message = f"The process that runs the trials ended with status {helper.wait()}."
        raise CommandError(message, code="no-trials") from None


def _result_after_interrupt(helper: subprocess.Popen[bytes]) -> Any:
    """Raises KeyboardInterrupt if there is none."""
    assert helper.stdin is not None
    helper.stdin.close()
    limit = threading.Timer(_SECONDS_TO_END, helper.kill)
    limit.start()
    try:
        kind, content = _read(helper)
        while kind == "progress":
            kind, content = _read(helper)
    except CommandError:
        raise KeyboardInterrupt from None
    finally:
        limit.cancel()
    if kind != "result":
        raise KeyboardInterrupt
    return content


def _write(stream: IO[bytes], message: Any) -> None:
    stream.write(pickle.dumps(message))
    stream.flush()


def _serve() -> None:
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    function, arguments, wants_progress = pickle.load(requests)
    done = threading.Event()

    def interrupt_when_alone() -> None:
        os.read(requests.fileno(), 1)
        if not done.is_set():
            os.kill(os.getpid(), signal.SIGINT)

    def progress(value: Any) -> None:
        _write(answers, ("progress", value))

    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt_when_alone, daemon=True).start()
    with contextlib.suppress(KeyboardInterrupt, BrokenPipeError):
        try:
            result = function(*arguments, **({"progress": progress} if wants_progress else {}))
            answer = pickle.dumps(("result", result))
        except Exception as error:
            if not isinstance(error, CommandError):
                error.add_note(traceback.format_exc())
            answer = pickle.dumps(("error", (error, vars(error))))
        done.set()
        answers.write(answer)
        answers.flush()
