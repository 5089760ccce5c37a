"""`tf.nest`: `core.nest`, with ranges as sequences and the option to look inside composites."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from engine.core import nest
from engine.core.composite import Composite


def _opened(structure: Any, expand_composites: bool) -> Any:
    """The structure, with a list in place of each leaf that is to count as a sequence."""

    def open_leaf(leaf: Any) -> Any:
        if expand_composites and isinstance(leaf, Composite):
            return list(leaf.components())
        return list(leaf) if isinstance(leaf, range) else leaf

    return nest.map_structure(open_leaf, structure)


def is_sequence(seq: Any) -> bool:
    """Tell whether a value holds others: a list, tuple, range or dict, but no string or array."""
    return nest.is_sequence(seq) or isinstance(seq, range)


def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    """List the leaves of nested lists, tuples and dicts. A dict goes by its sorted keys."""
    leaves = []
    for leaf in nest.flatten(structure):
        leaves += nest.flatten(_opened(leaf, expand_composites))
    return leaves


def pack_sequence_as(
    structure: Any, flat_sequence: Sequence[Any], expand_composites: bool = False
) -> Any:
    """Arrange a flat list of leaves as those of `structure` are arranged."""
    leaves: list[Any] = nest.flatten(structure)
    groups = nest.pack_sequence_as(_opened(leaves, expand_composites), flat_sequence)
    for position, leaf in enumerate(leaves):
        if expand_composites and isinstance(leaf, Composite):
            groups[position] = type(leaf)(*groups[position])
    return nest.pack_sequence_as(structure, groups)


def assert_same_structure(
    nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False
) -> None:
    """Raise unless both are nested alike."""
    first, second = (_opened(each, expand_composites) for each in (nest1, nest2))
    nest.assert_same_structure(first, second, check_types)


def map_structure(
    func: Callable[..., Any],
    *structure: Any,
    check_types: bool = True,
    expand_composites: bool = False,
) -> Any:
    """Apply `func` to the matching leaves of structures that are nested alike."""
    for other in structure[1:]:
        assert_same_structure(structure[0], other, check_types, expand_composites)
    groups = zip(*(flatten(each, expand_composites) for each in structure))
    return pack_sequence_as(structure[0], [func(*group) for group in groups], expand_composites)
