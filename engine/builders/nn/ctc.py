"""The loss and the decoders of connectionist temporal classification."""

from __future__ import annotations

from typing import Any

from engine.builders.arrays import shapes as arrays
from engine.builders.base import Operand, add_op, apply, renamed
from engine.builders.sparse.sparse_tensor import SparseTensor
from engine.core.operation import Tensor


def ctc_loss(
    labels: Any,
    inputs: Operand = None,
    sequence_length: Operand = None,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
    time_major: bool = True,
    logits: Operand = None,
) -> Tensor:
    inputs = renamed("logits", logits, "inputs", inputs)
    if isinstance(inputs, SparseTensor):  # Before TensorFlow 1.0 the labels came second.
        labels, inputs = inputs, labels
    if not isinstance(labels, SparseTensor):
        raise TypeError("Expected labels (first argument) to be a SparseTensor")
    return apply(
        "CTCLoss",
        inputs if time_major else arrays.transpose(inputs, [1, 0, 2]),
        labels.indices,
        labels.values,
        sequence_length,
        preprocess_collapse_repeated=preprocess_collapse_repeated,
        ctc_merge_repeated=ctc_merge_repeated,
        ignore_longer_outputs_than_inputs=ignore_longer_outputs_than_inputs,
    )


def _decode(op_type: str, *inputs: Operand, **attrs: Any) -> tuple[list[SparseTensor], Tensor]:
    *parts, scores = add_op(op_type, *inputs, **attrs).outputs
    paths = len(parts) // 3
    return [SparseTensor(*parts[path::paths]) for path in range(paths)], scores


def ctc_greedy_decoder(
    inputs: Operand, sequence_length: Operand, merge_repeated: bool = True
) -> tuple[list[SparseTensor], Tensor]:
    return _decode("CTCGreedyDecoder", inputs, sequence_length, merge_repeated=merge_repeated)


def ctc_beam_search_decoder(
    inputs: Operand,
    sequence_length: Operand,
    beam_width: int = 100,
    top_paths: int = 1,
    merge_repeated: bool = True,
) -> tuple[list[SparseTensor], Tensor]:
    attrs = {"beam_width": beam_width, "top_paths": top_paths, "merge_repeated": merge_repeated}
    return _decode("CTCBeamSearchDecoder", inputs, sequence_length, **attrs)


def ctc_beam_search_decoder_v2(
    inputs: Operand, sequence_length: Operand, beam_width: int = 100, top_paths: int = 1
) -> tuple[list[SparseTensor], Tensor]:
    return ctc_beam_search_decoder(inputs, sequence_length, beam_width, top_paths, False)
