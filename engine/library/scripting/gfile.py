"""`tf.gfile`: local files, with TensorFlow's errors."""

from __future__ import annotations

import functools
import os
import shutil
from collections.abc import Iterator
from stat import S_ISDIR
from typing import IO, Any, NamedTuple, Self

from engine.core import errors, nest
from engine.core.values import as_bytes
from engine.formats import data_files
from engine.formats.disk import open_file, os_errors


def _local(path: Any) -> str:
    text = os.fsdecode(path).removeprefix("file://")
    scheme, separator, _ = text.partition("://")
    if separator and scheme.isalnum():
        raise errors.unsupported(f"The file system {scheme!r} (file: {text!r})")
    return text


class GFile:
    """A file that opens at its first use. Text is UTF-8.

    As in TensorFlow, reading and writing each have their own position, and reading by lines drops
    carriage returns.
    """

    def __init__(self, name: Any, mode: str = "r") -> None:
        if mode.replace("b", "") not in ("r", "w", "a", "r+", "w+", "a+"):
            raise errors.invalid("mode is not 'r' or 'w' or 'a' or 'r+' or 'w+' or 'a+'")
        self.name = name
        self.mode = mode

    def _allows(self, modes: str) -> bool:
        return any(mode in self.mode for mode in modes)

    @functools.cached_property
    def _reader(self) -> IO[bytes]:
        if not self._allows("r+"):
            raise errors.PermissionDeniedError(message="File isn't open for reading")
        return open_file(_local(self.name), "rb")

    @functools.cached_property
    def _writer(self) -> IO[bytes]:
        if not self._allows("wa+"):
            raise errors.PermissionDeniedError(message="File isn't open for writing")
        return open_file(_local(self.name), "ab" if "a" in self.mode else "wb")

    def _decoded(self, data: bytes) -> Any:
        return data if "b" in self.mode else data.decode()

    def read(self, n: int = -1) -> Any:
        """Read `n` bytes, or all that are left. The result is text unless the mode has "b"."""
        return self._decoded(self._reader.read(n))

    def readline(self) -> Any:
        return self._decoded(self._reader.readline().replace(b"\r", b""))

    def readlines(self) -> list[Any]:
        return list(self)

    def write(self, file_content: bytes | str) -> None:
        """Write text or bytes, in either mode. The file is opened by the first write."""
        with os_errors(self.name):
            self._writer.write(as_bytes(file_content))

    def size(self) -> int:
        self.flush()
        return Stat(self.name).length

    def seek(self, offset: int | None = None, whence: int = 0, position: int | None = None) -> None:
        self._reader.seek(offset or position or 0, whence)

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return (self._reader if self._allows("r+") else self._writer).tell()

    def flush(self) -> None:
        if "_writer" in vars(self):
            self._writer.flush()

    def close(self) -> None:
        for role in ("_reader", "_writer"):
            if role in vars(self):
                vars(self).pop(role).close()

    __del__ = close

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if line := self.readline():
            return line
        raise StopIteration

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class FileStatistics(NamedTuple):
    length: int
    mtime_nsec: int
    is_directory: bool


def Stat(filename: Any) -> FileStatistics:
    with os_errors(filename):
        found = os.stat(_local(filename))
    return FileStatistics(found.st_size, found.st_mtime_ns, S_ISDIR(found.st_mode))


def Exists(filename: Any) -> bool:
    """Tell whether a file or folder has this path."""
    return os.path.exists(_local(filename))


def IsDirectory(dirname: Any) -> bool:
    return os.path.isdir(_local(dirname))


def Glob(filename: Any) -> list[str]:
    patterns = nest.as_list(filename)
    return [name for pattern in patterns for name in data_files.matching(_local(pattern))]


def ListDirectory(dirname: Any) -> list[str]:
    with os_errors(dirname):
        return os.listdir(_local(dirname))


def Walk(top: Any, in_order: bool = True) -> Iterator[tuple[str, list[str], list[str]]]:
    return os.walk(_local(top), topdown=in_order, followlinks=True)


def MakeDirs(dirname: Any) -> None:
    """Make a folder and any missing parents. It is no error if it exists."""
    with os_errors(dirname):
        os.makedirs(_local(dirname) or ".", exist_ok=True)


def MkDir(dirname: Any) -> None:
    if not IsDirectory(dirname):
        with os_errors(dirname):
            os.mkdir(_local(dirname))


def Remove(filename: Any) -> None:
    with os_errors(filename):
        os.remove(_local(filename))


def DeleteRecursively(dirname: Any) -> None:
    with os_errors(dirname):
        (shutil.rmtree if IsDirectory(dirname) else os.remove)(_local(dirname))


def _target(path: Any, overwrite: bool) -> str:
    if not overwrite and Exists(path):
        raise errors.AlreadyExistsError(message=f"{os.fsdecode(path)}; file already exists")
    return _local(path)


def Copy(oldpath: Any, newpath: Any, overwrite: bool = False) -> None:
    with os_errors(oldpath):
        shutil.copyfile(_local(oldpath), _target(newpath, overwrite))


def Rename(oldname: Any, newname: Any, overwrite: bool = False) -> None:
    with os_errors(oldname):
        os.replace(_local(oldname), _target(newname, overwrite))


def read_file_to_string(filename: Any, binary_mode: bool = False) -> Any:
    with GFile(filename, "rb" if binary_mode else "r") as file:
        return file.read()


def write_string_to_file(filename: Any, file_content: bytes | str) -> None:
    with GFile(filename, "w") as file:
        file.write(file_content)


# `tf.io.gfile`, whose parameters have other names


def copy(src: Any, dst: Any, overwrite: bool = False) -> None:
    """Copy a file."""
    Copy(src, dst, overwrite)


def rename(src: Any, dst: Any, overwrite: bool = False) -> None:
    """Move a file or a folder."""
    Rename(src, dst, overwrite)


def glob(pattern: Any) -> list[str]:
    """List the paths that match a pattern, or any of a list of patterns."""
    return Glob(pattern)


def walk(
    top: Any, topdown: bool = True, onerror: Any = None
) -> Iterator[tuple[str, list[str], list[str]]]:
    """Go through a tree of folders, as `os.walk` does."""
    return os.walk(_local(top), topdown, onerror, followlinks=True)


def exists(path: Any) -> bool:
    """Tell whether a file or folder has this path."""
    return Exists(path)


def isdir(path: Any) -> bool:
    """Tell whether a folder has this path."""
    return IsDirectory(path)


def listdir(path: Any) -> list[str]:
    """List the names in a folder."""
    return ListDirectory(path)


def makedirs(path: Any) -> None:
    """Make a folder and any missing parents."""
    MakeDirs(path)


def mkdir(path: Any) -> None:
    """Make a folder whose parent exists."""
    MkDir(path)


def remove(path: Any) -> None:
    """Delete a file."""
    Remove(path)


def rmtree(path: Any) -> None:
    """Delete a folder and all that is in it."""
    DeleteRecursively(path)


def stat(path: Any) -> FileStatistics:
    """Give the length, time and kind of a file."""
    return Stat(path)
