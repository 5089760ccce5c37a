# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.learn.text import (CategoricalVocabulary as CategoricalVocabulary,
    VocabularyProcessor as VocabularyProcessor, tokenizer as tokenizer)
__all__ = ["CategoricalVocabulary", "VocabularyProcessor", "tokenizer"]
