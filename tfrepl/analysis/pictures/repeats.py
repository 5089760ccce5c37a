"""Finds runs of copies among sibling parts: stacked blocks, parallel heads, unrolled loops."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from tfrepl.analysis.pictures.parts import Part, joined
from tfrepl.analysis.pictures.wiring import Readers, Wiring

FEW_INPUTS = 20  # So few are each drawn, whatever reads them.
_LONGEST_PERIOD = 256


def fold_repeats(parts: list[Part], readers: Readers) -> list[Part]:
    """Fold each run of copies, whether a copy is one part or a sequence of them."""
    has_few_inputs = sum(part.is_input for part in parts) <= FEW_INPUTS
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
        if period > 1:
            for copy in repeat.members:
                # Half as long at most, so not deep.
                copy.members = fold_repeats(copy.members, readers)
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
            # Two copies that part in the middle of a shorter run are a coincidence.
            splits_a_run = period > 1 and values[start + period - 1] == values[start + period]
            if splits_a_run and stop - start < 2 * period:
                continue
            found.append(((stop - start) // period * period, -period, -start, stop + period))
    taken = np.zeros(len(values), bool)
    for _, period, start, stop in sorted(found, reverse=True):
        period, start = -period, -start
        free = np.flatnonzero(~taken[start:stop]) + start
        if len(free) >= 2 * period and free[-1] - free[0] + 1 == len(free):
            count = len(free) // period
            taken[free[0] : free[0] + count * period] = True
            yield int(free[0]), period, count
