"""Turns a Python function, or a part of a graph, into a function of the graph's library."""

from __future__ import annotations

import contextlib
import functools
import itertools
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from engine.builders.base import apply, name_scope
from engine.core import dtypes, nest
from engine.core.functions import Body, Function, FunctionRef
from engine.core.graph import Graph, get_default_graph
from engine.core.op_types import PLACEHOLDERS
from engine.core.operation import Operation, Tensor
from engine.core.registry import Effect
from engine.library.datasets import structure
from engine.library.datasets.structure import Structure
from engine.ops.support.constants import constant_value

_OUTER = "outer graph"  # The key in `Graph.stores` of the graph in which a function is traced.


class _BuiltFunction(Function):
    def __init__(self, name: str, body: Body) -> None:
        super().__init__(name, lambda: body)
        del self.source  # Made on demand, since few graphs are ever exported.

    @functools.cached_property
    def source(self) -> Any:
        from engine.formats.graphs.export_functions import function_def

        return function_def(self.name, self.body)


def _inner_graph(outer: Graph) -> Graph:
    graph = Graph()
    graph.functions = outer.functions
    graph.seed = outer.seed
    graph.stores[_OUTER] = outer
    return graph


def _register(label: str, body: Body) -> FunctionRef:
    library, stem = body.graph.functions, re.sub(r"[^A-Za-z0-9_]", "", label)
    names = (f"{stem}_{number}" for number in itertools.count(len(library)))
    name = next(name for name in names if name not in library)
    library[name] = _BuiltFunction(name, body)
    return FunctionRef(name)


def outermost_graph() -> Graph:
    """The default graph, or while functions are being traced, the one around them all."""
    graph = get_default_graph()
    while _OUTER in graph.stores:
        graph = graph.stores[_OUTER]
    return graph


class Traced(NamedTuple):
    ref: FunctionRef
    captured: list[Tensor]  # Tensors from outside, which the caller passes after the arguments.
    result: Structure


def trace(label: str, function: Callable[..., Any], arguments: Structure, outer: Graph) -> Traced:
    """Call `function` on stand-ins for an element. A plain tuple is passed as several arguments."""
    graph = _inner_graph(outer)
    stand_ins: dict[Tensor, Tensor] = {}

    def argument(name: str, dtype: Any, shape: Any) -> Tensor:
        with graph.scoped(name_prefix="", controls=[], flow=None):
            return apply("Placeholder", name=name, dtype=dtype, shape=shape)

    def capture(tensor: Tensor) -> Tensor:
        if tensor.graph is graph:
            return tensor
        if tensor not in stand_ins:
            stand_ins[tensor] = argument(f"captured_{len(stand_ins)}", tensor.dtype, tensor.shape)
            stand_ins[tensor].known = constant_value(tensor)
        return stand_ins[tensor]

    graph.capture = capture
    with graph.as_default():
        specs = nest.flatten(arguments)
        inputs = [argument(f"args_{at}", *spec.stored_as()) for at, spec in enumerate(specs)]
        values = structure.decode(arguments, inputs)
        returned = function(*values) if type(values) is tuple else function(values)
        try:
            flat, result = structure.encode(tuple(returned) if type(returned) is list else returned)
        except ValueError as error:
            raise TypeError(
                f"The function passed to {label}() returned {returned!r}, which is no tensor, "
                f"tuple or dict: {error}"
            ) from None
        outputs = tuple(apply("Identity", tensor) for tensor in flat)
    graph.capture = None
    must_run = Effect.WRITE | Effect.PYTHON | Effect.PRINTS
    targets = [op for op in graph.operations if op.definition.effects & must_run and not op.flow]
    body = Body(graph, (*inputs, *stand_ins.values()), outputs, tuple(targets))
    name = f"Dataset_{label}_{getattr(function, '__name__', 'function')}"
    return Traced(_register(name, body), list(stand_ins), result)


def by_value(dataset: Tensor) -> FunctionRef:
    """A function without arguments that makes a dataset, from a copy of all that it needs."""
    graph = _inner_graph(dataset.graph)
    copies: dict[Operation, Operation] = {}
    pending = [dataset.op]
    while pending:
        op = pending.pop()
        if op not in copies:
            _check_capturable(op)
            copies[op] = Operation(graph, op.definition, op.name, (), op.attrs)
            pending += op.dependencies()
    for op in sorted(copies, key=lambda op: op.index):
        copy = copies[op]
        copy.inputs = tuple(copies[t.op].outputs[t.value_index] for t in op.inputs)
        copy.control_inputs = [copies[control] for control in op.control_inputs]
        copy.origin = op.origin
        for mine, theirs in zip(copy.outputs, op.outputs):
            mine.sizes = theirs.sizes
        graph.add(copy)
    output = copies[dataset.op].outputs[dataset.value_index]
    return _register("_make_dataset", Body(graph, (), (output,), ()))


def _check_capturable(op: Operation) -> None:
    is_stateful = any(t.dtype.is_ref or t.dtype is dtypes.resource for t in op.outputs)
    if is_stateful or op.type in PLACEHOLDERS:
        kind = "stateful node" if is_stateful else "placeholder"
        raise ValueError(
            f"Failed to create a one-shot iterator for a dataset. Cannot capture a {kind} "
            f"(name:{op.name}, type:{op.type}) by value. Use `make_initializable_iterator()`."
        )


@contextlib.contextmanager
def outside_functions(name: str | None, default_name: str) -> Any:
    """A name scope in the outermost graph, free of control flow: the place for a table."""
    graph = outermost_graph()
    with graph.as_default(), graph.control_dependencies(None), name_scope(name, default_name) as s:
        yield s
