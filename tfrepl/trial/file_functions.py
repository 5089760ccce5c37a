"""Python's file functions, made to go through the overlay. All others are built on these."""

from __future__ import annotations

import contextlib
import errno
import functools
import io
import os
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from types import BuiltinFunctionType, ModuleType
from typing import Any, Self

from tfrepl.trial.overlay import error, overlay, path_of_descriptor
from tfrepl.trial.overlay import real as real

_FileIO = io.FileIO
_replacements: dict[Any, Any] = {}  # By the built-in function.
# Where modules keep a function under a name of their own, as after `from os import stat`.
_aliases: list[tuple[dict[Any, Any], Any]] = []
_searched: set[str] = set()


def _replaces(*names: str, paths: int = 1) -> Callable[[Callable[..., Any]], None]:
    """Declare the stand-in of functions of `os`. Its errors name the paths that it was given."""

    def declare(function: Callable[..., Any]) -> None:
        def replacement(*args: Any, **options: Any) -> Any:
            try:
                return function(*args, **options)
            except OSError as failure:
                given = [*args, *(options[key] for key in ("path", "src", "dst") if key in options)]
                for field, path in zip(("filename", "filename2"), given[:paths]):
                    setattr(
                        failure, field, os.fspath(path) if hasattr(path, "__fspath__") else path
                    )
                raise

        for original in filter(None, (getattr(real, name, None) for name in names)):
            # Like a built-in function, a static method stays unbound in a class.
            _replacements[original] = _Unbound(functools.wraps(original)(replacement))

    return declare


class _Unbound(staticmethod):  # type: ignore[type-arg]
    def __reduce__(self) -> str:
        return self.__name__


def _like(path: Any, text: str) -> Any:
    is_bytes = not isinstance(path, int) and isinstance(os.fspath(path), bytes)
    return os.fsencode(text) if is_bytes else text


# Opening


@_replaces("open")
def _open(path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> int:
    return overlay.open(path, flags, mode, dir_fd)


def _opener(path: Any, flags: int) -> int:
    try:
        return overlay.open(path, flags)
    except OSError as failure:
        failure.filename = path
        raise


@functools.wraps(real.open_file)
def _open_file(
    file: Any,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    closefd: bool = True,
    opener: Any = None,
) -> Any:
    opener = opener or _opener
    return real.open_file(file, mode, buffering, encoding, errors, newline, closefd, opener)


_replacements[real.open_file] = _Unbound(_open_file)


class _AnyFileIO(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return (
            isinstance(instance, _FileIO) if cls is FileIO else super().__instancecheck__(instance)
        )


class FileIO(_FileIO, metaclass=type("_Meta", (_AnyFileIO, type(io.RawIOBase)), {})):  # type: ignore[metaclass]
    def __init__(self, file: Any, mode: str = "r", closefd: bool = True, opener: Any = None):
        super().__init__(file, mode, closefd, opener or _opener)


# Looking


@_replaces("stat")
def _stat(path: Any, *, dir_fd: int | None = None, follow_symlinks: bool = True) -> Any:
    if isinstance(path, int):
        return real.stat(path)
    return real.stat(overlay.locate(path, dir_fd, follow_symlinks), follow_symlinks=follow_symlinks)


@_replaces("lstat")
def _lstat(path: Any, *, dir_fd: int | None = None) -> Any:
    return real.lstat(overlay.locate(path, dir_fd, follow=False))


@_replaces("access")
def _access(path: Any, mode: int, *, dir_fd: int | None = None, **options: bool) -> Any:
    try:
        place = overlay.locate(path, dir_fd, options.get("follow_symlinks", True))
    except OSError:
        return False
    return real.access(place, mode, **options)


@_replaces("readlink")
def _readlink(path: Any, *, dir_fd: int | None = None) -> Any:
    return _like(path, real.readlink(overlay.locate(path, dir_fd, follow=False)))


def _reads_attributes(name: str) -> None:
    @_replaces(name)
    def read(path: Any = ".", *args: Any, **options: Any) -> Any:
        if not isinstance(path, int):
            path = overlay.locate(path, None, options.get("follow_symlinks", True))
        return getattr(real, name)(path, *args, **options)


@_replaces("listdir")
def _listdir(path: Any = None) -> list[Any]:
    path = "." if path is None else path
    names = overlay.names_in(overlay.locate(path))
    return names if _like(path, "") == "" else list(map(os.fsencode, names))


class _Entry:
    """An `os.DirEntry`. The real one, where it holds, knows the type without asking again."""

    __slots__ = ("_folder", "_real", "name", "path")

    def __init__(self, name: Any, prefix: Any, folder: str, entry: Any) -> None:
        self.name, self.path, self._folder, self._real = name, prefix + name, folder, entry

    def __fspath__(self) -> Any:
        return self.path

    def __repr__(self) -> str:
        return f"<DirEntry {self.name!r}>"

    def stat(self, *, follow_symlinks: bool = True) -> Any:
        path = os.path.join(overlay.path_of(self._folder), os.fsdecode(self.name))
        return os.stat(path, follow_symlinks=follow_symlinks)

    def _is(self, test: Callable[[int], bool], follow: bool) -> bool:
        try:
            return test(self.stat(follow_symlinks=follow).st_mode)
        except FileNotFoundError:
            return False

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return bool(self._real.is_dir()) if self._real else self._is(stat.S_ISDIR, follow_symlinks)

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return bool(self._real.is_file()) if self._real else self._is(stat.S_ISREG, follow_symlinks)

    def is_symlink(self) -> bool:
        return not self._real and self._is(stat.S_ISLNK, False)

    def is_junction(self) -> bool:
        return False

    def inode(self) -> Any:
        return self.stat(follow_symlinks=False).st_ino


class _Entries(contextlib.AbstractContextManager["_Entries"]):
    def __init__(self, entries: Iterator[_Entry]) -> None:
        self._entries = entries

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> _Entry:
        return next(self._entries)

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())


@_replaces("scandir")
def _scandir(path: Any = None) -> _Entries:
    path = "." if path is None else path
    folder = overlay.locate(path)
    found = {each.name: None if each.is_symlink() else each for each in real.scandir(folder)}
    for name, place in list(overlay.changed.get(folder, {}).items()):
        found[name] = None
        if place is None:
            del found[name]
    prefix = "" if isinstance(path, int) else os.path.join(path, _like(path, ""))
    spell = os.fsencode if isinstance(prefix, bytes) else str
    return _Entries(_Entry(spell(name), prefix, folder, each) for name, each in found.items())


# The working folder


@_replaces("chdir", "fchdir")
def _chdir(path: Any) -> None:
    overlay.change_folder(overlay.locate(path))


@_replaces("getcwd")
def _getcwd() -> str:
    return overlay.path_of(real.getcwd())


@_replaces("getcwdb")
def _getcwdb() -> bytes:
    return os.fsencode(os.getcwd())


# Changing


@_replaces("mkdir")
def _mkdir(path: Any, mode: int = 0o777, *, dir_fd: int | None = None) -> None:
    at = overlay.find(path, dir_fd, follow=False)
    overlay.create(at, lambda place: real.mkdir(place, mode | stat.S_IRWXU))


@_replaces("mkfifo")
def _mkfifo(path: Any, mode: int = 0o666, *, dir_fd: int | None = None) -> None:
    overlay.create(overlay.find(path, dir_fd, False), lambda place: real.mkfifo(place, mode))


@_replaces("mknod")
def _mknod(path: Any, mode: int = 0o600, device: int = 0, *, dir_fd: int | None = None) -> None:
    if device:
        raise error(errno.EPERM)
    overlay.create(overlay.find(path, dir_fd, False), lambda place: real.mknod(place, mode))


@_replaces("symlink", paths=2)
def _symlink(
    src: Any, dst: Any, target_is_directory: bool = False, *, dir_fd: int | None = None
) -> None:
    overlay.create(overlay.find(dst, dir_fd, False), lambda place: real.symlink(src, place))


@_replaces("link", paths=2)
def _link(
    src: Any,
    dst: Any,
    *,
    src_dir_fd: int | None = None,
    dst_dir_fd: int | None = None,
    follow_symlinks: bool = True,
) -> None:
    source = overlay.own_copy(overlay.find(src, src_dir_fd, follow_symlinks))
    overlay.create(overlay.find(dst, dst_dir_fd, False), lambda place: real.link(source, place))


@_replaces("remove", "unlink")
def _remove(path: Any, *, dir_fd: int | None = None) -> None:
    overlay.remove(overlay.find(path, dir_fd, follow=False), is_folder=False)


@_replaces("rmdir")
def _rmdir(path: Any, *, dir_fd: int | None = None) -> None:
    if os.path.basename(os.fsdecode(path)) == ".":
        raise error(errno.EINVAL)
    overlay.remove(overlay.find(path, dir_fd, follow=False), is_folder=True)


@_replaces("rename", "replace", paths=2)
def _rename(
    src: Any, dst: Any, *, src_dir_fd: int | None = None, dst_dir_fd: int | None = None
) -> None:
    overlay.rename(overlay.find(src, src_dir_fd, False), overlay.find(dst, dst_dir_fd, False))


@_replaces("truncate")
def _truncate(path: Any, length: int) -> None:
    if isinstance(path, int):
        os.ftruncate(path, length)
        return
    number = overlay.open(path, os.O_WRONLY)
    try:
        os.ftruncate(number, length)
    finally:
        os.close(number)


def _changes_attributes(name: str, by: str, follow: bool = True) -> None:
    @_replaces(name)
    def change(path: Any, *args: Any, dir_fd: int | None = None, **options: Any) -> None:
        if isinstance(path, int):
            place = path_of_descriptor(path)
            if overlay.owns(place) and not stat.S_ISDIR(os.fstat(path).st_mode):
                getattr(real, by)(path, *args, **options)
                return
            path = overlay.path_of(place)
        at = overlay.find(path, dir_fd, options.pop("follow_symlinks", follow))
        # Folders and links keep theirs: the scratch folder must stay removable.
        if stat.S_ISREG(real.lstat(at.place or "").st_mode):
            getattr(real, by)(overlay.own_copy(at), *args, **options)


for _name in ("statvfs", "pathconf", "getxattr", "listxattr"):
    _reads_attributes(_name)
for _name in ("chmod", "chown", "chflags", "utime", "setxattr", "removexattr"):
    _changes_attributes(_name, _name)
    _changes_attributes(f"f{_name}", _name)
    _changes_attributes(f"l{_name}", _name, follow=False)


def find_aliases() -> None:
    """Search the modules that were imported since the last call."""
    for name in sys.modules.keys() - _searched:
        _searched.add(name)
        module = sys.modules.get(name)
        if isinstance(module, ModuleType) and not name.startswith(__package__):
            names = object.__getattribute__(module, "__dict__")  # A lazy module stays unloaded.
            _aliases.extend(
                (names, key)
                for key, value in list(names.items())
                if type(value) is BuiltinFunctionType and value in _replacements
            )


def _replaced(value: Any) -> Any:
    return _replacements.get(value, value) if type(value) is BuiltinFunctionType else value


def install() -> None:
    """Replace the functions in this process, for good."""
    for names, key in _aliases:
        if key in names:
            names[key] = _replaced(names[key])
    vars(io)["FileIO"] = FileIO
    for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        able.update([_replaced(function) for function in able])
    # Two more hiding places: default arguments in `tempfile`, and a table of NumPy's.
    for method in vars(vars(tempfile)["_TemporaryFileCloser"]).values():
        if getattr(method, "__defaults__", None):
            method.__defaults__ = tuple(map(_replaced, method.__defaults__))
    if sources := sys.modules.get("numpy.lib._datasource"):
        sources._file_openers._file_openers[None] = _replacements[real.open_file]
