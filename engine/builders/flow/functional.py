"""map_fn, scan and the folds: loops over the rows of tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from engine.builders.base import apply, constant, convert_to_tensor, name_scope
from engine.builders.describing import describe
from engine.builders.flow.tensor_arrays import TensorArray
from engine.builders.flow.while_loop import while_loop
from engine.core import nest
from engine.core.composite import Composite
from engine.core.dtypes import as_dtype
from engine.core.faults import CallbackOutputMismatch
from engine.core.operation import Tensor


class _Rows:
    """The rows of a nest of tensors, for a loop to read."""

    def __init__(self, fn: Any, elems: Any) -> None:
        if not callable(fn):
            raise TypeError("fn must be callable.")
        if isinstance(elems, Composite):
            raise TypeError(f"To map over a {type(elems).__name__}, map over its values.")
        self.structure = elems
        tensors = [convert_to_tensor(elem, name="elem") for elem in nest.flatten(elems)]
        self.dtypes = nest.pack_sequence_as(elems, [t.dtype.base_dtype for t in tensors])
        if any(tensor.sizes == () for tensor in tensors):
            raise ValueError("elems must be a 1+ dimensional Tensor, not a scalar")
        counts = [tensor.sizes[0] if tensor.sizes else None for tensor in tensors]
        if len(set(counts) - {None}) > 1:
            raise ValueError(f"The tensors of elems have different numbers of rows: {counts}")
        self.static_count = counts[0]
        self.count: Any = self.static_count or apply("Shape", tensors[0])[0]
        arrays = [TensorArray(tensor.dtype, self.count) for tensor in tensors]
        self._arrays = [array.unstack(tensor) for array, tensor in zip(arrays, tensors)]

    def read(self, index: Any) -> Any:
        return nest.pack_sequence_as(self.structure, [array.read(index) for array in self._arrays])

    def stack(self, structure: Any, arrays: Sequence[TensorArray]) -> Any:
        results = [array.stack() for array in arrays]
        for result in results:
            if result.sizes is not None:
                result.sizes = (self.static_count, *result.sizes[1:])
        return nest.pack_sequence_as(structure, results)


def _results(caller: str, fn: Any, returned: Any, expected: Any, declared: bool) -> list[Tensor]:
    """What the user's function gave, flat, provided that it has the expected dtypes."""
    fault = CallbackOutputMismatch(caller, fn, expected, returned, declared)
    try:
        nest.assert_same_structure(expected, returned, check_types=False)
    except ValueError as error:
        raise fault.attach(error) from None
    tensors = []
    for value, dtype in zip(nest.flatten(returned), nest.flatten(expected)):
        tensors.append(convert_to_tensor(value, preferred_dtype=dtype))
        found = tensors[-1].dtype.base_dtype
        if found is not dtype:
            message = (
                f"TensorArray dtype is {dtype.proto_name} but Op is trying to write dtype "
                f"{found.proto_name}: the function given to {caller} returns {found.name}."
            )
            raise fault.attach(ValueError(message))
    return tensors


def map_fn(
    fn: Callable[[Any], Any],
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
) -> Any:
    """`fn` of each row of `elems`, stacked. `dtype` is needed if the results' dtypes differ."""
    with name_scope(name, "map", nest.flatten(elems)):
        rows = _Rows(fn, elems)
        expected = rows.dtypes
        if dtype is not None:
            expected = nest.map_structure(lambda leaf: as_dtype(leaf).base_dtype, dtype)
        start = constant(0)
        empty = [
            TensorArray(d, rows.count, infer_shape=infer_shape) for d in nest.flatten(expected)
        ]

        def step(index: Tensor, arrays: list[TensorArray]) -> tuple[Tensor, list[TensorArray]]:
            values = _results("map_fn", fn, fn(rows.read(index)), expected, dtype is not None)
            written = [array.write(index, value) for array, value in zip(arrays, values)]
            return index + 1, written

        _, filled = while_loop(
            lambda index, _: index < rows.count,
            step,
            (start, empty),
            parallel_iterations=parallel_iterations or 10,
            back_prop=back_prop,
        )
        return rows.stack(expected, filled)


def _accumulate(
    caller: str,
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any,
    reverse: bool,
    infer_shape: bool | None,
    **loop_options: Any,
) -> Any:
    """Fold `fn` over the rows. Unless `infer_shape` is None, every partial result is kept."""
    rows = _Rows(fn, elems)

    def row_at(trip: Any) -> Any:
        return rows.count - 1 - trip if reverse else trip

    is_given = initializer is not None
    first = nest.map_structure(convert_to_tensor, initializer) if is_given else rows.read(row_at(0))
    expected = nest.map_structure(lambda tensor: tensor.dtype.base_dtype, first)
    kept = []
    if infer_shape is not None:
        for tensor in nest.flatten(first):
            element = tensor.sizes if infer_shape else None
            array = TensorArray(
                tensor.dtype, rows.count, infer_shape=bool(infer_shape), element_shape=element
            )
            kept.append(array if is_given else array.write(row_at(0), tensor))

    def step(trip: Tensor, values: list[Tensor], arrays: list[TensorArray]) -> tuple[Any, ...]:
        index = row_at(trip)
        returned = fn(nest.pack_sequence_as(first, values), rows.read(index))
        values = _results(caller, fn, returned, expected, is_given)
        written = [array.write(index, value) for array, value in zip(arrays, values)]
        return trip + 1, values, written

    start = constant(0 if is_given else 1)
    _, last, filled = while_loop(
        lambda trip, *_: trip < rows.count, step, (start, nest.flatten(first), kept), **loop_options
    )
    return nest.pack_sequence_as(first, last) if infer_shape is None else rows.stack(first, filled)


def scan(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: str | None = None,
) -> Any:
    """Every partial result of folding `fn(accumulator, row)` over the rows, stacked."""
    with name_scope(name, "scan", nest.flatten(elems)):
        options = {"parallel_iterations": parallel_iterations, "back_prop": back_prop}
        return _accumulate("scan", fn, elems, initializer, reverse, bool(infer_shape), **options)


def _fold(caller: str, reverse: bool) -> Callable[..., Any]:
    def fold(
        fn: Callable[[Any, Any], Any],
        elems: Any,
        initializer: Any = None,
        parallel_iterations: int = 10,
        back_prop: bool = True,
        swap_memory: bool = False,
        name: str | None = None,
    ) -> Any:
        """The result of folding `fn(accumulator, row)` over the rows."""
        with name_scope(name, caller, nest.flatten(elems)):
            options = {"parallel_iterations": parallel_iterations, "back_prop": back_prop}
            return _accumulate(caller, fn, elems, initializer, reverse, None, **options)

    return fold


foldl = _fold("foldl", reverse=False)
foldr = _fold("foldr", reverse=True)

describe(
    globals(),
    "Without `initializer`, the total starts as the first row that is taken.",
    foldl="Reduce the rows of `elems` by `fn(total, row)`, from the first to the last.",
    foldr="Reduce the rows of `elems` by `fn(total, row)`, from the last to the first.",
)
