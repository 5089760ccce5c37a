"""`tf.gfile`: local files, with TensorFlow's errors."""

from __future__ import annotations

import functools
import os
import shutil
import stat
from collections.abc import Iterator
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
    """A file that opens at its first use. Text is UTF-8, and line endings stay as they are."""

    def __init__(self, name: Any, mode: str = "r") -> None:
        if mode.replace("b", "") not in ("r", "w", "a", "r+", "w+", "a+"):
            raise errors.invalid("mode is not 'r' or 'w' or 'a' or 'r+' or 'w+' or 'a+'")
        self.name = name
        self.mode = mode

    @functools.cached_property
    def _file(self) -> IO[bytes]:
        return open_file(_local(self.name), self.mode.replace("b", "") + "b")

    def _for(self, use: str, modes: str) -> IO[bytes]:
        if not set(modes).intersection(self.mode):
            raise errors.PermissionDeniedError(message=f"File isn't open for {use}")
        return self._file

    def _decoded(self, data: bytes) -> Any:
        return data if "b" in self.mode else data.decode()

    def read(self, n: int = -1) -> Any:
        """Read `n` bytes, or all that are left. The result is text unless the mode has "b"."""
        return self._decoded(self._for("reading", "r+").read(n))

    def readline(self) -> Any:
        return self._decoded(self._for("reading", "r+").readline())

    def readlines(self) -> list[Any]:
        return list(self)

    def write(self, file_content: bytes | str) -> None:
        """Write text or bytes, in either mode. The file is opened by the first write."""
        with os_errors(self.name):
            self._for("writing", "wa+").write(as_bytes(file_content))

    def size(self) -> int:
        self.flush()
        return Stat(self.name).length

    def seek(self, offset: int | None = None, whence: int = 0, position: int | None = None) -> None:
        self._file.seek(offset or position or 0, whence)

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._file.tell()

    def flush(self) -> None:
        if "_file" in vars(self):
            self._file.flush()

    def close(self) -> None:
        if "_file" in vars(self):
            vars(self).pop("_file").close()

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
    return FileStatistics(found.st_size, found.st_mtime_ns, stat.S_ISDIR(found.st_mode))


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
