"""Finds what scopes do not say: source lines, layers, blocks with a shortcut, and repeats."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from engine.core import provenance
from tfrepl.analysis.view.flatten import Node, postorder
from tfrepl.analysis.view.kinds import Weight, weight_of
from tfrepl.analysis.view.parts import Part, joined, scope_members

Readers = Mapping[Node, Sequence[Node]]

_FEW = 20  # So few parts need no folding by line, and so few inputs none at all.
_LONGEST_LAYER = 6
_DEEPEST_BLOCK = 6
_SMALLEST_FORMULA = 6
_LONGEST_PERIOD = 256


class Wiring:
    """Which of some sibling parts read which. None stands for all that lies outside them.

    Inputs are left out, since a mask or a dropout rate may reach every layer.
    """

    def __init__(self, parts: Sequence[Part], readers: Readers) -> None:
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
            for reader in readers.get(node, ()) if not node.is_input else ():
                if (other := owner.get(reader)) is not part and reader.order > node.order:
                    self.after[part][other] = None

    def sources(self, part: Part) -> list[Part]:
        """The siblings that a part reads, inputs included."""
        return [*filter(None, self.before[part]), *self.inputs[part]]


def members_of(part: Part, readers: Readers) -> list[Part]:
    """What a part opens into, in the order of the flow. It is worked out on first use."""
    if not part.is_arranged:
        parts = _by_line(scope_members(part)) if part.kind == "scope" else part.members
        parts = _layers(in_flow_order(parts, readers), readers)
        parts = _formulas(in_flow_order(_blocks(parts, readers), readers), readers)
        parts = _repeats(in_flow_order(parts, readers), readers)
        # A part that opened into nothing but itself would be a step for nothing.
        is_one = len(parts) == 1 and parts[0].kind != "repeat" and parts[0].is_arranged
        part.members = parts[0].members if is_one and parts[0].members else parts
        part.is_arranged = True
    return part.members


def in_flow_order(parts: Sequence[Part], readers: Readers) -> list[Part]:
    """Each part after those that it reads, with every branch kept together."""
    wiring = Wiring(parts, readers)
    parts = sorted(parts, key=lambda part: part.nodes[-1].order)
    height: dict[Part, int] = {}
    for part in postorder(parts, wiring.sources):
        height[part] = 1 + max((height.get(each, 0) for each in wiring.sources(part)), default=0)
    read = {source for part in parts for source in wiring.sources(part)}
    ends = [part for part in parts if part not in read]
    ends.sort(key=lambda part: not part.is_input)
    # The longest branch goes first, so that each step of an unrolled loop stays in one piece.
    return postorder(
        ends + parts, lambda part: sorted(wiring.sources(part), key=lambda each: -height[each])
    )


def _by_line(parts: list[Part]) -> list[Part]:
    if len(parts) <= _FEW:
        return parts

    def line(part: Part) -> object:
        op = part.nodes[0].op
        site = None if part.is_input or part.kind != "op" else provenance.user_site(op.origin)
        return (site.code, site.line) if site else part

    lines = [joined("line", list(group)) for _, group in itertools.groupby(parts, line)]
    # One line that imports or builds a whole model says nothing of its structure.
    return [
        each
        for part in lines
        for each in (part.members if part.kind == "line" and part.main_ops > 1 else [part])
    ]


def _layers(parts: Sequence[Part], readers: Readers) -> list[Part]:
    wiring = Wiring(parts, readers)
    layer_of: dict[Part | None, list[Part]] = {}
    layers = []
    for part in parts:
        source = next(iter(wiring.before[part])) if len(wiring.before[part]) == 1 else None
        layer = layer_of.get(source)
        is_chained = source and layer and len(wiring.after[source]) == 1
        if layer and is_chained and _finishes(layer, part, wiring):
            layer.append(part)
        else:
            layer = [part]
            layers.append(layer)
        layer_of[part] = layer
    return [joined("layer", layer) for layer in layers]


def _finishes(layer: Sequence[Part], part: Part, wiring: Wiring) -> bool:
    """Whether `part` belongs with the chain that ends just before it."""
    if part.nodes[0].updates or len(layer) >= _LONGEST_LAYER:
        return False
    if any(_is_data(each.nodes[0]) for each in wiring.inputs[part]):
        return False
    so_far, own = max(map(_heaviest, layer)), _heaviest(part)
    if layer[0].main_ops > 1 or part.main_ops > 1 or (part.kind == "line" and not part.main_ops):
        return own <= Weight.LAYOUT
    if own < Weight.FINISH and _ends_in_activation(layer[-1]):
        return own is Weight.ROUTING or "dropout" in part.nodes[0].name.lower()
    if own >= Weight.JUNCTION:
        return so_far <= Weight.LAYOUT or layer[-1].nodes[-1].op.type.endswith("Pad")
    return True


def _ends_in_activation(part: Part) -> bool:
    last = part.nodes[-1].op.type
    return weight_of(last) is Weight.FINISH and "Norm" not in last


def _is_data(node: Node) -> bool:
    return bool(node.op.outputs and node.op.outputs[0].sizes)


def _heaviest(part: Part) -> Weight:
    return max(weight_of(node.op.type) for node in part.nodes)


def _blocks(parts: Sequence[Part], readers: Readers) -> list[Part]:
    """Join each set of plain branches that leave one part and meet again. Inner ones go first."""
    wiring = Wiring(parts, readers)
    before, after = wiring.before, wiring.after
    remaining = dict.fromkeys(parts)
    for join in parts:
        if len(before[join]) < 2:
            continue
        branches, forks = [], set()
        for part in before[join]:
            branch = []
            while part and part is not join and len(before[part]) == len(after[part]) == 1:
                branch.append(part)
                part = next(iter(before[part]))
            branches.append(branch[::-1])
            forks.add(part)
        fork = forks.pop()
        if forks or fork is None or fork is join or len(after[fork]) != len(branches):
            continue
        members = [*itertools.chain(*sorted(branches, key=len, reverse=True)), join]
        if max(each.nesting for each in members) >= _DEEPEST_BLOCK:
            continue
        block = joined("block", members)
        block.members = _repeats(members[:-1], readers) + [join]
        before[block], after[block], after[fork] = {fork: None}, after[join], {block: None}
        for reader in filter(None, after[block]):
            before[reader].pop(join, None)
            before[reader][block] = None
        for each in members:
            del remaining[each]
        remaining[block] = None
    return list(remaining)


def _formulas(parts: list[Part], readers: Readers) -> list[Part]:
    """Join connected lesser parts that have as many layers before them, so that none is between."""
    if not any(part.main_ops for part in parts):
        return parts
    wiring = Wiring(parts, readers)
    level: dict[Part, int] = {}
    neighbours: dict[Part, list[Part]] = {}
    for part in parts:
        sources = wiring.sources(part)
        level[part] = max((level.get(s, 0) + (s not in neighbours) for s in sources), default=0)
        if _is_lesser(part):
            neighbours[part] = [s for s in sources if s in neighbours and level[s] == level[part]]
            for source in neighbours[part]:
                neighbours[source].append(part)
    place = {part: at for at, part in enumerate(parts)}
    formula_of: dict[Part, Part] = {}
    for start in neighbours:
        if start not in formula_of:
            members = sorted(postorder([start], neighbours.__getitem__), key=place.__getitem__)
            formula_of |= {member: member for member in members}
            if len(members) >= _SMALLEST_FORMULA:
                formula = joined("formula", members)
                formula.members = _repeats(members, readers)
                formula_of |= dict.fromkeys(members, formula)
    return list(dict.fromkeys(formula_of.get(part, part) for part in parts))


def _is_lesser(part: Part) -> bool:
    first = part.nodes[0]
    if part.is_input or first.updates or (part.kind != "layer" and len(part.nodes) > _FEW):
        return False
    types = {node.op.type for node in part.nodes}
    return all(weight_of(each) < Weight.JUNCTION or "Concat" in each for each in types)


def _repeats(parts: list[Part], readers: Readers) -> list[Part]:
    """Fold each run of copies, whether a copy is one part or a sequence of them."""
    has_few_inputs = sum(part.is_input for part in parts) <= _FEW
    sequence = [part for part in parts if not (has_few_inputs and part.is_input)]
    runs = list(_tandem_runs([part.signature for part in sequence]))
    if not runs:
        return parts
    wiring = Wiring(parts, readers)
    replaced: dict[Part, Part] = {}
    for start, period, count in runs:
        run = sequence[start : start + period * count]
        main_ops = sum(part.main_ops for part in run)
        if count < (2 if main_ops >= 4 else 3 if main_ops else 5):
            continue
        copies = [run[at : at + period] for at in range(0, len(run), period)]
        repeat = joined("repeat", [joined("stretch", copy) for copy in copies])
        number = {part: at // period for at, part in enumerate(run)}
        steps = {
            (number[source], number[part])
            for part in run
            for source in wiring.before[part]
            if source in number and source and number[source] != number[part]
        }
        if not steps:
            repeat.wiring = "in parallel"
        elif steps >= set(itertools.pairwise(range(count))):
            repeat.wiring = "in series"
        else:
            continue
        for copy in repeat.members if period > 1 else ():
            copy.members = _repeats(copy.members, readers)  # Half as long at most, so not deep.
        replaced |= dict.fromkeys(run, repeat)
    # A repeat takes the place of its last member, which comes after all of its inputs.
    return list(dict.fromkeys(replaced.get(part, part) for part in reversed(parts)))[::-1]


def _tandem_runs(signatures: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    """Yield (start, period, count) for runs that do not overlap, those that save most first."""
    if len(set(signatures)) == len(signatures):
        return
    values = np.array(signatures)
    found = []
    for period in range(1, min(len(values) // 2, _LONGEST_PERIOD) + 1):
        same = np.concatenate([[False], values[period:] == values[:-period], [False]])
        bounds = np.flatnonzero(same[1:] != same[:-1]).reshape(-1, 2)
        for start, stop in bounds[bounds[:, 1] - bounds[:, 0] >= period].tolist():
            found.append(((stop - start) // period * period, -period, -start, stop + period))
    taken = np.zeros(len(values), bool)
    for _, period, start, stop in sorted(found, reverse=True):
        period, start = -period, -start
        free = np.flatnonzero(~taken[start:stop]) + start
        if len(free) >= 2 * period and free[-1] - free[0] + 1 == len(free):
            count = len(free) // period
            taken[free[0] : free[0] + count * period] = True
            yield int(free[0]), period, count


def squeeze(parts: list[Part], room: int, readers: Readers) -> list[Part]:
    """Fold neighbours until at most `room` parts are left, cutting where the fewest edges pass."""
    if len(parts) <= room:
        return parts
    inputs = [part for part in parts if part.is_input]
    if len(inputs) > room // 2:
        inputs = [joined("stretch", inputs)] if len(inputs) < len(parts) else []
    rest = [part for part in parts if not (inputs and part.is_input)]
    count = max(room - len(inputs), 2)
    if len(rest) <= count:
        return inputs + rest
    wiring = Wiring(rest, readers)
    place = {part: at for at, part in enumerate(rest)}
    changes = [0] * (len(rest) + 1)
    for part, at in place.items():
        last = max((place[reader] for reader in wiring.after[part] if reader), default=at)
        changes[at + 1] += 1
        changes[max(last, at) + 1] -= 1
    passing = list(itertools.accumulate(changes))
    if len(rest) > 4 * count:
        count = max(count // 3, 2)  # Many large boxes tell no more than a few.
    windows = [1 + (len(rest) - 1) * step // (count - 1) for step in range(count)]
    cuts = [
        min(range(low, high), key=lambda at: (passing[at], abs(2 * at - low - high)))
        for low, high in itertools.pairwise(windows)
    ]
    bounds = itertools.pairwise([0, *cuts, len(rest)])
    return inputs + [joined("stretch", rest[low:high]) for low, high in bounds]
