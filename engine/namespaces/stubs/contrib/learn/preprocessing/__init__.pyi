# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.learn.text import (CategoricalVocabulary as CategoricalVocabulary,
    VocabularyProcessor as VocabularyProcessor, tokenizer as tokenizer)
from engine.namespaces.stubs.contrib.learn.preprocessing import (categorical_vocabulary as categorical_vocabulary,
    text as text)
__all__ = ["CategoricalVocabulary", "VocabularyProcessor", "categorical_vocabulary", "text",
    "tokenizer"]
