"""Iterators, and the other ops that take elements out of a dataset."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from engine.core import errors, shapes
from engine.core.faults import InputExhausted, UninitializedResource
from engine.core.functions import FunctionRef
from engine.core.operation import Operation
from engine.core.registry import Effect
from engine.core.shapes import Shape
from engine.core.state import Draws, Resource, State
from engine.core.values import Array, as_bytes
from engine.ops.declare import op
from engine.ops.flow.tensor_lists import Optional
from engine.ops.inputs.cursors import Cursor
from engine.ops.inputs.datasets import SOURCE, TYPED, Dataset, as_dataset
from engine.ops.inputs.tables import Table
from engine.ops.support import shape_rules
from engine.ops.support.elements import Element
from engine.ops.support.handles import SHARING, held

_BY_HANDLE = "iterators by string handle"


def _ask_guards(state: State, external_ops: Iterable[Operation]) -> None:
    """A refusal must come before the read starts, or it would end the stream."""
    for guard, node in itertools.product(state.guards, external_ops):
        guard(node, ())


class DatasetIterator(Resource):
    cursor: Cursor | None = None
    external_ops: Iterable[Operation] = ()
    delivered = 0

    def starting(self, dataset: Dataset) -> dict[str, Any]:
        """Its fields at the start of a dataset."""
        # As in TensorFlow, the seeded random ops in its functions start afresh.
        draws = Draws(int(self.state.generator(self.op).integers(2**62)))
        cursor = Cursor(self.state, iter(dataset.for_one_reader()), draws)
        return {"cursor": cursor, "external_ops": dataset.external_ops(), "delivered": 0}

    def next(self) -> Element:
        if self.cursor is None:
            error = errors.FailedPreconditionError(
                message="GetNext() failed because the iterator has not been initialized. Ensure "
                "that you have run the initializer operation for this iterator before getting the "
                "next element."
            )
            raise UninitializedResource(self.op, "iterator").attach(error)
        if self.state.guards:
            _ask_guards(self.state, self.external_ops)
        element: Element | None = self.cursor.next()
        if element is None:
            end = errors.OutOfRangeError(message="End of sequence")
            raise InputExhausted(self.op, self.delivered, None).attach(end)
        self.set(delivered=self.delivered + 1)
        return element


def _check_fit(wanted: Operation, given: Operation) -> None:
    """Compare what two nodes declare of their elements, as far as both do."""
    types = [node.attrs.get("output_types") for node in (wanted, given)]
    if all(types) and types[0] != types[1]:
        raise errors.invalid(f"Data type mismatch: expected {types[0]} but got {types[1]}.")
    pairs = zip(wanted.attrs.get("output_shapes", ()), given.attrs.get("output_shapes", ()))
    for at, (expected, found) in enumerate(pairs):
        if not shapes.compatible(expected.sizes, found.sizes):
            raise errors.invalid(
                f"Incompatible shapes at component {at}: expected {expected} but got {found}."
            )


_HANDLE: dict[str, Any] = {"shape": shape_rules.scalar, "effects": Effect.READ}


@op("Iterator IteratorV2", "", "handle:resource", attrs=TYPED | SHARING, **_HANDLE)
def iterator(*, op: Operation, state: State) -> DatasetIterator:
    return state.resource(op, lambda: DatasetIterator(state, op))


@op("AnonymousIterator AnonymousIteratorV3", "", "handle:resource", attrs=TYPED, **_HANDLE)
def anonymous_iterator(*, op: Operation, state: State) -> DatasetIterator:
    return DatasetIterator(state, op)


@op("AnonymousIteratorV2", "", "handle:resource deleter:variant", attrs=TYPED, **_HANDLE)
def iterator_with_deleter(*, op: Operation, state: State) -> tuple[DatasetIterator, None]:
    return DatasetIterator(state, op), None


@op("DeleteIterator", "handle:resource deleter:variant", "", shape=None, effects=Effect.READ)
def delete_iterator(handle: Any, deleter: Any) -> None:
    """It goes with the last reference to it."""


@op(
    "OneShotIterator",
    "",
    "handle:resource",
    attrs={"dataset_factory": FunctionRef, **TYPED, **SHARING},
    **_HANDLE,
)
def one_shot_iterator(*, op: Operation, state: State, dataset_factory: FunctionRef) -> Resource:
    found = iterator(op=op, state=state)
    if found.cursor is None:
        [dataset] = state.call(op.graph.functions[dataset_factory.name].body, ())
        vars(found).update(found.starting(as_dataset(dataset)))  # There is no earlier state.
    return found


@op("MakeIterator", "dataset:variant iterator:resource", "", shape=None, effects=Effect.WRITE)
def make_iterator(dataset: Any, handle: Any) -> None:
    found = held(handle, DatasetIterator)
    _check_fit(found.op, as_dataset(dataset).op)
    found.set(**found.starting(dataset))


def _element_shapes(op: Operation) -> list[Shape]:
    return [shape.sizes for shape in op.attrs["output_shapes"]]


_ELEMENT: dict[str, Any] = {"outputs": "components:[output_types]", "shape": _element_shapes}


@op(
    "IteratorGetNext IteratorGetNextSync",
    "iterator:resource",
    attrs=TYPED,
    effects=Effect.READ | Effect.WRITE,
    **_ELEMENT,
)
def get_next(handle: Any, *, op: Operation) -> Element:
    found: DatasetIterator = held(handle, DatasetIterator)
    if found.op.attrs["output_types"] != op.attrs["output_types"]:
        _check_fit(op, found.op)
    return found.next()


@op(
    "IteratorGetNextAsOptional",
    "iterator:resource",
    "optional:variant",
    attrs=TYPED,
    shape=shape_rules.scalar,
    effects=Effect.READ | Effect.WRITE,
)
def get_next_as_optional(handle: Any, *, op: Operation) -> Optional:
    try:
        return Optional(get_next(handle, op=op))
    except errors.OutOfRangeError:
        return Optional(None)


@op("IteratorToStringHandle", "resource_handle:resource", "string_handle:string", **_HANDLE)
def to_string_handle(handle: Any, *, state: State) -> bytes:
    text = as_bytes(f"iterator {held(handle, DatasetIterator).op.name}")
    state.resources.setdefault(_BY_HANDLE, {})[text] = handle
    return text


@op(
    "IteratorFromStringHandle IteratorFromStringHandleV2",
    "string_handle:string",
    "resource_handle:resource",
    attrs={"output_types": [], "output_shapes": []},
    **_HANDLE,
)
def from_string_handle(text: Array, *, op: Operation, state: State) -> DatasetIterator:
    found: DatasetIterator | None = state.resources.get(_BY_HANDLE, {}).get(text.item())
    if found is None:
        raise errors.invalid(f"{text.item()!r} is not the string handle of an iterator here.")
    _check_fit(op, found.op)
    return found


def _all_of(dataset: Dataset) -> Iterator[Element]:
    _ask_guards(dataset.state, dataset.external_ops())
    for item in dataset.for_one_reader():
        if isinstance(item, errors.OpError):
            raise item
        yield item


@op("DatasetToSingleElement", "dataset:variant", attrs=TYPED, effects=Effect.READ, **_ELEMENT)
def single_element(dataset: Any) -> Element:
    found = list(itertools.islice(_all_of(as_dataset(dataset)), 2))
    if len(found) != 1:
        raise errors.invalid(
            "Dataset had more than one element." if found else "Dataset was empty."
        )
    return found[0]


@op(
    "ReduceDataset",
    f"{SOURCE} initial_state:[Tstate] other_arguments:[Targuments]",
    attrs={"f": FunctionRef, **TYPED},
    effects=Effect.READ,
    **_ELEMENT,
)
def reduce(dataset: Any, carried: Any, captured: Any, *, op: Operation, state: State) -> Any:
    body = op.graph.functions[op.attrs["f"].name].body
    for element in _all_of(as_dataset(dataset)):
        carried = state.call(body, (*carried, *element, *captured))
    return carried


@op(
    "InitializeTableFromDataset",
    "table_handle:resource dataset:variant",
    "",
    shape=None,
    effects=Effect.WRITE,
)
def initialize_table(handle: Any, dataset: Any) -> None:
    table: Table = held(handle, Table)
    pairs = [(key.item(), value.item()) for key, value in _all_of(as_dataset(dataset))]
    keys = np.array([key for key, _ in pairs], table.key_dtype.numpy)
    table.load(keys, np.array([value for _, value in pairs], table.value_dtype.numpy))
