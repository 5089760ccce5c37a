"""KGraph: a graph together with what is known of its variables."""

from __future__ import annotations

from typing import Any

from engine.builders.variables.variable import Variable
from engine.core.graph import Graph
from engine.core.op_types import VARIABLES
from engine.core.operation import Operation, Tensor
from engine.library.variable_survey import survey


class KGraph:
    """Imports a GraphDef, or its bytes, under `prefix`, and tracks the graph's variables.

    A variable or an initializer is given as an object of `graph` or by its name there. Lists of
    variables hold them as they were given, and the op where a name was.
    """

    def __init__(self, graph_def: Any, prefix: str = "") -> None:
        from engine.formats.protobuf import protos
        from engine.library.import_graph_def import import_graph_def

        if isinstance(graph_def, (bytes, bytearray, memoryview)):
            graph_def = protos.GraphDef.FromString(bytes(graph_def))
        self._start(Graph())
        with self.graph.as_default():
            import_graph_def(graph_def, name=prefix)

    def _start(self, graph: Graph) -> None:
        self._graph: Graph | None = graph
        # All by the name of the variable's op.
        self._layer_variables: dict[str, Any] = {}
        self._trainable: set[str] = set()
        self._optimizer_variables: dict[str, Any] = {}
        self._regularizers: dict[str, Any] = {}
        self._initializers: dict[str, Operation] = {}
        self._optimizer_assigns: list[Operation] = []
        self._optimizer_assign_adds: list[Operation] = []

    @classmethod
    def from_graph(cls, graph: Graph) -> KGraph:
        """Wrap an existing graph, without a copy, and track all its variables."""
        wrapper = cls.__new__(cls)
        wrapper._start(graph)
        wrapper.track_variables()
        return wrapper

    def track_variables(self) -> None:
        """Add each untracked variable, as the graph's collections or else its structure show it."""
        for op, found in survey(self.graph).items():
            if self._is_tracked(op.name):
                continue
            if found.is_optimizers:
                self._optimizer_variables[op.name] = found.variable
                self._optimizer_assigns += filter(None, [found.initializer])
                continue
            self.add_layer_variable(found.variable, found.is_trainable)
            if found.initializer is not None:
                self._initializers.setdefault(op.name, found.initializer)

    # The graph

    @property
    def graph(self) -> Graph:
        self._check_open()
        assert self._graph is not None
        return self._graph

    @property
    def is_closed(self) -> bool:
        return self._graph is None

    def _check_open(self) -> None:
        if self.is_closed:
            raise RuntimeError("This KGraph is closed, and cannot be used any more.")

    def close(self) -> None:
        self._start(Graph())  # Lets go of everything that points into the graph.
        self._graph = None

    def __enter__(self) -> KGraph:
        self._check_open()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def copy(self) -> KGraph:
        """An independent graph with the same nodes, collections of nodes, and tracking."""
        twin = KGraph(self.graph.as_graph_def())
        twin.graph.seed = self.graph.seed
        moved: dict[Any, Any] = {}

        def move(item: Any) -> Any:
            if item not in moved and isinstance(item, Variable):
                with twin.graph.as_default():
                    moved[item] = Variable.from_proto(item.to_proto())
            return moved[item] if item in moved else twin.graph.as_graph_element(item.name)

        for key in self.graph.collections:
            for item in self.graph.get_collection(key):
                if isinstance(item, (Variable, Tensor, Operation)):
                    twin.graph.add_to_collection(key, move(item))
        twin._layer_variables = {name: move(v) for name, v in self._layer_variables.items()}
        twin._optimizer_variables = {name: move(v) for name, v in self._optimizer_variables.items()}
        twin._initializers = {name: move(op) for name, op in self._initializers.items()}
        twin._optimizer_assigns = [*map(move, self._optimizer_assigns)]
        twin._optimizer_assign_adds = [*map(move, self._optimizer_assign_adds)]
        twin._trainable, twin._regularizers = set(self._trainable), dict(self._regularizers)
        return twin

    def variable_names(self) -> list[str]:
        """The name of every variable op, tracked or not, in graph order."""
        return [op.name for op in self.graph.operations if op.type in VARIABLES]

    def __str__(self) -> str:
        return "\n".join(
            f"Name: {op.name}; Type: {op.type}; Outputs: {len(op.outputs)}"
            for op in self.graph.operations
        )

    # Tracking

    def _op(self, element: Any) -> Operation:
        # A resource variable, and the result of a write to one, mean their `op` and not a read.
        return self.graph.as_operation(element.op if isinstance(element, Variable) else element)

    def _variable_op(self, variable: Any) -> Operation:
        op = self._op(variable)
        if op.type not in VARIABLES:
            raise ValueError(f"{op.name!r} is not a variable: its type is {op.type}.")
        return op

    def _is_tracked(self, name: str) -> bool:
        return name in self._layer_variables or name in self._optimizer_variables

    def _add(self, variable: Any, group: dict[str, Any]) -> str:
        op = self._variable_op(variable)
        if self._is_tracked(op.name):
            raise ValueError(f"The variable {op.name!r} has already been added to this KGraph.")
        group[op.name] = op if isinstance(variable, str) else variable
        return op.name

    def add_layer_variable(self, variable: Any, is_trainable: bool) -> None:
        name = self._add(variable, self._layer_variables)
        if is_trainable:
            self._trainable.add(name)

    def add_optimizer_variable(self, variable: Any) -> None:
        self._add(variable, self._optimizer_variables)

    def add_variable_regularizer(self, variable: Any, regularizer: Any) -> None:
        name = self._variable_op(variable).name
        if name in self._regularizers:
            raise ValueError(f"A regularizer has already been added for the variable {name!r}.")
        self._regularizers[name] = regularizer

    def add_initializer(self, variable_name: str, assign: Any) -> None:
        op, name = self._op(assign), variable_name.removesuffix(":0")
        if name in self._initializers:
            raise ValueError(f"An initializer has already been added for the variable {name!r}.")
        self._initializers[name] = op

    def add_optimizer_variable_initializer(self, assign: Any) -> None:
        self._optimizer_assigns.append(self._op(assign))

    def add_optimizer_variable_assign_add_initializer(self, assign_add: Any) -> None:
        self._optimizer_assign_adds.append(self._op(assign_add))

    def layer_variables(self) -> list[Any]:
        self._check_open()
        return list(self._layer_variables.values())

    def trainable_layer_variables(self) -> list[Any]:
        self._check_open()
        return [v for name, v in self._layer_variables.items() if name in self._trainable]

    def frozen_layer_variables(self) -> list[Any]:
        self._check_open()
        return [v for name, v in self._layer_variables.items() if name not in self._trainable]

    def optimizer_variables(self) -> list[Any]:
        self._check_open()
        return list(self._optimizer_variables.values())

    def is_variable_trainable(self, name: str) -> bool:
        self._check_open()
        return name.removesuffix(":0") in self._trainable

    def variable_regularizer(self, variable: Any) -> Any:
        """The regularizer that was added for a variable, or None."""
        return self._regularizers.get(self._variable_op(variable).name)

    def initializers(self) -> dict[str, Operation]:
        """The op that gives each variable its first value, by name, for those that have one."""
        self._check_open()
        optimizers = {op.inputs[0].op.name: op for op in self._optimizer_assigns if op.inputs}
        return {**self._initializers, **optimizers}

    # Initializing

    def initialize_graph_variables(self, session: Any) -> None:
        self._check_open()
        session.run(list(self._initializers.values()))

    def initialize_optimizer_variables(self, session: Any) -> None:
        """Run the Assigns and then the AssignAdds, one by one, so that each sees those before."""
        self._check_open()
        for op in (*self._optimizer_assigns, *self._optimizer_assign_adds):
            session.run(op)
