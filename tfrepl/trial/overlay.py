"""A copy-on-write view of the file system.

A *place* is the real, link-free path at which something is stored: among the user's files, or in
the scratch folder. The view is the real tree plus, for some folders, names that lead to another
place or to none. Renaming and deleting only change those names, so they copy nothing.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import io
import itertools
import os
import stat
import sys
import threading
from types import SimpleNamespace
from typing import Any, NamedTuple

from tfrepl.trial import channel

# The functions of `os` as they are before a trial replaces them.
real: Any = SimpleNamespace(**vars(os), open_file=io.open)

WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_MOST_LINKS = 40


class Name(NamedTuple):
    """A name in a folder, which need not exist."""

    folder: str  # The folder's place.
    name: str
    place: str | None  # None if the trial has removed it.


def error(code: int) -> OSError:
    return OSError(code, os.strerror(code))


def path_of_descriptor(number: int) -> str:
    if sys.platform == "darwin":
        return os.fsdecode(fcntl.fcntl(number, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
    os.fstat(number)  # For the right error.
    return str(real.readlink(f"/proc/self/fd/{number}"))


def _mode(place: str | None) -> int:
    """The type and permissions of what is at a place, or 0 if nothing is."""
    try:
        return 0 if place is None else int(real.lstat(place).st_mode)
    except FileNotFoundError:
        return 0


class Overlay:
    """The files as one trial sees them."""

    def __init__(self) -> None:
        self.changed: dict[str, dict[str, str | None]] = {}  # Folder's place -> name -> place.
        self._homes: dict[str, tuple[str, str]] = {}  # The reverse.
        self._folders: dict[str, str] = {}  # A cache: the path as written -> place.
        self._scratch = "\0"
        self._numbers = itertools.count()
        self._lock = threading.RLock()

    def begin(self, scratch: str) -> None:
        """Write to this folder from now on. An outer trial's files count as the user's."""
        self._scratch, self._lock = scratch + "/", threading.RLock()
        self._folders.clear()  # It may hold /proc/self.

    def owns(self, place: str) -> bool:
        return place.startswith(self._scratch)

    # Finding

    def find(self, path: Any, dir_fd: int | None = None, follow: bool = True) -> Name:
        """Look a path up as the kernel would."""
        path = os.fsdecode(path)
        if not path:
            raise error(errno.ENOENT)
        head, slash, name = (path.rstrip("/") or "/").rpartition("/")
        head += slash
        if dir_fd is not None and path[0] != "/":
            folder = self._walk(path_of_descriptor(dir_fd), head, 0)
        elif (folder := self._folders.get(head, "")) == "":
            with self._lock:
                start = "/" if path[0] == "/" else real.getcwd()
                folder = self._folders[head] = self._walk(start, head, 0)
        found = self._step(folder, name, follow, 0)
        if path[-1] == "/" and stat.S_ISREG(_mode(found.place)):
            raise error(errno.ENOTDIR)
        return found

    def locate(self, path: Any, dir_fd: int | None = None, follow: bool = True) -> str:
        """The place to read a path or a descriptor from."""
        if isinstance(path, int):
            return path_of_descriptor(path)
        place = self.find(path, dir_fd, follow).place
        if place is None:
            raise error(errno.ENOENT)
        return place

    def _walk(self, folder: str, path: str, links: int) -> str:
        for name in filter(None, path.split("/")):
            place = self._step(folder, name, True, links).place
            if place is None or not stat.S_ISDIR(mode := _mode(place)):
                raise error(errno.ENOTDIR if place and mode else errno.ENOENT)
            folder = place
        return folder

    def _step(self, folder: str, name: str, follow: bool, links: int) -> Name:
        if name in ("", ".", ".."):
            place = self._home(folder)[0] if name == ".." else folder
            return Name(*self._home(place), place)
        changed = self.changed.get(folder)
        found = changed[name] if changed and name in changed else f"{folder.rstrip('/')}/{name}"
        if follow and found is not None and stat.S_ISLNK(_mode(found)):
            target = real.readlink(found)
            if links >= _MOST_LINKS:
                raise error(errno.ELOOP)
            if not (folder.startswith("/proc/") and ":" in target):  # As in `pipe:[7]`.
                head, _, last = (target.rstrip("/") or "/").rpartition("/")
                folder = self._walk("/" if target[0] == "/" else folder, head, links + 1)
                return self._step(folder, last, True, links + 1)
        return Name(folder, name, found)

    def _home(self, place: str) -> tuple[str, str]:
        return self._homes.get(place) or os.path.split(place)

    def path_of(self, place: str) -> str:
        """The path by which the trial knows a place."""
        names = []
        while place != "/":
            place, name = self._home(place)
            names.append(name)
        return "/" + "/".join(reversed(names))

    def names_in(self, folder: str) -> list[str]:
        names: list[str] = real.listdir(folder)
        if changed := dict(self.changed.get(folder, ())):
            names = [name for name in names if name not in changed]
            names += [name for name, place in changed.items() if place is not None]
        return names

    def change_folder(self, place: str) -> None:
        with self._lock:
            real.chdir(place)
            self._folders.clear()

    # Changing

    def _bind(self, at: Name, place: str | None) -> None:
        self.changed.setdefault(at.folder, {})[at.name] = place
        if place is not None:
            self._homes[place] = at.folder, at.name
        if at.name.endswith(".py") or "." not in at.name:
            # Imports list a folder again when its time changes, which it does not here.
            for finder in list(sys.path_importer_cache.values()):
                if hasattr(finder, "_path_mtime"):
                    finder.invalidate_caches()  # type: ignore[union-attr]

    def _spare_place(self, name: str) -> str:
        # Some libraries choose a format by the suffix.
        return f"{self._scratch}{next(self._numbers)}{os.path.splitext(name)[1][:32]}"

    def _check_may_change(self, at: Name) -> None:
        if not real.access(at.folder, os.W_OK):
            raise error(errno.EACCES)

    def create(self, at: Name, make: Any) -> Any:
        """Call `make(place)` to create what does not exist yet, and give it its name."""
        with self._lock:
            if _mode(self._step(at.folder, at.name, False, 0).place):
                raise error(errno.EEXIST)
            if at.place is not None and self.owns(at.place):
                return make(at.place)
            self._check_may_change(at)
            made = make(place := self._spare_place(at.name))
            self._bind(at, place)
            return made

    def own_copy(self, at: Name, keep_content: bool = True) -> str:
        """The place of an existing file, after copying it to the scratch folder."""
        with self._lock:
            place = self._step(at.folder, at.name, False, 0).place
            if place is None:
                raise error(errno.ENOENT)
            if self.owns(place):
                return place
            status, copy = real.lstat(place), self._spare_place(at.name)
            if stat.S_ISDIR(status.st_mode):
                raise error(errno.EISDIR)
            if stat.S_ISLNK(status.st_mode):
                real.symlink(real.readlink(place), copy)
            elif stat.S_ISREG(status.st_mode):
                _copy(place if keep_content else os.devnull, copy, status)
            else:
                channel.refuse(f"writes to the device or pipe `{self.path_of(place)}`")
            self._bind(at, copy)
            return copy

    def open(self, path: Any, flags: int, mode: int = 0o666, dir_fd: int | None = None) -> int:
        is_exclusive = flags & os.O_CREAT and flags & os.O_EXCL
        follow = not (flags & os.O_NOFOLLOW or is_exclusive)
        if not flags & WRITING:
            return int(real.open(self.locate(path, dir_fd, follow), flags))
        with self._lock:
            at = self.find(path, dir_fd, follow)
            kind = _mode(at.place)
            if is_exclusive or (flags & os.O_CREAT and not kind):
                if os.fsdecode(path).endswith("/"):
                    raise error(errno.EISDIR)
                return int(self.create(at, lambda place: real.open(place, flags, mode)))
            if not kind or at.place == "/dev/tty":
                raise error(errno.ENXIO if kind else errno.ENOENT)
            if at.place == os.devnull:
                return int(real.open(os.devnull, flags))
            if at.place == self._scratch + channel.OUTPUT:
                return os.dup(1)
            if not real.access(at.place, os.W_OK):
                raise error(errno.EACCES)
            return int(real.open(self.own_copy(at, not flags & os.O_TRUNC), flags, mode))

    def remove(self, at: Name, is_folder: bool) -> None:
        with self._lock:
            kind = _mode(at.place)
            if at.place is None or not kind:
                raise error(errno.ENOENT)
            if stat.S_ISDIR(kind) != is_folder:
                raise error(errno.ENOTDIR if is_folder else errno.EISDIR)
            if is_folder and self.names_in(at.place):
                raise error(errno.ENOTEMPTY)
            self._check_may_change(at)
            if not stat.S_ISREG(kind):
                self._folders.clear()
            if self.owns(at.place) and not is_folder:
                real.unlink(at.place)
                if at.place not in self._homes:
                    return
            self._bind(at, None)

    def rename(self, source: Name, target: Name) -> None:
        with self._lock:
            kind = _mode(source.place)
            if source.place is None or not kind:
                raise error(errno.ENOENT)
            if source.place == target.place:
                return
            if f"{self.path_of(target.folder)}/".startswith(f"{self.path_of(source.place)}/"):
                raise error(errno.EINVAL)
            self._check_may_change(source)
            self._check_may_change(target)
            if _mode(target.place):
                self.remove(target, stat.S_ISDIR(kind))
            self._bind(source, None)
            self._bind(target, source.place)
            if not stat.S_ISREG(kind):
                self._folders.clear()

    def hide(self, path: str) -> None:
        self._bind(self.find(path, follow=False), None)

    def replace_content(self, path: str, content: bytes) -> None:
        """Show `content` at a path, even if the real file may not be written."""
        at = self.find(path)
        with real.open_file(place := self._spare_place(at.name), "wb") as file:
            file.write(content)
        with contextlib.suppress(FileNotFoundError):
            real.chmod(place, stat.S_IMODE(real.stat(at.place or "").st_mode))
        self._bind(at, place)


def _copy(source: str, target: str, status: os.stat_result) -> None:
    with real.open_file(source, "rb") as old, real.open_file(target, "wb") as new:
        while block := old.read(1 << 20):
            new.write(block)
    real.chmod(target, stat.S_IMODE(status.st_mode))
    real.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


overlay = Overlay()
