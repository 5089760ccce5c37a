"""Turns documents into rows of word ids.

The fields have TensorFlow's names, since scripts read them, and saved vocabularies are pickles.
"""

from __future__ import annotations

import itertools
import pickle
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

import numpy as np

from engine.core.values import Array

# An acronym, one hump of a camel-case word, or a run of word characters.
_TOKEN = re.compile(r"[A-Z]{2,}(?![a-z])|[A-Z][a-z]+(?=[A-Z])|['\w\-]+")


def tokenizer(iterator: Iterable[str]) -> Iterator[list[str]]:
    return map(_TOKEN.findall, iterator)


class CategoricalVocabulary:
    """Ids in order of first appearance. Id 0 stands for every unknown category."""

    def __init__(self, unknown_token: str = "<UNK>", support_reverse: bool = True) -> None:
        self._unknown_token = unknown_token
        self._mapping = {unknown_token: 0}
        self._reverse_mapping = [unknown_token]
        self._freq: Any = defaultdict(int)
        self._freeze = False

    def __len__(self) -> int:
        return len(self._mapping)

    def freeze(self, freeze: bool = True) -> None:
        self._freeze = freeze

    def get(self, category: Any) -> int:
        if category not in self._mapping and not self._freeze:
            self._mapping[category] = len(self._mapping)
            self._reverse_mapping.append(category)
        return self._mapping.get(category, 0)

    def add(self, category: Any, count: int = 1) -> None:
        if self.get(category):
            self._freq[category] += count

    def trim(self, min_frequency: int, max_frequency: int = -1) -> None:
        """Keep what is strictly between the limits, and number it anew, commonest first."""
        ranked = sorted(self._freq, key=lambda c: (-self._freq[c], isinstance(c, str), c))
        most = max_frequency if max_frequency > 0 else float("inf")
        kept = [category for category in ranked if min_frequency < self._freq[category] < most]
        self._freq = defaultdict(int, {category: self._freq[category] for category in kept})
        self._reverse_mapping = [self._unknown_token, *kept]
        self._mapping = {category: at for at, category in enumerate(self._reverse_mapping)}

    def reverse(self, class_id: int) -> Any:
        return self._reverse_mapping[class_id]


class VocabularyProcessor:
    """Turns texts into rows of `max_document_length` word ids.

    Id 0 is padding and unknown words.
    """

    def __init__(
        self,
        max_document_length: int,
        min_frequency: int = 0,
        vocabulary: CategoricalVocabulary | None = None,
        tokenizer_fn: Callable[..., Iterable[Any]] | None = None,
    ) -> None:
        self.max_document_length = max_document_length
        self.min_frequency = min_frequency
        self.vocabulary_ = vocabulary or CategoricalVocabulary()
        self._tokenizer = tokenizer_fn or tokenizer

    def fit(self, raw_documents: Iterable[Any], unused_y: Any = None) -> Self:
        for token in itertools.chain.from_iterable(self._tokenizer(raw_documents)):
            self.vocabulary_.add(token)
        if self.min_frequency > 0:
            self.vocabulary_.trim(self.min_frequency)
        self.vocabulary_.freeze()
        return self

    def fit_transform(self, raw_documents: Iterable[Any], unused_y: Any = None) -> Iterator[Array]:
        """Learn the words of `raw_documents`, and yield a row of int64 ids for each."""
        return self.fit(raw_documents).transform(raw_documents)

    def transform(self, raw_documents: Iterable[Any]) -> Iterator[Array]:
        length = self.max_document_length
        for tokens in self._tokenizer(raw_documents):
            ids = [self.vocabulary_.get(token) for token in itertools.islice(tokens, length)]
            yield np.array(ids + [0] * (length - len(ids)), np.int64)

    def reverse(self, documents: Iterable[Iterable[int]]) -> Iterator[str]:
        return (" ".join(map(self.vocabulary_.reverse, ids)) for ids in documents)

    def save(self, filename: str) -> None:
        with open(filename, "wb") as file:
            pickle.dump(self, file)

    @classmethod
    def restore(cls, filename: str) -> Any:
        """Load a processor that `save` wrote. The file is a pickle, and can run code."""
        with open(filename, "rb") as file:
            return pickle.load(file)
