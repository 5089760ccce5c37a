# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.lookup import (KeyValueTensorInitializer as KeyValueTensorInitializer,
    StaticHashTable as StaticHashTable, StaticVocabularyTable as StaticVocabularyTable,
    TextFileIndex as TextFileIndex, TextFileInitializer as TextFileInitializer)
from engine.namespaces.stubs.lookup import (experimental as experimental)
__all__ = ["KeyValueTensorInitializer", "StaticHashTable", "StaticVocabularyTable", "TextFileIndex",
    "TextFileInitializer", "experimental"]
