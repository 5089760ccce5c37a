# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.rnn.base import (LSTMStateTuple as LSTMStateTuple, LayerRNNCell as LayerRNNCell,
    RNNCell as RNNCell, check_cell as assert_like_rnncell)
from engine.library.rnn.cells import (BasicLSTMCell as BasicLSTMCell, BasicRNNCell as BasicRNNCell,
    GRUCell as GRUCell, LSTMCell as LSTMCell)
from engine.library.rnn.wrappers import (DeviceWrapper as DeviceWrapper,
    DropoutWrapper as DropoutWrapper, EmbeddingWrapper as EmbeddingWrapper,
    InputProjectionWrapper as InputProjectionWrapper, MultiRNNCell as MultiRNNCell,
    OutputProjectionWrapper as OutputProjectionWrapper, ResidualWrapper as ResidualWrapper)
__all__ = ["BasicLSTMCell", "BasicRNNCell", "DeviceWrapper", "DropoutWrapper", "EmbeddingWrapper",
    "GRUCell", "InputProjectionWrapper", "LSTMCell", "LSTMStateTuple", "LayerRNNCell",
    "MultiRNNCell", "OutputProjectionWrapper", "RNNCell", "ResidualWrapper", "assert_like_rnncell"]
