"""The edges among sibling parts, and the order that they give them."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence

from tfrepl.analysis.pictures.flatten import Node, postorder
from tfrepl.analysis.pictures.parts import Part

Readers = Mapping[Node, Sequence[Node]]


class Wiring:
    """Which of some sibling parts read which. None stands for all that lies outside them.

    Inputs are left out, since a mask or a dropout rate may reach every layer.
    """

    def __init__(self, parts: Sequence[Part], readers: Readers) -> None:
        self.readers = readers
        owner = {node: part for part in parts for node in part.nodes}
        self.before: dict[Part, dict[Part | None, None]] = {part: {} for part in parts}
        self.after: dict[Part, dict[Part | None, None]] = {part: {} for part in parts}
        self.inputs: dict[Part, dict[Part, None]] = {part: {} for part in parts}
        for node, part in owner.items():
            for source, _ in node.links:
                other = owner.get(source)
                if other is part or source.order > node.order:
                    continue
                if not source.is_input:
                    self.before[part][other] = None
                elif other:
                    self.inputs[part][other] = None
            if not node.is_input:
                for reader in readers.get(node, ()):
                    if (other := owner.get(reader)) is not part and reader.order > node.order:
                        self.after[part][other] = None

    def sources(self, part: Part) -> list[Part]:
        """The siblings that a part reads, inputs included."""
        return [*filter(None, self.before[part]), *self.inputs[part]]

    @functools.cached_property
    def parts(self) -> list[Part]:
        """Each part after those that it reads, with every branch kept together."""
        parts = sorted(self.before, key=lambda part: part.nodes[-1].order)
        sources = {part: self.sources(part) for part in parts}
        height: dict[Part, int] = {}
        for part in postorder(parts, sources.__getitem__):
            height[part] = 1 + max([height.get(each, 0) for each in sources[part]], default=0)
        for its_sources in sources.values():
            # The longest branch goes first, so that each step of an unrolled loop stays whole.
            its_sources.sort(key=height.__getitem__, reverse=True)
        read = {source for its_sources in sources.values() for source in its_sources}
        ends = sorted((part for part in parts if part not in read), key=lambda p: not p.is_input)
        return postorder(ends + parts, sources.__getitem__)
