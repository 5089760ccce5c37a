"""How much each type of op says about a model's architecture."""

from __future__ import annotations

import functools
import re
from enum import IntEnum


class Weight(IntEnum):
    """The least telling ops come first."""

    ROUTING = 0
    LAYOUT = 1
    ARITHMETIC = 2
    FINISH = 3  # What follows the main op of a layer.
    JUNCTION = 4  # What changes the size of the data, or joins it.
    MAIN = 5


_PATTERNS = {
    Weight.ROUTING: r"(Ref)?(Identity|Switch|Merge|Enter|Exit|NextIteration)|IdentityN|LoopCond"
    r"|NoOp|Const|Snapshot|ReadVariableOp|_Retval|Tensor(Array|List)\w*|(Stateless)?(If|While)",
    Weight.LAYOUT: r"Reshape|Squeeze|ExpandDims|Cast|Shape|Pack|Fill|BiasAdd(V1)?|StopGradient"
    r"|SpaceToBatchND|BatchToSpaceND|Requantiz\w+|Dequantize|QuantizeV2|FakeQuant\w+",
    Weight.MAIN: r"\w*Conv[23]D\w*|DepthwiseConv2dNative|\w*MatMul\w*|Einsum|\w*(LSTM|GRU|RNN)\w*"
    r"|ResourceGather",
    Weight.JUNCTION: r"\w*Pool\w*|Resize\w+|Concat(V2)?|DepthToSpace|SpaceToDepth|NonMax\w+|TopK\w*"
    r"|\w*CrossEntropy\w*|\w*Py(Func|Function)\w*|Mfcc|AudioSpectrogram|\w*FFT\w*|CropAndResize"
    r"|CTC\w+|Decode\w+|Parse\w+|String\w+|Lookup\w+|Multinomial",
    Weight.FINISH: r"\w*(Relu6?|Elu|Selu|Softmax|BatchNorm\w*)|Sigmoid|Tanh|Softplus|Softsign|LRN"
    r"|ArgM(ax|in)|Erf",
}


@functools.cache
def weight_of(op_type: str) -> Weight:
    """The class of an op type. Unknown ones count as arithmetic."""
    matches = (weight for weight, pattern in _PATTERNS.items() if re.fullmatch(pattern, op_type))
    return next(matches, Weight.ARITHMETIC)
