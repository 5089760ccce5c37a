"""Printing and calling Python from inside a graph."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

from engine.builders.base import Operand, add_op, apply, graph_of, name_scope
from engine.core import nest
from engine.core.dtypes import as_dtype
from engine.core.operation import Operation, Tensor, TensorLike


def Print(
    input_: Operand,
    data: Sequence[Operand],
    message: str | None = None,
    first_n: int | None = None,
    summarize: int | None = None,
    name: str | None = None,
) -> Tensor:
    """`input_` itself. Evaluating it prints `data` to standard error."""
    return apply(
        "Print", input_, data, name=name, message=message, first_n=first_n, summarize=summarize
    )


class _Slot:
    """Stands for a tensor in the text of a nested value."""

    def __repr__(self) -> str:
        return _PLACEHOLDER


_PLACEHOLDER = "{tensor}"


def print_(
    *inputs: Any,
    output_stream: Any = None,
    summarize: int = 3,
    sep: str = " ",
    end: str = "\n",
    name: str | None = None,
) -> Operation:
    """An op that prints tensors and Python values, as Python's `print` would."""
    if output_stream not in (None, sys.stdout, sys.stderr):
        raise NotImplementedError(f"tf.print to {output_stream!r} is not supported.")
    tensors = [leaf for leaf in nest.flatten(inputs) if isinstance(leaf, TensorLike)]
    shown = nest.map_structure(lambda x: _Slot() if isinstance(x, TensorLike) else x, inputs)
    with name_scope(name, "PrintV2", tensors) as scope:
        template = sep.join(map(str, shown))
        text = apply(
            "StringFormat",
            tensors,
            template=template,
            placeholder=_PLACEHOLDER,
            summarize=summarize,
        )
        stream = "stdout" if output_stream is sys.stdout else "stderr"
        return add_op("PrintV2", text, name=scope, output_stream=stream, end=end)


def py_func(
    func: Callable[..., Any],
    inp: Sequence[Operand],
    Tout: Any,
    stateful: bool = True,
    name: str | None = None,
) -> Any:
    """Outputs of the dtypes `Tout`, which `func` computes from the values of `inp`."""
    if not callable(func):
        raise ValueError(f"Expected func to be callable, got func of type {type(func)}")
    is_list = isinstance(Tout, (list, tuple))
    stores = graph_of(inp if isinstance(inp, (list, tuple)) else ()).stores
    number = stores["py_func_count"] = stores.get("py_func_count", -1) + 1
    op = add_op(
        "PyFunc" if stateful else "PyFuncStateless",
        inp,
        name=name,
        token=f"pyfunc_{number}",
        Tout=[as_dtype(dtype).base_dtype for dtype in (Tout if is_list else [Tout])],
    )
    vars(op)["python_function"] = func
    return (list(op.outputs) or op) if is_list else op.outputs[0]


def numpy_function(
    func: Callable[..., Any], inp: Sequence[Operand], Tout: Any, name: str | None = None
) -> Any:
    return py_func(func, inp, Tout, name=name)
