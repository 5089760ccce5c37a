"""What a trial tells its parent. It goes through files, so the child never waits for a reader."""

from __future__ import annotations

import contextlib
import io
import os
import pickle
import sys
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any, NoReturn

from engine.core import provenance
from tfrepl.trial.outcome import Ending

MESSAGES, OUTPUT = "messages", "output"  # Their names in the scratch folder.
OUTPUT_BYTES = 1 << 16
_LENGTH_BYTES = 8

_exit = os._exit
_messages: int | None = None
_streams: list[io.TextIOWrapper] = []
_lock = threading.RLock()


def in_trial() -> bool:
    return _messages is not None


def connect(scratch: str) -> None:
    """Send this process's messages and output to the scratch folder, and empty its input."""
    global _messages, _lock
    _lock = threading.RLock()
    flags = os.O_RDWR | os.O_CREAT | os.O_APPEND
    empty, output = os.open(os.devnull, os.O_RDONLY), os.open(f"{scratch}/{OUTPUT}", flags)
    for source, target in ((empty, 0), (output, 1), (output, 2)):
        os.dup2(source, target)
    _messages = os.open(f"{scratch}/{MESSAGES}", flags)
    _streams[:] = [
        io.TextIOWrapper(
            io.BufferedWriter(_Tail(number, "w", closefd=False)),
            "utf-8",
            "backslashreplace",
            line_buffering=True,
        )
        for number in (1, 2)
    ]
    stdin = open(0, encoding="utf-8", closefd=False)  # noqa: SIM115
    for name, stream in zip(("stdin", "stdout", "stderr"), (stdin, *_streams)):
        vars(sys).update({name: stream, f"__{name}__": stream})


class _Tail(io.FileIO):
    """A file that drops its beginning when it grows long."""

    def write(self, data: Any) -> int:
        written, number = super().write(data), self.fileno()
        if (size := self.tell()) > 16 * OUTPUT_BYTES:
            kept = os.pread(number, OUTPUT_BYTES, size - OUTPUT_BYTES)
            self.truncate(0)
            super().write(kept)
        return written


def post(value: Any) -> None:
    """Send a picklable value to the parent, and go on."""
    _send(None, value)


def finish(value: Any = None) -> NoReturn:
    """End the trial at once, from any thread, with a picklable value. No `except` stops this."""
    end(Ending.FINISHED, value)


def refuse(what: str) -> NoReturn:
    """End the trial because of something that it cannot contain, as in "starts a process"."""
    files = ((frame.f_code.co_filename, frame.f_lineno) for frame in callers())
    places = (f" at {file}:{line}" for file, line in files if is_users_source(file))
    end(Ending.REFUSED, f"it {what}{next(places, '')}")


def end(ending: Ending, value: Any) -> NoReturn:
    with _lock:
        _send(ending, value)
        for stream in _streams:
            with contextlib.suppress(OSError, ValueError, RuntimeError):
                stream.flush()
        _exit(0)


def _send(ending: Ending | None, value: Any) -> None:
    if _messages is None:
        raise RuntimeError("This process is not a trial.")
    try:
        data = pickle.dumps((ending, value), pickle.HIGHEST_PROTOCOL)
    except Exception as error:  # Raised, it would land in the script's own `except`.
        end(Ending.CRASHED, f"its result cannot be pickled: {error}")
    with _lock, open(_messages, "ab", closefd=False) as file:
        file.write(len(data).to_bytes(_LENGTH_BYTES) + data)


def callers() -> Iterator[FrameType]:
    """The calls in progress, innermost first."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


def is_users_source(file: str) -> bool:
    is_ours = file.startswith(("<", os.path.dirname(os.path.dirname(__file__)) + os.sep))
    return not is_ours and provenance.is_users_file(file)


def read_messages(scratch: str) -> Iterator[tuple[Ending | None, Any]]:
    """What a trial sent: posts, with no ending, and then perhaps its last word."""
    with contextlib.suppress(FileNotFoundError), open(f"{scratch}/{MESSAGES}", "rb") as file:
        while length := int.from_bytes(file.read(_LENGTH_BYTES)):
            if len(data := file.read(length)) < length:
                return  # It was killed as it wrote.
            try:
                yield _Unpickler(io.BytesIO(data)).load()
            except Exception as error:
                yield Ending.CRASHED, f"its result cannot be unpickled: {error}"


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        # Importing one of the user's modules would run it outside the trial.
        root = module.partition(".")[0]
        if root not in sys.modules and root not in sys.stdlib_module_names:
            raise pickle.UnpicklingError(f"`{module}.{name}` exists only in the trial")
        return super().find_class(module, name)


def read_output(scratch: str) -> str:
    with contextlib.suppress(FileNotFoundError), open(f"{scratch}/{OUTPUT}", "rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - OUTPUT_BYTES))
        return file.read().decode(errors="replace")
    return ""
