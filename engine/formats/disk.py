"""Opening files with TensorFlow's errors, and replacing them without ever leaving half of one."""

from __future__ import annotations

import contextlib
import errno
import os
from collections.abc import Iterator
from typing import IO

from engine.core import errors

PathLike = str | os.PathLike[str]

TEMPORARY_MARK = ".tmp-"
_ERROR_CLASSES: dict[int | None, type[errors.OpError]] = {
    errno.ENOENT: errors.NotFoundError,
    errno.EEXIST: errors.AlreadyExistsError,
    errno.EACCES: errors.PermissionDeniedError,
    errno.EPERM: errors.PermissionDeniedError,
    errno.EROFS: errors.PermissionDeniedError,
    errno.EISDIR: errors.FailedPreconditionError,
    errno.ENOTDIR: errors.FailedPreconditionError,
    errno.ENOSPC: errors.ResourceExhaustedError,
    errno.EFBIG: errors.ResourceExhaustedError,
    errno.EMFILE: errors.ResourceExhaustedError,
}


@contextlib.contextmanager
def os_errors(path: PathLike) -> Iterator[None]:
    """Turn an OSError into the error that TensorFlow raises for it."""
    try:
        yield
    except OSError as error:
        error_class = _ERROR_CLASSES.get(error.errno, errors.UnknownError)
        raise error_class(message=f"{os.fsdecode(path)}; {error.strerror or error}") from None


def open_file(path: PathLike, mode: str) -> IO[bytes]:
    with os_errors(path):
        return open(path, mode)


@contextlib.contextmanager
def staged(path: PathLike) -> Iterator[str]:
    """An unused name beside `path`. A file that still has it after the block is removed."""
    temporary = f"{os.fsdecode(path)}{TEMPORARY_MARK}{os.urandom(4).hex()}"
    try:
        with os_errors(path):
            yield temporary
    finally:
        with contextlib.suppress(OSError):
            os.remove(temporary)


@contextlib.contextmanager
def synced(path: str) -> Iterator[IO[bytes]]:
    """A new file, whose content is on the disk by the end of the block."""
    with open(path, "xb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is whole."""
    with staged(path) as temporary:
        with synced(temporary) as file:
            yield file
        os.replace(temporary, path)


def write_file(path: PathLike, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)
