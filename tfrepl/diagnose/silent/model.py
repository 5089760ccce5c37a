"""Models that compute something other than what was meant."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from engine.core import provenance, shapes
from engine.core.graph import Graph
from engine.core.keys import GraphKeys
from engine.core.operation import Operation, Tensor
from engine.core.shapes import Shape
from engine.core.values import Array
from engine.runtime.plan import Plan
from engine.runtime.session import Run
from tfrepl.analysis import op_kinds
from tfrepl.analysis.nodes import cached, reach
from tfrepl.analysis.roles import variable_behind
from tfrepl.diagnose import engine_calls, origins
from tfrepl.diagnose.context import Context, location_of_origin
from tfrepl.diagnose.diagnosis import Diagnosis, Fix
from tfrepl.diagnose.replay import real_shapes
from tfrepl.diagnose.silent.registry import Findings, Look, PlanWatch, each_run
from tfrepl.diagnose.variable_history import collected
from tfrepl.diagnose.wording import shape_text
from tfrepl.source.definitions import Definitions
from tfrepl.source.edits import Edit
from tfrepl.source.project import Project
from tfrepl.source.syntax import SourceExpr
from tfrepl.source.uses import use_of

_MAX_LOOKS = 3


@each_run
def suspicious_broadcasts(watch: PlanWatch, first: Run) -> Look | None:
    broadcasts = Broadcasts(first.plan)

    def look(run: Run, values: list[Array]) -> Findings | None:
        return broadcasts.decide(run, watch.context(run)) if broadcasts.undecided else None

    return look if broadcasts.undecided else None


def double_softmaxes(ops: Iterable[Operation], context: Context) -> Iterator[Diagnosis]:
    for op in ops:
        if op.type in op_kinds.SOFTMAX_LOSSES or op.type in ("GreaterEqual", "Abs"):
            activation = op.inputs[0].op
            while activation.type in op_kinds.REARRANGES and activation.inputs:
                activation = activation.inputs[0].op
            if activation.type in ("Softmax", "Sigmoid") and _is_fused_loss(op):
                yield double_softmax(activation, op, context)


def _is_fused_loss(op: Operation) -> bool:
    """The sigmoid losses are made of plain ops, one of which tests the sign of the logits."""
    if op.type in op_kinds.SOFTMAX_LOSSES:
        return True
    is_named = not op.origin and "logistic_loss/" in op.name
    return is_named or engine_calls.by_sigmoid_loss(op.origin)


def double_softmax(activation: Operation, loss: Operation, context: Context) -> Diagnosis:
    kind = activation.type.lower()
    repeated = "sigmoid" if loss.type in ("GreaterEqual", "Abs", "Mul") else "softmax"
    is_draw = loss.type in op_kinds.CLASS_DRAWS
    edit = _with_raw_logits(activation, loss)
    places = [
        context.made(activation, f"the first {kind}"),
        location_of_origin(loss.origin, f"applies a {repeated} itself"),
    ]
    # Where the probabilities are needed too, it is the loss that takes the wrong tensor.
    is_at_loss = edit is not None and places[0] is not None and edit.line != places[0].line
    return Diagnosis(
        "double-softmax",
        f"{context.ref(activation)} is already a {kind}, and `{origins.maker(loss)}` takes it as "
        "raw logits",
        locations=places[::-1] if is_at_loss else places,
        explanation=[
            "A second softmax makes them nearly equal, so the draws hardly follow the model."
            if is_draw
            else f"The loss applies a {repeated} to values that are between 0 and 1 already. It "
            "can then never come near 0, and the gradients are small: training works, but badly."
        ],
        fixes=[
            Fix(
                "Pass the raw logits."
                if is_draw
                else f"Pass the raw logits to the loss, and keep the {kind} for predictions only.",
                edit,
            )
        ],
        nodes=[activation, loss],
        severity="warning",
    )


def _with_raw_logits(activation: Operation, loss: Operation) -> Edit | None:
    """An edit that gives the loss the logits, and leaves every other use its probabilities."""
    call, user = (use_of(provenance.sites(op.origin)) for op in (activation, loss))
    raw = call.argument(0, "logits") if call and call.callee == activation.type.lower() else None
    if call is None or raw is None or user is None:
        return None
    unwrapped = SourceExpr(call.file, call.node).replaced(raw.text)
    if call.parent is user.node or call.at(call.parent).parent is user.node:
        return unwrapped
    targets = getattr(call.parent, "targets", [])
    if len(targets) != 1 or not isinstance(targets[0], ast.Name):
        return None
    definitions = Definitions(Project([call.file, user.file]))
    readers = definitions.readers(call.at(targets[0]))
    given = [each for each in user.arguments() if any(each.node is e.node for e in readers)]
    if not given:
        return None
    if len(readers) == 1:
        return unwrapped
    if not isinstance(raw.node, ast.Name):
        return None
    there, here = (definitions.of_name(use, raw.text) for use in (raw, given[0]))
    is_same = [each.target.node for each in there] == [each.target.node for each in here]
    return SourceExpr(user.file, given[0].node).replaced(raw.text) if is_same else None


class Broadcasts:
    """The ops of a plan that may turn (n,) and (n, 1) into (n, n), until a run tells."""

    def __init__(self, plan: Plan) -> None:
        self.undecided = [op for op in plan.needs if _column_of(op) is not None]
        if self.undecided:
            cleared = _decided(self.undecided[0])
            self.undecided = [op for op in self.undecided if op not in cleared]
        self._looks = 0
        self._fed: list[Shape] | None = None

    def decide(self, run: Run, context: Context) -> Iterator[Diagnosis]:
        """A batch of one tells nothing, so it looks again when the feeds have other shapes."""
        fed: list[Shape] = [value.shape for value in run.feeds]
        if fed == self._fed:
            return
        self._fed, self._looks = fed, self._looks + 1
        real = real_shapes(run)
        ops, self.undecided = self.undecided, []
        for op in ops:
            flat, column = sorted((real.get(t, t.sizes) or () for t in op.inputs), key=len)
            if flat == (1,) and column == (1, 1) and self._looks < _MAX_LOOKS:
                self.undecided.append(op)
                continue
            _decided(op).add(op)
            if len(flat) == 1 and column == (flat[0], 1) and (flat[0] or 0) > 1:
                first = len(real.get(op.inputs[0], op.inputs[0].sizes) or ()) == 2
                if not _is_meant(op, op.inputs[not first], op.inputs[first]):
                    yield _suspicious(op, int(not first), flat[0], context)


def _decided(op: Operation) -> set[Operation]:
    decided: set[Operation] = op.graph.stores.setdefault(_decided, set())
    return decided


def static_broadcasts(ops: Iterable[Operation], context: Context) -> Iterator[Diagnosis]:
    """Those that the static shapes show."""
    for op in ops:
        at_column = _column_of(op)
        if at_column is not None:
            column, flat = op.inputs[at_column], op.inputs[1 - at_column]
            if flat.sizes and column.sizes == (flat.sizes[0], 1):
                yield _suspicious(op, at_column, flat.sizes[0], context)


def _column_of(op: Operation) -> int | None:
    """The position of the input that may be an unmeant (n, 1) beside an (n,)."""
    if op.type not in op_kinds.ELEMENTWISE_PAIRS or op.forward is not None or len(op.inputs) != 2:
        return None
    for position in (0, 1):
        column, flat = op.inputs[position], op.inputs[1 - position]
        if shapes.compatible(flat.sizes, (None,)) and flat.sizes != (1,):
            rows = flat.sizes[0] if flat.sizes else None
            if not shapes.compatible(column.sizes, (rows, 1)) or column.sizes == (1, 1):
                continue
            # Files leave most shapes unknown, and a replay for that would slow every first run.
            is_worth_a_look = op.origin or (flat.sizes and column.sizes and column.sizes[1])
            if is_worth_a_look and not _is_meant(op, column, flat):
                return position
    return None


def _is_meant(combined: Operation, column: Tensor, flat: Tensor) -> bool:
    """Whether the column's axis was added on purpose, or the other operand is no batch at all."""
    op, other = _made_by(column), _made_by(flat)
    if _adds_axis(op) or other.type in ("Range", "LinSpace"):
        return True
    if _rearranged(op) is _rearranged(other):
        return True
    # These are the usual ways to pair all with all, or a batch with a grid of fixed values.
    is_pairing = op.type == "Reshape" and op.inputs[0].rank == 1
    is_pairing |= (
        op.type == other.type
        and op.type in op_kinds.NARROWING
        and combined.type not in op_kinds.DIVISIONS
    )
    is_grid = other.type == "Const" and (column.sizes or ())[:1] == (None,)
    is_grid |= variable_behind(other) is not None
    if not is_pairing and not is_grid:
        return False
    # But a prediction is set against its own target, not against every example's.
    learned = cached(op.graph, _learned)
    if is_grid:
        return not (
            combined.type in op_kinds.DIFFERENCES and op in learned and other not in learned
        )
    return (op in learned) == (other in learned)


def _adds_axis(op: Operation) -> bool:
    if op.type == "Transpose":
        op = op.inputs[0].op
    return op.type in ("ExpandDims", "Pack") or bool(op.attrs.get("new_axis_mask"))


def _rearranged(op: Operation) -> Operation:
    """The op whose values `op` only lays out in another shape."""
    return _made_by(op.inputs[0]) if op.type in ("Reshape", "Squeeze") else op


def _learned(graph: Graph) -> set[Operation]:
    """The trainable variables, and all that is computed from them."""
    return set(reach(collected(graph, GraphKeys.TRAINABLE_VARIABLES), graph.consumers_of))


def _made_by(tensor: Tensor) -> Operation:
    """The op that gave a tensor its shape, looking through those that keep it."""
    op = tensor.op
    for _ in range(32):
        data = [each for each in op.inputs if each.sizes != ()]
        keeps_shape = len(op.inputs) == 1 or op.type in op_kinds.ELEMENTWISE_PAIRS
        if len(data) != 1 or not keeps_shape or data[0].sizes != tensor.sizes:
            break
        op = data[0].op
    return op


def _suspicious(op: Operation, at_column: int, size: int | None, context: Context) -> Diagnosis:
    column, flat = op.inputs[at_column], op.inputs[1 - at_column]
    wide, narrow, square = map(shape_text, ((size, 1), (size,), (size, size)))
    later = reach([op], op.graph.consumers_of)
    reduction = next(
        (each for each in later if each.type in op_kinds.REDUCTIONS and not each.forward), None
    )
    return Diagnosis(
        "suspicious-broadcast",
        f"{context.ref(column)} {wide} and {context.ref(flat)} {narrow} are broadcast to {square}",
        locations=[
            location_of_origin(op.origin, f"{op.type} gives {square}"),
            context.made(column, f"here {wide}"),
            context.made(flat, f"here {narrow}"),
        ],
        explanation=[
            "Every row of one meets every element of the other, not only its own.",
            f"The reduction `{origins.maker(reduction)}` ({context.line(reduction.origin)}) hides "
            "it, so the result has the right shape and the wrong value."
            if reduction
            else "",
        ],
        fixes=[
            f"Drop the axis: `tf.squeeze({context.name(column)}, axis=1)`.",
            f"Or add one to the other side: `{context.name(flat)}[:, None]`.",
        ],
        nodes=[op, column.op, flat.op],
        severity="warning",
    )
