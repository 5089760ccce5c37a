"""Candidate samplers, which choose the few classes that a sampled loss looks at."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from engine.core import dtypes, errors, shapes
from engine.core.operation import Operation
from engine.core.registry import Effect, Kernel
from engine.core.shapes import Shape
from engine.core.state import Resource, State
from engine.core.values import Array
from engine.ops.declare import op
from engine.ops.random.philox import Words, fractions
from engine.ops.random.streams import SEEDS, words_for
from engine.ops.support import shape_rules

_SAMPLER = {"num_true": int, "num_sampled": int, "unique": bool, **SEEDS}
_RANGED = {**_SAMPLER, "range_max": int}
_UNIGRAMS = {"vocab_file": "", "distortion": 1.0, "num_reserved_ids": 0, "unigrams": []}
_BLOCKS_PER_CANDIDATE = 512

Sample = tuple[Array, Array, Array]


class _Distribution(NamedTuple):
    classes: int  # How many can be drawn.
    draw: Callable[[Words, int], Array]  # Takes how many to draw.
    probability: Callable[[Array], Array]


def _weighted(weights: Array, draw: Callable[[Words, int], Array]) -> _Distribution:
    total = weights.sum(dtype=np.float64)
    return _Distribution(
        int(np.count_nonzero(weights)),
        draw,
        lambda ids: weights.take(ids, mode="clip") * ((ids >= 0) & (ids < len(weights))) / total,
    )


def _sample(true: Array, spread: _Distribution, op: Operation, state: State) -> Sample:
    wanted = op.attrs["num_sampled"]
    if true.ndim != 2 or true.shape[1] != op.attrs["num_true"]:
        raise errors.invalid("true_classes must be a matrix with num_true columns")
    if op.attrs["unique"] and wanted > spread.classes:
        raise errors.invalid("Sampler's range is too small.")
    words = words_for(state, op, _BLOCKS_PER_CANDIDATE * wanted)
    drawn, tries = spread.draw(words, wanted).astype(np.int64), wanted
    if op.attrs["unique"]:
        while len(firsts := np.unique(drawn, return_index=True)[1]) < wanted:
            drawn = np.append(drawn, spread.draw(words, len(drawn)).astype(np.int64))
        firsts = np.sort(firsts)[:wanted]
        drawn, tries = drawn[firsts], firsts[-1] + 1

    def expected(ids: Array) -> Array:
        chance = spread.probability(ids)
        counts = chance * wanted if tries == wanted else -np.expm1(tries * np.log1p(-chance))
        return counts.astype(np.float32)

    return drawn, expected(true), expected(drawn)


def _sample_shape(op: Operation) -> list[Shape]:
    sampled = (op.attrs["num_sampled"],)
    return [sampled, (shape_rules.with_rank(op.inputs[0], 2)[0], op.attrs["num_true"]), sampled]


def _sampler(
    name: str, attrs: dict[str, Any], effects: Effect = Effect.RANDOM
) -> Callable[[Kernel], Kernel]:
    outputs = "sampled_candidates:int64 true_expected_count:float32 sampled_expected_count:float32"
    return op(
        name, "true_classes:int64", outputs, attrs=attrs, shape=_sample_shape, effects=effects
    )


@_sampler("UniformCandidateSampler", _RANGED)
def uniform(true: Array, *, op: Operation, range_max: int, state: State) -> Sample:
    spread = _Distribution(
        range_max,
        lambda words, count: words.take(2 * count).view(np.uint64) % range_max,
        lambda ids: np.full(ids.shape, 1 / range_max),
    )
    return _sample(true, spread, op, state)


@_sampler("LogUniformCandidateSampler", _RANGED)
def log_uniform(true: Array, *, op: Operation, range_max: int, state: State) -> Sample:
    span = np.log1p(range_max)
    spread = _Distribution(
        range_max,
        lambda words, count: (np.exp(words.doubles(count) * span).astype(np.int64) - 1) % range_max,
        lambda ids: np.log((ids + 2) / (ids + 1)) / span,
    )
    return _sample(true, spread, op, state)


def _alias_table(weights: Array) -> tuple[Array, Array]:
    """Give each class the chance that it is kept when drawn, and the class taken otherwise.

    This is Walker's alias method. Classes are paired in TensorFlow's order, from the last.
    """
    shares = (weights * np.float32(len(weights)) / weights.sum(dtype=np.float64)).tolist()
    aliases = list(range(len(shares)))
    light = [at for at, share in enumerate(shares) if share < 1]
    heavy = [at for at, share in enumerate(shares) if share >= 1]
    while light and heavy:
        taker, giver = light.pop(), heavy.pop()
        aliases[taker] = giver
        shares[giver] -= 1 - shares[taker]
        (light if shares[giver] < 1 else heavy).append(giver)
    return np.array(shares, np.float32), np.array(aliases)


@functools.lru_cache(maxsize=4)
def _fixed_unigrams(op: Operation) -> _Distribution:
    attrs = op.attrs
    if attrs["vocab_file"]:
        raise errors.unsupported("A FixedUnigramCandidateSampler node that names a vocab_file")
    counts = (np.array(attrs["unigrams"], np.float64) ** attrs["distortion"]).astype(np.float32)
    # A shard numbers its own classes from zero.
    weights = np.pad(counts, (attrs["num_reserved_ids"], 0))[attrs["shard"] :: attrs["num_shards"]]
    if len(weights) != attrs["range_max"]:
        raise errors.invalid(
            f"range_max is {attrs['range_max']}, but there are {len(weights)} unigrams"
        )
    chances, aliases = _alias_table(weights)

    def draw(words: Words, count: int) -> Array:
        tosses, classes = words.below(len(weights), count, width=2).T
        is_kept = fractions(tosses.astype(np.uint32), dtypes.float32) < chances[classes]
        return np.where(is_kept, classes, aliases[classes])

    return _weighted(weights, draw)


@_sampler("FixedUnigramCandidateSampler", {**_RANGED, **_UNIGRAMS, "num_shards": 1, "shard": 0})
def fixed_unigram(true: Array, *, op: Operation, state: State) -> Sample:
    return _sample(true, _fixed_unigrams(op), op, state)


class _Tally(Resource):
    """How often each class has been a true one."""

    counts: Array = 0


@_sampler(
    "LearnedUnigramCandidateSampler ThreadUnsafeUnigramCandidateSampler",
    _RANGED,
    Effect.RANDOM | Effect.READ | Effect.WRITE,
)
def learned_unigram(true: Array, *, op: Operation, range_max: int, state: State) -> Sample:
    shape_rules.check_indices(true, range_max, 0, name="true_classes")
    tally = state.resource(op, lambda: _Tally(state, op))
    weights = np.ones(range_max, np.int64) + tally.counts
    totals = weights.cumsum()

    def draw(words: Words, count: int) -> Array:
        return totals.searchsorted(words.below(int(totals[-1]), count)[:, 0], "right")

    sample = _sample(true, _weighted(weights, draw), op, state)
    tally.set(counts=tally.counts + np.bincount(true.reshape(-1), minlength=range_max))
    return sample


@_sampler("AllCandidateSampler", _SAMPLER, Effect.PURE)
def all_candidates(true: Array, *, num_sampled: int, num_true: int) -> Sample:
    if true.shape[1:] != (num_true,):
        raise errors.invalid("true_classes must be a matrix with num_true columns")
    ones = np.ones(num_sampled, np.float32)
    return np.arange(num_sampled, dtype=np.int64), np.ones(true.shape, np.float32), ones


def _hits_shape(op: Operation) -> Shape:
    shapes.merge(op.inputs[0].sizes, (None, op.attrs["num_true"]))
    shape_rules.with_rank(op.inputs[1], 1)
    return (None,)


@op(
    "ComputeAccidentalHits",
    "true_classes:int64 sampled_candidates:int64",
    "indices:int32 ids:int64 weights:float32",
    attrs={"num_true": int, **SEEDS},
    shape=_hits_shape,
)
def compute_accidental_hits(true: Array, sampled: Array, *, num_true: int) -> Sample:
    if true.shape[1:] != (num_true,) or sampled.ndim != 1:
        raise errors.invalid("true_classes must have num_true columns, and the sample be a vector")
    positions = {candidate: position for position, candidate in enumerate(sampled.tolist())}
    hits = np.isin(true, sampled)
    ids = np.array([positions[label] for label in true[hits].tolist()], np.int64)
    return np.nonzero(hits)[0].astype(np.int32), ids, np.full(len(ids), np.finfo(np.float32).min)
