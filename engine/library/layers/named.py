"""The activations, initializers and regularizers that layers also take by name."""

from __future__ import annotations

import functools
from typing import Any

from engine.builders.math import elementwise as math
from engine.builders.math.clipping import clip_by_value
from engine.builders.math.reductions import reduce_sum
from engine.builders.nn import activations as nn
from engine.builders.variables import initializers

_ACTIVATIONS = {
    "hard_sigmoid": lambda x: clip_by_value(x * 0.2 + 0.5, 0.0, 1.0),
    "linear": None,
    "exponential": math.exp,
    "sigmoid": math.sigmoid,
    "tanh": math.tanh,
    **{f.__name__: f for f in (nn.elu, nn.relu, nn.selu, nn.softmax, nn.softplus, nn.softsign)},
}
_INITIALIZERS: dict[str, Any] = {
    "zeros": initializers.Zeros,
    "ones": initializers.Ones,
    "identity": initializers.Identity,
    "orthogonal": initializers.Orthogonal,
    "glorot_normal": initializers.GlorotNormal,
    "glorot_uniform": initializers.GlorotUniform,
    "he_normal": initializers.he_normal,
    "he_uniform": initializers.he_uniform,
    "lecun_normal": initializers.lecun_normal,
    "lecun_uniform": initializers.lecun_uniform,
    "random_normal": functools.partial(initializers.RandomNormal, 0.0, 0.05),
    "random_uniform": functools.partial(initializers.RandomUniform, -0.05, 0.05),
    "truncated_normal": functools.partial(initializers.TruncatedNormal, 0.0, 0.05),
}
_INITIALIZERS |= {"Zeros": initializers.Zeros, "Ones": initializers.Ones}
_REGULARIZERS = {
    "l1": lambda x: 0.01 * reduce_sum(math.abs(x)),
    "l2": lambda x: 0.01 * reduce_sum(math.square(x)),
    "l1_l2": lambda x: 0.01 * reduce_sum(math.abs(x) + math.square(x)),
}


def _known(table: dict[str, Any], name: str, kind: str) -> Any:
    if name not in table:
        raise ValueError(f"Unknown {kind}: {name}. The known ones are {', '.join(sorted(table))}.")
    return table[name]


def activation_named(given: Any) -> Any:
    if isinstance(given, str):
        return _known(_ACTIVATIONS, given, "activation function")
    if given is not None and not callable(given):
        raise TypeError(f"Could not interpret activation function identifier: {given!r}")
    return given


def initializer_named(given: Any) -> Any:
    return _known(_INITIALIZERS, given, "initializer")() if isinstance(given, str) else given


def regularizer_named(given: Any) -> Any:
    if isinstance(given, str):
        return _known(_REGULARIZERS, given, "regularizer")
    if given is not None and not callable(given):
        raise ValueError(f"Could not interpret regularizer identifier: {given!r}")
    return given
