"""The base class of layers and RNN cells, with the scoping rules of TensorFlow 1.15."""

from __future__ import annotations

import inspect
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from engine.builders.base import apply, convert_to_tensor, graph_of, name_scope
from engine.builders.variables.scopes import VariableScope, get_variable, variable_scope
from engine.builders.variables.variable import VariableAggregation, VariableSynchronization
from engine.core import dtypes, nest
from engine.core.graph import Graph, get_default_graph
from engine.core.keys import GraphKeys
from engine.core.tensor_shape import TensorShape
from engine.library.layers.input_spec import InputSpec, check_inputs, check_shape
from engine.library.layers.named import regularizer_named

_KEYWORDS = {"_scope", "_reuse", "activity_regularizer", "input_shape", "batch_input_shape"}


def _snake_case(class_name: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z0-9])", "_", class_name).lower()
    return f"private{words}" if words.startswith("_") else words


class Layer:
    """A subclass makes its variables in `build`, with `add_weight`, and its nodes in `call`.

    The variable scope is chosen at the first call, and later calls share its variables. The
    attributes `_scope`, `_reuse` and `_dtype` have TensorFlow's names, as subclasses use them.
    """

    def __init__(
        self, trainable: bool = True, name: Any = None, dtype: Any = None, **kwargs: Any
    ) -> None:
        for keyword in kwargs.keys() - _KEYWORDS:
            raise TypeError(f"Keyword argument not understood: {keyword}")
        self.trainable = trainable
        self.built = False
        self.input_spec: Any = None
        self.activity_regularizer = regularizer_named(kwargs.get("activity_regularizer"))
        self._dtype = None if dtype is None else dtypes.as_dtype(dtype).base_dtype.name
        self._reuse = kwargs.get("_reuse")
        self._trainable_weights: list[Any] = []
        self._non_trainable_weights: list[Any] = []
        self._losses: list[Any] = []
        self._updates: list[Any] = []
        self._graph: Graph | None = None

        kind = _snake_case(type(self).__name__)
        self._base_name = (name.name if isinstance(name, VariableScope) else name) or kind
        self._name = name if name and isinstance(name, str) else _numbered(kind)
        self._scope: VariableScope | None = None
        if kwargs.get("_scope"):
            with variable_scope(kwargs["_scope"]) as self._scope:
                pass

    @property
    def name(self) -> str:
        return self._name

    @property
    def dtype(self) -> str | None:
        return self._dtype

    @property
    def graph(self) -> Graph | None:
        return self._graph

    @property
    def scope_name(self) -> str:
        if self._scope is None:
            raise ValueError(
                f"No name available for layer scope because the layer {self._name!r} has not "
                "been used yet."
            )
        return self._scope.name

    def _set_scope(self, scope: Any = None) -> VariableScope:
        if self._scope is None:
            if scope is None and self._reuse:
                scope = self._base_name
            with variable_scope(scope, self._base_name) as self._scope:
                pass
        return self._scope

    # What it holds

    @property
    def trainable_weights(self) -> list[Any]:
        return list(self._trainable_weights) if self.trainable else []

    @property
    def non_trainable_weights(self) -> list[Any]:
        return ([] if self.trainable else self._trainable_weights) + self._non_trainable_weights

    @property
    def weights(self) -> list[Any]:
        return self.trainable_weights + self.non_trainable_weights

    variables = weights
    trainable_variables = trainable_weights
    non_trainable_variables = non_trainable_weights

    @property
    def losses(self) -> list[Any]:
        return list(self._losses)

    @property
    def updates(self) -> list[Any]:
        return list(self._updates)

    def count_params(self) -> int:
        return sum(variable.shape.num_elements() for variable in self.weights)

    def add_weight(
        self,
        name: str,
        shape: Any,
        dtype: Any = None,
        initializer: Any = None,
        regularizer: Callable[[Any], Any] | None = None,
        trainable: bool | None = None,
        constraint: Any = None,
        use_resource: bool | None = None,
        synchronization: VariableSynchronization = VariableSynchronization.AUTO,
        aggregation: VariableAggregation = VariableAggregation.NONE,
        partitioner: Any = None,
    ) -> Any:
        """Make a variable in the layer's scope, or find it there if the scope reuses."""
        graph = get_default_graph()
        first_new_node = graph.version
        regularizer = regularizer_named(regularizer)
        if trainable is None:
            trainable = synchronization is not VariableSynchronization.ON_READ
        reuse = self.built or self._reuse
        with variable_scope(self._set_scope(), reuse=reuse, auxiliary_name_scope=False) as scope:
            scope.constraint = None  # In TensorFlow 1.15 a scope's constraint skips layers.
            variable = get_variable(
                name,
                () if shape is None else shape,
                dtypes.as_dtype(dtype or self.dtype or dtypes.float32),
                initializer,
                trainable=bool(trainable and self.trainable),
                partitioner=partitioner,
                use_resource=use_resource,
                constraint=constraint,
                synchronization=synchronization,
                aggregation=aggregation,
            )
        parts = getattr(variable, "_variable_list", [variable])
        if regularizer is not None and parts[0].op.index >= first_new_node:
            prefix = f"{scope.original_name_scope}{name}/Regularizer/"
            with graph.control_dependencies(None), name_scope(prefix):
                self.add_loss([regularizer(part) for part in parts])
        held = self._trainable_weights if trainable else self._non_trainable_weights
        held += [part for part in parts if part not in held]
        return variable

    def add_variable(self, *args: Any, **kwargs: Any) -> Any:
        return self.add_weight(*args, **kwargs)

    def add_loss(self, losses: Any, inputs: Any = None) -> None:
        for given in nest.flatten(losses):
            loss = given() if callable(given) else given
            if loss is not None:
                self._losses.append(loss)
                get_default_graph().add_to_collection(GraphKeys.REGULARIZATION_LOSSES, loss)

    def add_update(self, updates: Any, inputs: Any = None) -> None:
        for given in nest.flatten(updates):
            update = given() if callable(given) else given
            self._updates.append(update)
            get_default_graph().add_to_collection(GraphKeys.UPDATE_OPS, update)

    # Calling

    def build(self, input_shape: Any) -> None:
        self.built = True

    def call(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        return inputs

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        graph = self._graph = graph_of(nest.flatten(inputs))
        with graph.as_default():
            own_scope = self._set_scope(kwargs.pop("scope", None))
            reuse = self.built or self._reuse
            with (
                variable_scope(own_scope, reuse=reuse, auxiliary_name_scope=False) as scope,
                graph.scoped(name_prefix=scope.original_name_scope),
            ):
                inputs = nest.map_structure(_symbolic, inputs)
                if self.input_spec:
                    check_inputs(self.name, self.input_spec, inputs)
                if not self.built:
                    self._build_for(inputs)
                if "scope" in _parameter_names(self.call):
                    kwargs["scope"] = scope
                outputs = self.call(inputs, *args, **kwargs)
                if self.activity_regularizer is not None:
                    self._regularize_activity(outputs)
        return outputs

    def apply(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        return self(inputs, *args, **kwargs)

    def _build_for(self, inputs: Any) -> None:
        leaves = nest.flatten(inputs)
        if self._dtype is None and leaves and hasattr(leaves[0], "dtype"):
            self._dtype = leaves[0].dtype.base_dtype.name
        has_shapes = all(hasattr(leaf, "shape") for leaf in leaves)
        self.build(nest.map_structure(lambda leaf: leaf.shape, inputs) if has_shapes else None)
        self.built = True

    def _checked(self, input_shape: Any, ndim: int | None = None, min_ndim: int = 0) -> list[Any]:
        """The sizes of an input that must have this many axes."""
        sizes = TensorShape(input_shape).sizes
        check_shape(self.name, InputSpec(ndim=ndim, min_ndim=min_ndim), sizes)
        return list(sizes or ())

    def _regularize_activity(self, outputs: Any) -> None:
        assert self.activity_regularizer is not None
        for output in nest.flatten(outputs):
            with name_scope("ActivityRegularizer"):
                loss = self.activity_regularizer(output)
                batch_size = apply("Cast", apply("Shape", output)[0], DstT=loss.dtype)
                self.add_loss(loss / batch_size)

    def compute_output_shape(self, input_shape: Any) -> TensorShape:
        raise NotImplementedError


def as_function(kind: type[Layer], shares: bool = True) -> Callable[..., Any]:
    """The function that makes a layer and calls it. It takes the inputs, then the class's
    parameters, then `reuse` if the layer has variables to share.
    """
    own = [p for p in inspect.signature(kind).parameters.values() if p.kind is not p.VAR_KEYWORD]
    plain = inspect.Parameter.POSITIONAL_OR_KEYWORD
    reuse = [inspect.Parameter("reuse", plain, default=None)] if shares else []
    signature = inspect.Signature([inspect.Parameter("inputs", plain), *own, *reuse])

    def function(*args: Any, **kwargs: Any) -> Any:
        given = signature.bind(*args, **kwargs).arguments
        inputs = given.pop("inputs")
        if shares:
            given.update(_reuse=given.pop("reuse", None), _scope=given.get("name"))
        return kind(**given)(inputs)

    function.__signature__ = signature  # type: ignore[attr-defined]
    return function


def _numbered(kind: str) -> str:
    counts = get_default_graph().stores.setdefault("layer names", Counter())
    counts[kind] += 1
    return f"{kind}_{counts[kind]}"


def _symbolic(value: Any) -> Any:
    return convert_to_tensor(value) if isinstance(value, (np.ndarray, float, int)) else value


def _parameter_names(method: Callable[..., Any]) -> tuple[str, ...]:
    code = getattr(inspect.unwrap(method), "__code__", None)
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount] if code else ()
