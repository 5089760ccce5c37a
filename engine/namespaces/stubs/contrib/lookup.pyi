# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.lookup import (DenseHashTable as DenseHashTable, FastHashSpec as FastHashSpec,
    HashTable as HashTable, HasherSpec as HasherSpec,
    IdTableWithHashBuckets as IdTableWithHashBuckets,
    KeyValueTensorInitializer as KeyValueTensorInitializer, DenseHashTable as MutableDenseHashTable,
    MutableHashTable as MutableHashTable, StaticHashTable as StaticHashTable,
    StaticVocabularyTable as StaticVocabularyTable, StrongHashSpec as StrongHashSpec,
    TextFileIdTableInitializer as TextFileIdTableInitializer, TextFileIndex as TextFileIndex,
    TextFileInitializer as TextFileInitializer,
    TextFileStringTableInitializer as TextFileStringTableInitializer,
    index_table_from_file as index_table_from_file,
    contrib_index_table_from_tensor as index_table_from_tensor,
    index_to_string_table_from_file as index_to_string_table_from_file,
    contrib_index_to_string_table_from_tensor as index_to_string_table_from_tensor,
    tables_initializer as initialize_all_tables,
    index_table_from_file as string_to_index_table_from_file,
    contrib_index_table_from_tensor as string_to_index_table_from_tensor,
    tables_initializer as tables_initializer)
__all__ = ["DenseHashTable", "FastHashSpec", "HashTable", "HasherSpec", "IdTableWithHashBuckets",
    "KeyValueTensorInitializer", "MutableDenseHashTable", "MutableHashTable", "StaticHashTable",
    "StaticVocabularyTable", "StrongHashSpec", "TextFileIdTableInitializer", "TextFileIndex",
    "TextFileInitializer", "TextFileStringTableInitializer", "index_table_from_file",
    "index_table_from_tensor", "index_to_string_table_from_file",
    "index_to_string_table_from_tensor", "initialize_all_tables", "string_to_index_table_from_file",
    "string_to_index_table_from_tensor", "tables_initializer"]
