"""The gradients of random ops."""

from engine.autodiff.registry import no_gradient

no_gradient(
    """
    RngReadAndSkip RngSkip StatelessMultinomial StatelessRandomGetAlg StatelessRandomGetKeyCounter
    StatelessRandomGetKeyCounterAlg StatelessRandomNormalV2 StatelessRandomUniformFullInt
    StatelessRandomUniformFullIntV2 StatelessRandomUniformIntV2 StatelessRandomUniformV2
    StatelessTruncatedNormalV2
    """
)
