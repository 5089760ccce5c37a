# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.scripting.gfile import (GFile as GFile, copy as copy, exists as exists,
    glob as glob, isdir as isdir, listdir as listdir, makedirs as makedirs, mkdir as mkdir,
    remove as remove, rename as rename, rmtree as rmtree, stat as stat, walk as walk)
__all__ = ["GFile", "copy", "exists", "glob", "isdir", "listdir", "makedirs", "mkdir", "remove",
    "rename", "rmtree", "stat", "walk"]
