# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.rnn.attention import (AttentionMechanism as AttentionMechanism,
    AttentionWrapper as AttentionWrapper, AttentionWrapperState as AttentionWrapperState,
    BahdanauAttention as BahdanauAttention, LuongAttention as LuongAttention)
from engine.library.rnn.beam_search import (BeamSearchDecoder as BeamSearchDecoder,
    BeamSearchDecoderOutput as BeamSearchDecoderOutput,
    BeamSearchDecoderState as BeamSearchDecoderState,
    FinalBeamSearchDecoderOutput as FinalBeamSearchDecoderOutput, gather_tree as gather_tree,
    tile_batch as tile_batch)
from engine.library.rnn.decoders import (BasicDecoder as BasicDecoder,
    BasicDecoderOutput as BasicDecoderOutput, Decoder as Decoder, dynamic_decode as dynamic_decode,
    sequence_loss as sequence_loss)
from engine.library.rnn.helpers import (CustomHelper as CustomHelper,
    GreedyEmbeddingHelper as GreedyEmbeddingHelper, Helper as Helper,
    SampleEmbeddingHelper as SampleEmbeddingHelper,
    ScheduledEmbeddingTrainingHelper as ScheduledEmbeddingTrainingHelper,
    TrainingHelper as TrainingHelper)
python: Any
__all__ = ["AttentionMechanism", "AttentionWrapper", "AttentionWrapperState", "BahdanauAttention",
    "BasicDecoder", "BasicDecoderOutput", "BeamSearchDecoder", "BeamSearchDecoderOutput",
    "BeamSearchDecoderState", "CustomHelper", "Decoder", "FinalBeamSearchDecoderOutput",
    "GreedyEmbeddingHelper", "Helper", "LuongAttention", "SampleEmbeddingHelper",
    "ScheduledEmbeddingTrainingHelper", "TrainingHelper", "dynamic_decode", "gather_tree", "python",
    "sequence_loss", "tile_batch"]
