"""Where a call of a random node gets its numbers.

A seeded node reads TensorFlow's stream for its seeds. Each call starts where the last one left the
counter, and moves it on by as many blocks as TensorFlow reserves. An unseeded node has no numbers
to match, so it uses NumPy's faster generator.
"""

from __future__ import annotations

import numpy as np

from engine.core.operation import Operation
from engine.core.state import State
from engine.ops.random.philox import Stream, Words

SEEDS = {"seed": 0, "seed2": 0}


def is_seeded(op: Operation) -> bool:
    return bool(op.attrs["seed"] or op.attrs["seed2"])


def reserve(state: State, op: Operation, blocks: int) -> Stream:
    """Give a seeded node's stream for this call, and move its counter on."""
    return Stream.of_seeds(op.attrs["seed"], op.attrs["seed2"], state.advance(op, blocks))


def words_for(state: State, op: Operation, blocks: int) -> Words:
    """Give the words for this call of a node, seeded or not."""
    if is_seeded(op):
        return Words(reserve(state, op, blocks).words)
    raw = state.generator(op).bit_generator.random_raw
    return Words(lambda count, _: raw((count + 1) // 2).view(np.uint32))


def seeds_or_entropy(state: State, op: Operation, seed: int, seed2: int) -> tuple[int, int]:
    """Give the seeds for a stream that outlasts the call. Two zeros ask for any."""
    return (seed, seed2) if seed or seed2 else (int(state.generator(op).integers(1, 2**62)), 0)
