"""Giving a model's variables their saved values, and running its init op, with nothing else."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from engine.core import dtypes, errors, shapes
from engine.core.graph import PRODUCER, Graph
from engine.core.keys import GraphKeys
from engine.core.op_types import PLACEHOLDERS
from engine.core.operation import Operation
from engine.core.registry import Effect
from engine.core.state import State, VariableCell
from engine.core.values import Array
from engine.formats import limits, sniff
from engine.formats.checkpoints import files as checkpoint_files
from engine.formats.checkpoints import slices
from engine.formats.checkpoints.reader import Checkpoint
from engine.formats.checkpoints.v2 import shards_on_disk
from engine.formats.errors import COPY_AGAIN, ModelError
from engine.formats.graphs import import_graph
from engine.formats.graphs.opaque import listing
from engine.formats.protobuf import protos, tensors
from engine.formats.protobuf.protos import Message
from engine.library.loading.model import Report, counted
from engine.library.saving import stored_variables
from engine.ops.saving.checkpoints import RESTORE_OPS
from engine.runtime.session import Session

_TABLE_READERS = frozenset({"InitializeTableFromTextFile", "InitializeTableFromTextFileV2"})
_TABLE_FILLERS = ("InitializeTable", "LookupTableImport")
_CANDIDATES = 8  # How many checkpoints beside a graph are tried for a fit.


def open_whole(prefix: str) -> Checkpoint:
    """Open a checkpoint, and see that all its files are there. Raises ModelError."""
    index = f"{prefix}.index"
    if not checkpoint_files.checkpoint_exists(prefix):
        if shards_on_disk(prefix):
            raise ModelError(prefix, f"its index, {index}, is missing", "Get that file too.")
        raise ModelError(prefix, "there is no such checkpoint", "Check the path.")
    try:
        checkpoint = checkpoint_files.open_checkpoint(prefix)
    except errors.OpError as error:
        raise _explained(prefix, [index, prefix], error) from None
    if not checkpoint.saved:
        raise ModelError(prefix, "it lists no tensors", "An index must keep its name, NAME.index.")
    return checkpoint


def check_files(checkpoint: Checkpoint) -> None:
    try:
        checkpoint.check_files()
    except errors.NotFoundError:
        absent = listing([path for path in checkpoint.files if not os.path.exists(path)])
        cause = f"its shard {absent} is missing"
        raise ModelError(checkpoint.prefix, cause, "Get that file too.") from None
    except errors.OpError as error:
        raise _explained(checkpoint.prefix, checkpoint.files, error) from None


def _explained(prefix: str, files: Sequence[str], error: errors.OpError) -> ModelError:
    """A file that seems damaged is often something else altogether, such as an LFS pointer."""
    for path in filter(os.path.isfile, files):
        if refusal := sniff.placeholder_refusal(path):
            return refusal
    return ModelError(prefix, error.message, COPY_AGAIN)


class _UnreadCell(VariableCell):
    """A variable whose value stays in its checkpoint until it is first used."""

    def __init__(self, state: State, op: Operation, checkpoint: Checkpoint, key: str) -> None:
        super().__init__(state, op)
        self._read = functools.partial(checkpoint.read, key)

    @functools.cached_property
    def value(self) -> Array:  # type: ignore[override]
        return self._read()


def as_variables(checkpoint: Checkpoint, session: Session, prefix: str, report: Report) -> None:
    """Stand in for the graph that a checkpoint lacks, with one variable for each tensor."""
    nodes, keys, skipped = protos.GraphDef(versions={"producer": PRODUCER}), {}, []
    for key, saved in checkpoint.saved.items():
        name = key.encode(errors="replace").decode().replace(":", "_")
        if name in keys or saved.dtype in (dtypes.variant, dtypes.resource, dtypes.unknown):
            skipped.append(key)
            continue
        keys[name] = key
        node = nodes.node.add(name=name, op="VariableV2")
        node.attr["dtype"].type = int(saved.dtype)
        tensors.write_shape(node.attr["shape"].shape, saved.shape)
    for name, op in import_graph.import_graph(session.graph, nodes, prefix=prefix).items():
        session.state.resources[State.key_of(op)] = _UnreadCell(
            session.state, op, checkpoint, keys[name]
        )
    report.notes.append("There is no graph, so each saved tensor is shown as a variable.")
    if skipped:
        report.warnings.append(f"These saved tensors cannot be shown: {listing(skipped)}.")


class Restoration:
    """Restores one graph's variables. It sets them directly, unless the graph must do it itself."""

    def __init__(self, session: Session, meta: Message, prefix: str, report: Report) -> None:
        self._session = session
        self._report = report
        self._filename = prefix + meta.saver_def.filename_tensor_name
        graph = session.graph
        self._restore_op = graph.by_name.get(prefix + meta.saver_def.restore_op_name.split(":")[0])
        self.variables = _variables(graph)
        # The graph's own restore nodes know the names that differ, and the slices.
        own = stored_variables.wanted_by(self._restore_op) if self._restore_op else []
        wanted = {
            item.variable: item for item in (*stored_variables.wanted_in(graph.operations), *own)
        }
        sliced = _slices_in_collection(graph, prefix)
        self._requests = {
            op: (wanted[op].key, wanted[op].spec)
            if op in wanted
            else sliced.get(op, (op.name[len(prefix) :], ""))
            for op in self.variables
        }
        self._expected = {item.variable for item in own} or set(self.variables)
        self.runs_graph = self._restore_op is not None and any(
            op.definition.calls
            or op.type.startswith(("LookupTableImport", "CudnnRNN", "BoostedTrees"))
            for op in stored_variables.ancestors(self._restore_op)
        )

    def best_fit(self, prefixes: Sequence[str]) -> str | None:
        """The first of the checkpoints that hold the most of the variables."""
        best, most = None, 0
        for prefix in prefixes[:_CANDIDATES]:
            with contextlib.suppress(errors.OpError):
                checkpoint = checkpoint_files.open_checkpoint(prefix)
                count = sum(not self._shape_error(op, checkpoint) for op in self.variables)
                if count > most:
                    best, most = prefix, count
        return best

    def restore(self, checkpoint: Checkpoint) -> None:
        if self.runs_graph:
            assert self._restore_op is not None
            feed = {self._filename: checkpoint.prefix}
            if failure := run_confined(self._session, self._restore_op.name, feed):
                if self._restore_op.definition.calls:
                    self._report.warnings.append(f"The variables were not restored: {failure}")
                    return
                self._report.warnings.append(f"Only plain variables could be restored: {failure}")
                self._assign_all(checkpoint)
        else:
            self._assign_all(checkpoint)
        restored = sum(self._session.state.variable(op).value is not None for op in self.variables)
        self._report.notes.append(
            f"Restored {restored:,} of {counted(len(self.variables), 'variable')} from "
            f"{checkpoint.prefix}. --checkpoint chooses another."
        )

    def _assign_all(self, checkpoint: Checkpoint) -> None:
        misfits, damage = [], []
        for op, (key, spec) in self._requests.items():
            if misfit := self._shape_error(op, checkpoint):
                if op in self._expected:
                    misfits.append(f"{op.name} ({misfit})")
                continue
            try:
                value = checkpoint.read(key, slices.parse_spec(spec)[1] if spec else None)
            except errors.OpError as error:
                damage.append(f"{op.name} was not restored. {error.message}. {COPY_AGAIN}")
            else:
                self._session.state.variable(op).assign(value)
        if misfits:
            self._report.warnings.append(f"Not restored: {listing(misfits, 5)}.")
        self._report.warnings += damage[:3]
        if len(damage) > 3:
            self._report.warnings.append(f"{len(damage) - 3} more variables are damaged.")

    def _shape_error(self, variable: Operation, checkpoint: Checkpoint) -> str:
        key, spec = self._requests[variable]
        saved = checkpoint.saved.get(key)
        if saved is None:
            return "not in the checkpoint"
        try:
            shape = slices.parse_spec(spec)[0] if spec else stored_variables.value_shape(variable)
        except ValueError as error:
            return str(error)
        if saved.dtype is not stored_variables.value_dtype(variable) or not shapes.compatible(
            shape, saved.shape
        ):
            return f"saved as {saved.dtype.name} {shapes.as_text(saved.shape)}"
        return ""


def _slices_in_collection(graph: Graph, prefix: str) -> dict[Operation, tuple[str, str]]:
    """The key and the slice of each part of a partitioned variable, for a graph with no saver."""
    return {
        stored_variables.storage_of(part).op: (
            stored_variables.default_key(part).removeprefix(prefix),
            spec,
        )
        for part in graph.get_collection(GraphKeys.GLOBAL_VARIABLES)
        if (spec := stored_variables.slice_spec(part))
    }


def _variables(graph: Graph) -> list[Operation]:
    """One node for each variable: several handles may share one."""
    ops = filter(stored_variables.is_variable, reversed(graph.operations))
    return sorted({State.key_of(op): op for op in ops}.values(), key=lambda op: op.index)


def fill_tables(session: Session, assets: Mapping[str, str], report: Report) -> None:
    """For a graph with no init op: fill the lookup tables whose contents the model holds."""
    filled, from_files = 0, []
    for op in session.graph.operations:
        if not op.type.startswith(_TABLE_FILLERS) or op.definition.kernel is None:
            continue
        if op.type in _TABLE_READERS and op.inputs[1].name not in assets:
            from_files.append(op.name)
        elif op.type in _TABLE_READERS or not any(
            map(_comes_from_outside, stored_variables.ancestors(op))
        ):
            if failure := run_confined(session, op.name, assets):
                report.warnings.append(f"The table initializer {op.name} was skipped: {failure}")
            filled += not failure
    if filled:
        report.notes.append(f"Filled {counted(filled, 'lookup table')}.")
    if from_files:
        report.warnings.append(
            "Some lookup tables are empty, since they are read from files outside the model. "
            f"With --allow-io, running these fills them: {listing(from_files)}."
        )


def _comes_from_outside(op: Operation) -> bool:
    return op.type in RESTORE_OPS or op.type in PLACEHOLDERS


def run_confined(session: Session, target: str, feeds: Mapping[str, str]) -> str:
    """Run a model's own op, letting it read only the files in `feeds`. Return why it failed."""
    options = protos.RunOptions(timeout_in_ms=limits.INIT_MILLISECONDS)
    try:
        op = session.graph.as_operation(target)
        needed = stored_variables.ancestors(op)
        if not any(each.type in RESTORE_OPS for each in needed):  # Else a checkpoint holds them.
            _check_sizes(needed)
        with _confined(session.state, {os.fsencode(path) for path in feeds.values()}):
            session.run_unobserved(op, feeds, options)
    except errors.OpError as error:
        return error.message
    except (KeyError, ValueError, TypeError) as error:  # The file names a node that it lacks.
        return str(error)
    return ""


def _check_sizes(ops: Sequence[Operation]) -> None:
    """Opening must not make a vast tensor out of a few bytes. The user can still ask for it."""
    constants = (op.attrs["value"] for op in ops if op.type == "Const" and op.definition.kernel)
    stored = [value.size for value in constants if any(value.strides)]
    limit = max([limits.INIT_ELEMENTS, *stored])
    for op in ops:
        count = max((shapes.element_count(each.sizes) or 0 for each in op.outputs), default=0)
        if count > limit and op.definition.effects in (Effect.PURE, Effect.RANDOM):
            raise limits.LimitError(
                f"{op.name} makes {count:,} values, past the limit of {limit:,} for opening a "
                "model. Run it yourself if you trust it."
            )


@contextlib.contextmanager
def _confined(state: State, paths: set[bytes]) -> Iterator[None]:
    def guard(op: Operation, operands: Sequence[Any]) -> None:
        if op.definition.effects & (Effect.FILES | Effect.PYTHON):
            position = 1 if op.type in _TABLE_READERS else 0 if op.type in RESTORE_OPS else None
            if position is None or not paths.issuperset(operands[position].flat):
                message = f"{op.name} ({op.type}) reaches outside the model's own files."
                raise errors.PermissionDeniedError(message=message)

    was_muted, state.muted = state.muted, True
    state.guards.append(guard)
    try:
        yield
    finally:
        state.guards.remove(guard)
        state.muted = was_muted
