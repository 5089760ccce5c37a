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
def synced(path: str, like: PathLike | None = None) -> Iterator[IO[bytes]]:
    """A new file, whose content is on the disk by the end of the block.

    If the file `like` exists, the new one has its mode and owner before it has any content.
    """
    with open(path, "xb") as file:
        if like is not None:
            _copy_permissions(like, path)
        yield file
        file.flush()
        os.fsync(file.fileno())


def _copy_permissions(source: PathLike, target: str) -> None:
    # There may be no source, and some file systems have neither modes nor owners.
    with contextlib.suppress(OSError):
        old = os.stat(source)
        os.chmod(target, old.st_mode & 0o777)
        if hasattr(os, "chown"):
            os.chown(target, -1, old.st_gid)
            os.chown(target, old.st_uid, -1)  # Only root may.


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[IO[bytes]]:
    """A file that takes the name `path` once it is whole, with the mode of the old one.

    A symbolic link gives way, as when TensorFlow saves: it may lead to weights that others share.
    """
    with staged(path) as temporary:
        with synced(temporary, like=path) as file:
            yield file
        os.replace(temporary, path)


@contextlib.contextmanager
def overwriting(path: PathLike) -> Iterator[IO[bytes]]:
    """Like `open(path, "wb")`, but all or nothing.

    It follows a symbolic link, refuses a read-only file, and writes into a device or a pipe.
    """
    with os_errors(path):
        if os.path.exists(path) and not os.path.isfile(path):
            with open(path, "wb") as file:
                yield file
            return
        if os.path.exists(path) and not os.access(path, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    with replacing(os.path.realpath(path) if os.path.islink(path) else path) as file:
        yield file


def write_file(path: PathLike, data: bytes) -> None:
    with overwriting(path) as file:
        file.write(data)
