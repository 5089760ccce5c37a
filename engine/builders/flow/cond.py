"""cond, case and the primitives beneath them."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from engine.builders.base import Operand, add_op, apply, constant, convert_to_tensor, name_scope
from engine.builders.basic.values import group, with_dependencies
from engine.builders.flow.composites import rebuilt, tensors_of
from engine.builders.flow.contexts import (
    FINISHED,
    Branch,
    add_unrouted,
    current_context,
    inside,
    open_branches,
)
from engine.builders.sparse.indexed_slices import IndexedSlices
from engine.core import nest
from engine.core.faults import DTypeMismatch
from engine.core.graph import get_default_graph
from engine.core.operation import Operation, Tensor
from engine.ops.support.constants import constant_value

Thunk = Callable[[], Any]


def switch(
    data: Operand, pred: Operand, dtype: Any = None, name: str | None = None
) -> tuple[Any, Any]:
    """`data` on the false output or on the true one. The other is dead."""
    with name_scope(name, "Switch", [data, pred]) as scope:
        pairs = [
            add_op("Switch", tensor, pred, name=None if position else scope).outputs
            for position, tensor in enumerate(tensors_of(data, dtype))
        ]
        false, true = (rebuilt(data, side) for side in zip(*pairs))
        return false, true


def merge(inputs: Sequence[Operand], name: str | None = None) -> tuple[Any, Tensor]:
    """Whichever input is alive, and its position."""
    if any(value is None for value in inputs):
        raise ValueError(f"At least one of the merge inputs is None: {inputs}")
    with name_scope(name, "Merge", inputs) as scope:
        merges = [
            add_op("Merge", list(tensors), name=None if position else scope)
            for position, tensors in enumerate(zip(*map(tensors_of, inputs), strict=True))
        ]
        return rebuilt(inputs[0], [op.outputs[0] for op in merges]), merges[0].outputs[1]


def _branch_function(name: str, function: Any, old_name: str, old: Any) -> Thunk:
    if old is not None and function is not None:
        raise TypeError(f"cond(): {name} and {old_name} may not be set simultaneously.")
    function = old if function is None else function
    if function is None:
        raise TypeError(f"cond(): {name} argument required")
    if not callable(function):
        raise TypeError(f"{name} must be callable.")
    return function  # type: ignore[no-any-return]


def cond(
    pred: Operand,
    true_fn: Thunk | None = None,
    false_fn: Thunk | None = None,
    strict: bool = False,
    name: str | None = None,
    fn1: Thunk | None = None,
    fn2: Thunk | None = None,
) -> Any:
    """What `true_fn` builds if `pred` is true, and else what `false_fn` builds."""
    true_fn = _branch_function("true_fn", true_fn, "fn1", fn1)
    false_fn = _branch_function("false_fn", false_fn, "fn2", fn2)
    if isinstance(pred, bool):
        raise TypeError("pred must not be a Python bool")
    with name_scope(name, "cond", [pred]):
        graph, outer = get_default_graph(), current_context()
        pred, controls = convert_to_tensor(pred, name="pred"), graph.controls
        if outer is not None:
            (pred,), controls = outer.admit((pred,), controls)
        false, true = open_branches(outer, pred, controls)
        if_true, true_tensors = _build(true, true_fn, "true_fn", strict)
        if_false, false_tensors = _build(false, false_fn, "false_fn", strict)
        try:
            nest.assert_same_structure(if_true, if_false)
        except (TypeError, ValueError) as error:
            message = f"Incompatible return values of true_fn and false_fn: {error}"
            raise type(error)(message) from None
        if not true_tensors:
            raise ValueError("true_fn and false_fn must return at least one result.")
        graph.stores.setdefault(FINISHED, []).extend((true, false))
        leaves = zip(nest.flatten(if_true), nest.flatten(if_false), true_tensors, false_tensors)
        return nest.pack_sequence_as(if_true, [_join(true, *leaf) for leaf in leaves])


def _build(
    branch: Branch, function: Thunk, name: str, strict: bool
) -> tuple[Any, list[list[Tensor]]]:
    """A branch's result, and the tensors inside the branch that make up each leaf of it."""
    with inside(branch.pred.graph, branch):
        result = function()
        if result is None:
            raise ValueError(f"{name} must have a return value.")
        if not strict and type(result) in (list, tuple) and len(result) == 1:
            result = result[0]
        tensors = []
        for leaf in nest.flatten(result):
            if isinstance(leaf, Operation):
                leaf = with_dependencies([leaf], branch.pivot.outputs[0])
            tensors.append(list(branch.admit(tensors_of(leaf), [])[0]))
        return result, tensors


def _join(
    true: Branch, if_true: Any, if_false: Any, ours: list[Tensor], theirs: list[Tensor]
) -> Any:
    if len(ours) != len(theirs):
        raise TypeError(
            f"Incompatible return types of true_fn and false_fn: {if_true!r} and {if_false!r}"
        )
    merged = []
    for a, b in zip(ours, theirs):
        if a.dtype.base_dtype is not b.dtype.base_dtype:
            error = ValueError(
                "Outputs of true_fn and false_fn must have the same type: "
                f"{a.dtype.base_dtype.name}, {b.dtype.base_dtype.name}"
            )
            raise DTypeMismatch("cond", "", (a, b), a.dtype.base_dtype).attach(error)
        op_type = "RefMerge" if a.dtype.is_ref and b.dtype.is_ref else "Merge"
        merged.append(add_unrouted(true.outer, op_type, [b, a], name="Merge").outputs[0])
    return rebuilt(if_true, merged, if_false)


def smart_constant_value(pred: Any) -> bool | None:
    """The predicate's value, if that is known while building."""
    if isinstance(pred, Tensor):
        value = constant_value(pred)
        return None if value is None else bool(value)
    if hasattr(pred, "as_tensor"):
        return None
    if pred in (0, 1):
        return bool(pred)
    raise TypeError(f"`pred` must be a Tensor, or a Python bool, or 1 or 0. Found instead: {pred}")


def smart_cond(
    pred: Any, true_fn: Thunk | None = None, false_fn: Thunk | None = None, name: str | None = None
) -> Any:
    """As `cond`, but a predicate that is known while building builds one branch alone."""
    if not callable(true_fn) or not callable(false_fn):
        raise TypeError("`true_fn` and `false_fn` must be callable.")
    known = smart_constant_value(pred)
    if known is None:
        return cond(pred, true_fn, false_fn, name=name)
    return true_fn() if known else false_fn()


def Assert(
    condition: Operand, data: Sequence[Any], summarize: int | None = None, name: str | None = None
) -> Operation:
    """An op that fails, showing `data`, if `condition` is false."""
    with name_scope(name, "Assert", [condition, data]):
        if not isinstance(data, (list, tuple)):
            raise TypeError(f"Expected list for 'data' argument to 'Assert' Op, not {data!r}.")
        return add_op("Assert", condition, data, summarize=summarize)


def case(
    pred_fn_pairs: Any,
    default: Thunk | None = None,
    exclusive: bool = False,
    strict: bool = False,
    name: str | None = "case",
) -> Any:
    """What the function of the first true predicate builds, or else `default`."""
    pairs = _case_pairs(pred_fn_pairs)
    with name_scope(name, "case", [pred for pred, _ in pairs]):
        checks = [_at_most_one([pred for pred, _ in pairs])] if exclusive else []
        if default is None:
            default = _only_if(pairs.pop(), [pred for pred, _ in pairs])
        with get_default_graph().control_dependencies(checks):
            return _first_true(pairs, default, strict)


def _case_pairs(given: Any) -> list[tuple[Tensor, Thunk]]:
    if not isinstance(given, (list, tuple, Mapping)):
        raise TypeError("fns must be a list, tuple, or dict")
    pairs = list(given.items() if isinstance(given, Mapping) else given)
    if isinstance(given, Mapping) and not isinstance(given, collections.OrderedDict):
        pairs.sort(key=lambda pair: pair[0].name)  # TensorFlow's order for a plain dict.
    for pair in pairs:
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise TypeError("Each entry in pred_fn_pairs must be a 2-tuple")
        if not callable(pair[1]):
            raise TypeError(f"fn for pred {pair[0]} must be callable.")
    return [(convert_to_tensor(pred), function) for pred, function in pairs]


def _at_most_one(preds: list[Tensor]) -> Operation:
    stacked = apply("Pack", preds, name="preds_c")
    count = apply("Sum", apply("Cast", stacked, DstT="int32"), 0, name="num_true_conds")
    names = ", ".join(pred.name for pred in preds)
    message = f"Input error: exclusive=True: more than 1 conditions ({names}) evaluated as True:"
    return Assert(count <= 1, [message, stacked], len(preds))


def _only_if(last: tuple[Tensor, Thunk], others: list[Tensor]) -> Thunk:
    """The last function of a case that has no default, which fails if its predicate is false."""
    pred, function = last

    def checked() -> Any:
        message = "Input error: None of conditions evaluated as True:"
        check = Assert(pred, [message, [*others, pred]], len(others) + 1)
        with pred.graph.control_dependencies([check]):
            result = function()
            return nest.map_structure(lambda leaf: _after(check, leaf), result)

    return checked


def _first_true(pairs: Sequence[tuple[Tensor, Thunk]], default: Thunk, strict: bool) -> Any:
    if not pairs:
        return default()
    pred, function = pairs[0]
    return cond(pred, function, lambda: _first_true(pairs[1:], default, strict), strict)


def switch_case(
    branch_index: Operand,
    branch_fns: Any,
    default: Thunk | None = None,
    name: str | None = "switch_case",
) -> Any:
    """What the function at `branch_index` builds. Out of range it is `default`, or the last."""
    given: list[Any] = list(branch_fns.items() if isinstance(branch_fns, Mapping) else branch_fns)
    if not given:
        raise ValueError("Must provide at least one item in branch_fns")
    pairs: list[Any] = (
        list(enumerate(given)) if callable(given[0]) else sorted(given, key=lambda p: p[0])
    )
    if [index for index, _ in pairs] != list(range(len(pairs))):
        raise ValueError("branch indices must form contiguous range of [0 to len(branch_fns))")
    functions = [function for _, function in pairs] + ([default] if default else [])

    def choose(first: int, last: int) -> Any:
        if first == last:
            return functions[first]()
        half = (first + last) // 2
        return cond(
            index <= half, lambda: choose(first, half), lambda: choose(half + 1, last), True
        )

    with name_scope(name, "case", [branch_index]):
        index, last = convert_to_tensor(branch_index), len(functions) - 1
        if not index.dtype.is_integer:
            raise TypeError(f"branch_index must an integer Tensor, got {index.dtype}")
        index = apply("Select", index < 0, constant(last, index.dtype), index)
        return choose(0, last)


def gated(values: Sequence[Any], awaited: Iterable[Any], name: str | None = None) -> list[Any]:
    """Copies of `values` that are ready only once all of `awaited` are. None stays None."""
    with name_scope(name, "tuple", values):
        members = [value for value in awaited if value is not None]
        gate = group(*(v.values if isinstance(v, IndexedSlices) else v for v in members))
        return [_after(gate, value) for value in values]


def _after(gate: Operation, value: Any) -> Any:
    if value is None:
        return None
    if isinstance(value, Operation):
        return group(gate, value)
    first, *rest = tensors_of(value)
    return rebuilt(value, [with_dependencies([gate], first), *rest])


def tuple_(
    tensors: Sequence[Any], name: str | None = None, control_inputs: Iterable[Any] | None = None
) -> list[Any]:
    """The same values, none of them ready before all are."""
    kept = (Operation, IndexedSlices, type(None))
    values = [value if isinstance(value, kept) else convert_to_tensor(value) for value in tensors]
    awaited = [value for value in (*values, *(control_inputs or ())) if value is not None]
    if not awaited:
        raise ValueError(f"Must have at least one Tensor: {tensors}")
    return gated(values, awaited, name)
