"""Candidate samplers, and the losses that look at only a sample of the classes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, ParamSpec

from engine.builders.arrays import shapes as arrays
from engine.builders.base import Operand, add_op, apply, convert_to_tensor, graph_of, name_scope
from engine.builders.basic.values import stop_gradient
from engine.builders.describing import describe
from engine.builders.linalg import products
from engine.builders.math import elementwise as math
from engine.builders.math.reductions import reduce_sum
from engine.builders.nn.embedding import embedding_lookup
from engine.builders.nn.losses import (
    sigmoid_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits_v2,
)
from engine.builders.random import seed_attrs
from engine.core import dtypes
from engine.core.operation import Tensor

P = ParamSpec("P")


class Candidates(NamedTuple):
    sampled_candidates: Tensor
    true_expected_count: Tensor
    sampled_expected_count: Tensor


class AccidentalHits(NamedTuple):
    indices: Tensor
    ids: Tensor
    weights: Tensor


def _sample(op_type: str, true_classes: Operand, seed: int | None, **attrs: Any) -> Candidates:
    return Candidates(*add_op(op_type, true_classes, **attrs, **seed_attrs(seed)).outputs)


def _sampler(op_type: str) -> Callable[..., Candidates]:
    def build(
        true_classes: Operand,
        num_true: int,
        num_sampled: int,
        unique: bool,
        range_max: int,
        seed: int | None = None,
        name: str | None = None,
    ) -> Candidates:
        counts = {"num_true": num_true, "num_sampled": num_sampled, "range_max": range_max}
        return _sample(op_type, true_classes, seed, name=name, unique=unique, **counts)

    return build


uniform_candidate_sampler = _sampler("UniformCandidateSampler")
log_uniform_candidate_sampler = _sampler("LogUniformCandidateSampler")
learned_unigram_candidate_sampler = _sampler("LearnedUnigramCandidateSampler")

describe(
    globals(),
    "Returns the classes, and the expected counts of the true and of the sampled ones.",
    uniform_candidate_sampler="Draw `num_sampled` classes evenly from `[0, range_max)`.",
    log_uniform_candidate_sampler="Draw classes by Zipf's law, for ids sorted by frequency.",
    learned_unigram_candidate_sampler="Draw classes as often as they have been true so far.",
)


def fixed_unigram_candidate_sampler(
    true_classes: Operand,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    vocab_file: str = "",
    distortion: float = 1.0,
    num_reserved_ids: int = 0,
    num_shards: int = 1,
    shard: int = 0,
    unigrams: Sequence[float] = (),
    seed: int | None = None,
    name: str | None = None,
) -> Candidates:
    """`vocab_file` has a line for each word, whose last field is its weight. It is read at once."""
    if vocab_file:
        lines = Path(vocab_file).read_bytes().splitlines()
        unigrams = [float(line.rpartition(b",")[2]) for line in lines if line.strip()]
    return _sample(
        "FixedUnigramCandidateSampler",
        true_classes,
        seed,
        name=name,
        num_true=num_true,
        num_sampled=num_sampled,
        unique=unique,
        range_max=range_max,
        distortion=distortion,
        num_reserved_ids=num_reserved_ids,
        num_shards=num_shards,
        shard=shard,
        unigrams=list(map(float, unigrams)),
    )


def all_candidate_sampler(
    true_classes: Operand,
    num_true: int,
    num_sampled: int,
    unique: bool,
    seed: int | None = None,
    name: str | None = None,
) -> Candidates:
    counts = {"num_true": num_true, "num_sampled": num_sampled}
    return _sample("AllCandidateSampler", true_classes, seed, name=name, unique=unique, **counts)


def compute_accidental_hits(
    true_classes: Operand,
    sampled_candidates: Operand,
    num_true: int,
    seed: int | None = None,
    name: str | None = None,
) -> AccidentalHits:
    attrs = {"num_true": num_true, **seed_attrs(seed)}
    op = add_op("ComputeAccidentalHits", true_classes, sampled_candidates, name=name, **attrs)
    return AccidentalHits(*op.outputs)


def _are_swapped(labels: Tensor, inputs: Tensor) -> bool:
    return labels.dtype.is_floating and inputs.dtype.is_integer


def _either_order(loss: Callable[P, Tensor]) -> Callable[P, Tensor]:
    """Let positional arguments have the order of TensorFlow 0.x, with inputs before labels."""

    @functools.wraps(loss)
    def reordering(*args: Any, **kwargs: Any) -> Tensor:
        if len(args) >= 4:
            with graph_of(args[:4]).as_default():
                first, second = map(convert_to_tensor, args[2:4])
            pair = (second, first) if _are_swapped(first, second) else (first, second)
            args = (*args[:2], *pair, *args[4:])
        return loss(*args, **kwargs)

    return reordering


def _sampled_logits(
    weights: Any,
    biases: Any,
    labels: Operand,
    inputs: Operand,
    num_sampled: int,
    num_classes: int,
    num_true: int,
    sampled_values: Any,
    remove_accidental_hits: bool,
    partition_strategy: str,
    seed: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The logits and targets of each example's true classes, followed by the sampled ones'."""
    labels, inputs = convert_to_tensor(labels), convert_to_tensor(inputs)
    if _are_swapped(labels, inputs):
        raise ValueError(
            f"`labels` and `inputs` look swapped: the labels {labels.name} are "
            f"{labels.dtype.base_dtype.name}, and the inputs {inputs.name} are "
            f"{inputs.dtype.base_dtype.name}. Since TensorFlow 1.0 the labels come first."
        )
    labels, dtype = math.cast(labels, dtypes.int64), inputs.dtype.base_dtype
    if sampled_values is None:
        sampled_values = log_uniform_candidate_sampler(
            labels, num_true, num_sampled, True, num_classes, seed
        )
    sampled, true_count, sampled_count = map(stop_gradient, sampled_values)
    sampled, flat = math.cast(sampled, dtypes.int64), arrays.reshape(labels, [-1])
    ids, split = arrays.concat([flat, sampled], 0), arrays.size(flat)
    rows, offsets = (
        math.cast(embedding_lookup(table, ids, partition_strategy), dtype)
        for table in (weights, biases)
    )
    true_rows = arrays.reshape(rows[:split], [-1, num_true, arrays.shape(rows)[1]])
    true = reduce_sum(arrays.expand_dims(inputs, 1) * true_rows, 2)
    true += arrays.reshape(offsets[:split], [-1, num_true])
    others = products.matmul(inputs, rows[split:], transpose_b=True) + offsets[split:]
    if remove_accidental_hits:
        examples, positions, penalties = compute_accidental_hits(labels, sampled, num_true)
        places = arrays.stack([examples, math.cast(positions, dtypes.int32)], 1)
        penalties = math.cast(penalties, dtype)
        others += apply(
            "SparseToDense", places, arrays.shape(others), penalties, 0, validate_indices=False
        )
    true -= math.log(math.cast(true_count, dtype))
    others -= math.log(math.cast(sampled_count, dtype))
    targets = arrays.concat([arrays.ones_like(true) / num_true, arrays.zeros_like(others)], 1)
    return arrays.concat([true, others], 1), targets


def nce_loss(
    weights: Any,
    biases: Any,
    labels: Operand,
    inputs: Operand,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = False,
    partition_strategy: str = "mod",
    name: str | None = "nce_loss",
) -> Tensor:
    """The noise-contrastive loss of each example."""
    with name_scope(name, "nce_loss", [weights, biases, labels, inputs]):
        sampling = (num_sampled, num_classes, num_true, sampled_values, remove_accidental_hits)
        logits, targets = _sampled_logits(
            weights, biases, labels, inputs, *sampling, partition_strategy
        )
    losses = sigmoid_cross_entropy_with_logits(labels=targets, logits=logits, name="sampled_losses")
    return reduce_sum(losses, 1)


@_either_order
def sampled_softmax_loss(
    weights: Any,
    biases: Any,
    labels: Operand,
    inputs: Operand,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = True,
    partition_strategy: str = "mod",
    name: str | None = "sampled_softmax_loss",
    seed: int | None = None,
) -> Tensor:
    with name_scope(name, "sampled_softmax_loss", [weights, biases, labels, inputs]):
        sampling = (num_sampled, num_classes, num_true, sampled_values, remove_accidental_hits)
        logits, targets = _sampled_logits(
            weights, biases, labels, inputs, *sampling, partition_strategy, seed
        )
    return softmax_cross_entropy_with_logits_v2(
        stop_gradient(targets, "labels_stop_gradient"), logits
    )
