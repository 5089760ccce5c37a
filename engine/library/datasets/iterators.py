"""Iterators: one-shot, initializable, reinitializable, and chosen by a fed handle."""

from __future__ import annotations

from typing import Any

from engine.builders.base import Operand, add_op, apply, name_scope
from engine.core import nest
from engine.core.operation import Operation, Tensor
from engine.library.datasets import structure, tracing
from engine.library.datasets.structure import Described, Structure


class Iterator(Described):
    def __init__(self, handle: Tensor, element_spec: Structure) -> None:
        self.element_spec = element_spec
        self._handle = handle
        self._initializer: Operation | None = None
        self._string_handle = apply("IteratorToStringHandle", handle)
        handle.graph.add_to_collection("iterators", handle)

    @classmethod
    def one_shot(cls, dataset: Any) -> Iterator:
        with dataset.variant.graph.as_default():
            factory = tracing.by_value(dataset.variant)
            attrs = structure.op_attrs(dataset.element_spec)
            return cls(
                apply("OneShotIterator", dataset_factory=factory, **attrs), dataset.element_spec
            )

    @classmethod
    def initializable(cls, dataset: Any, shared_name: str | None = None) -> Iterator:
        with dataset.variant.graph.as_default():
            attrs = structure.op_attrs(dataset.element_spec)
            handle = apply("IteratorV2", shared_name=shared_name, **attrs)
            initializer = add_op("MakeIterator", dataset.variant, handle)
            iterator = cls(handle, dataset.element_spec)
        iterator._initializer = initializer
        return iterator

    @staticmethod
    def from_structure(
        output_types: Any,
        output_shapes: Any = None,
        shared_name: str | None = None,
        output_classes: Any = None,
    ) -> Iterator:
        """An iterator that `make_initializer` can point at any dataset of this structure."""
        spec = structure.from_legacy(output_types, output_shapes, output_classes)
        return Iterator(
            apply("IteratorV2", shared_name=shared_name, **structure.op_attrs(spec)), spec
        )

    @staticmethod
    def from_string_handle(
        string_handle: Operand,
        output_types: Any,
        output_shapes: Any = None,
        output_classes: Any = None,
    ) -> Iterator:
        spec = structure.from_legacy(output_types, output_shapes, output_classes)
        handle = apply("IteratorFromStringHandleV2", string_handle, **structure.op_attrs(spec))
        return Iterator(handle, spec)

    @property
    def initializer(self) -> Operation:
        if self._initializer is None:
            raise ValueError("Iterator does not have an initializer.")
        return self._initializer

    def make_initializer(self, dataset: Any, name: str | None = None) -> Operation:
        nest.assert_same_structure(self.element_spec, dataset.element_spec)
        for mine, theirs in zip(*map(nest.flatten, (self.element_spec, dataset.element_spec))):
            if type(mine) is not type(theirs) or mine.dtype is not theirs.dtype:
                raise TypeError(
                    f"Expected output types {self.output_types!r} but got dataset with output "
                    f"types {dataset.output_types!r}."
                )
            if not mine.shape.is_compatible_with(theirs.shape):
                raise TypeError(
                    f"Expected output shapes compatible with {self.output_shapes!r} but got "
                    f"dataset with output shapes {dataset.output_shapes!r}."
                )
        with name_scope(name, "make_initializer", [self._handle]) as scope:
            return add_op("MakeIterator", dataset.variant, self._handle, name=scope)

    def get_next(self, name: str | None = None) -> Any:
        """Make the tensors of the next element. At the end, a run raises OutOfRangeError.

        Every run that needs them takes a new element, so fetch images and labels in one run.
        """
        attrs = structure.op_attrs(self.element_spec)
        op = add_op("IteratorGetNext", self._handle, name=name, **attrs)
        return structure.decode(self.element_spec, op.outputs)

    def string_handle(self, name: str | None = None) -> Tensor:
        if name is None:
            return self._string_handle
        return apply("IteratorToStringHandle", self._handle, name=name)
