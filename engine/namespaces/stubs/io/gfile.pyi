# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.scripting.gfile import (GFile as GFile, Copy as copy, Exists as exists,
    Glob as glob, IsDirectory as isdir, ListDirectory as listdir, MakeDirs as makedirs,
    MkDir as mkdir, Remove as remove, Rename as rename, DeleteRecursively as rmtree, Stat as stat,
    Walk as walk)
__all__ = ["GFile", "copy", "exists", "glob", "isdir", "listdir", "makedirs", "mkdir", "remove",
    "rename", "rmtree", "stat", "walk"]
