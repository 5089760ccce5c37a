# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.scripting.gfile import (Copy as Copy, DeleteRecursively as DeleteRecursively,
    Exists as Exists, GFile as FastGFile, GFile as GFile, Glob as Glob, IsDirectory as IsDirectory,
    ListDirectory as ListDirectory, MakeDirs as MakeDirs, MkDir as MkDir, GFile as Open,
    Remove as Remove, Rename as Rename, Stat as Stat, Walk as Walk)
__all__ = ["Copy", "DeleteRecursively", "Exists", "FastGFile", "GFile", "Glob", "IsDirectory",
    "ListDirectory", "MakeDirs", "MkDir", "Open", "Remove", "Rename", "Stat", "Walk"]
