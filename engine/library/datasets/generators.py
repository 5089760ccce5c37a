"""A dataset node that reads a Python generator, through three `py_func` functions."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from engine.builders.base import Operand, apply, convert_to_tensor
from engine.builders.basic.side_effects import py_func
from engine.core import dtypes, nest
from engine.core.graph import get_default_graph
from engine.core.operation import Tensor
from engine.core.values import Array, string_array
from engine.library.datasets import structure
from engine.library.datasets.structure import Structure, TensorSpec
from engine.library.datasets.tracing import trace


def _converted(spec: TensorSpec, value: Any) -> Array:
    try:
        is_text = spec.dtype is dtypes.string
        array = string_array(value) if is_text else np.array(value, spec.dtype.numpy)
    except OverflowError:  # NumPy 1 wrapped such an integer.
        array = np.array(value, np.int64).astype(spec.dtype.numpy)
    except (TypeError, ValueError):
        raise TypeError(
            "`generator` yielded an element that could not be converted to the expected type. "
            f"The expected type was {spec.dtype.name}, but the yielded element was {value}."
        ) from None
    if not spec.shape.is_compatible_with(array.shape):
        raise ValueError(
            f"`generator` yielded an element of shape {array.shape} where an element of shape "
            f"{spec.shape} was expected."
        )
    return array


def generator_node(
    generator: Callable[..., Any], spec: Structure, args: Sequence[Operand]
) -> Tensor:
    if not callable(generator):
        raise TypeError("`generator` must be callable.")
    leaves = nest.flatten(spec)
    arguments = [convert_to_tensor(value, name="args") for value in args]
    running: dict[int, Iterator[Any]] = {}  # Several passes may be under way at once.
    keys = itertools.count()

    def start(*values: Array) -> Array:
        key = next(keys)
        running[key] = iter(generator(*values))
        return np.int64(key)

    def advance(key: Array) -> list[Array]:
        element = next(running[int(key)])  # py_func turns StopIteration into OutOfRangeError.
        return list(map(_converted, leaves, structure.leaves_like(spec, element)))

    def finish(key: Array) -> Array:
        del running[int(key)]
        return key

    graph, key_spec, types = (
        get_default_graph(),
        TensorSpec((), dtypes.int64),
        [s.dtype for s in leaves],
    )
    functions = {
        "init_func": trace("start", lambda: py_func(start, arguments, dtypes.int64), (), graph),
        "next_func": trace("next", lambda key: py_func(advance, [key], types), key_spec, graph),
        "finalize_func": trace(
            "end", lambda key: py_func(finish, [key], key.dtype), key_spec, graph
        ),
    }
    refs: dict[str, Any] = {attr: traced.ref for attr, traced in functions.items()}
    return apply(
        "GeneratorDataset",
        *(traced.captured for traced in functions.values()),
        **refs,
        **structure.op_attrs(spec),
    )
