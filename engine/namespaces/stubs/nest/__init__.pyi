# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.scripting.nests import (assert_same_structure as assert_same_structure,
    flatten as flatten, is_sequence as is_nested, is_sequence as is_sequence,
    map_structure as map_structure, pack_sequence_as as pack_sequence_as)
__all__ = ["assert_same_structure", "flatten", "is_nested", "is_sequence", "map_structure",
    "pack_sequence_as"]
