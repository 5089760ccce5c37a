"""Nested lists, tuples and dicts, with TensorFlow's order: a dict goes by its sorted keys."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, MappingView, Sequence
from typing import Any


def is_sequence(seq: Any) -> bool:
    return isinstance(seq, (list, tuple, Mapping, MappingView))


def as_list(value: Any) -> list[Any]:
    """The items of a list or tuple, or else a list of the one value."""
    return list(value) if isinstance(value, (list, tuple)) else [value]


def _children(structure: Any) -> Sequence[Any]:
    if isinstance(structure, Mapping):
        return [structure[key] for key in sorted(structure)]
    return structure  # type: ignore[no-any-return]


def like(structure: Any, items: Iterable[Any]) -> Any:
    """A container of the same type as `structure`. For a dict, `items` are (key, value) pairs."""
    if isinstance(structure, defaultdict):
        return defaultdict(structure.default_factory, items)
    if hasattr(structure, "_fields"):
        return type(structure)(*items)
    return list(items) if isinstance(structure, MappingView) else type(structure)(items)


def flatten(structure: Any) -> list[Any]:
    if not is_sequence(structure):
        return [structure]
    return [leaf for child in _children(structure) for leaf in flatten(child)]


def pack_sequence_as(structure: Any, flat_sequence: Sequence[Any]) -> Any:
    wanted = len(flatten(structure))
    if wanted != len(flat_sequence):
        raise ValueError(
            f"Could not pack sequence. Structure had {wanted} elements, but flat_sequence had "
            f"{len(flat_sequence)} elements."
        )
    return _packed(structure, iter(flat_sequence))


def _packed(structure: Any, leaves: Iterator[Any]) -> Any:
    if not is_sequence(structure):
        return next(leaves)
    children = [_packed(child, leaves) for child in _children(structure)]
    if isinstance(structure, Mapping):
        by_key = dict(zip(sorted(structure), children))
        return like(structure, [(key, by_key[key]) for key in structure])
    return like(structure, children)


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True) -> None:
    heading = "The two structures don't have the same nested structure."
    if is_sequence(nest1) != is_sequence(nest2):
        raise ValueError(f"{heading} Only one of {nest1!r} and {nest2!r} is a sequence.")
    if not is_sequence(nest1):
        return
    if check_types and type(nest1).__name__ != type(nest2).__name__:
        raise TypeError(
            f"{heading} One is a {type(nest1).__name__} and the other a {type(nest2).__name__}."
        )
    both_dicts = isinstance(nest1, Mapping) and isinstance(nest2, Mapping)
    if len(nest1) != len(nest2) or (both_dicts and set(nest1) != set(nest2)):
        raise ValueError(f"{heading} {nest1!r} and {nest2!r} have different entries.")
    for first, second in zip(_children(nest1), _children(nest2)):
        assert_same_structure(first, second, check_types)


def map_structure(func: Callable[..., Any], *structure: Any, check_types: bool = True) -> Any:
    for other in structure[1:]:
        assert_same_structure(structure[0], other, check_types)
    leaves = zip(*map(flatten, structure))
    return pack_sequence_as(structure[0], [func(*group) for group in leaves])
