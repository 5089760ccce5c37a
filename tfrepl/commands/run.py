"""Commands that compute values, show them and save them."""

from __future__ import annotations

import contextlib
import re
from typing import Annotated, Any

import numpy as np

from engine.core import errors, nest
from engine.core.keys import GraphKeys
from engine.core.operation import Operation, Tensor, TensorLike
from tfrepl.analysis import op_kinds
from tfrepl.analysis.names import born_with, node_of
from tfrepl.analysis.nodes import needed_ops, node_name, op_of
from tfrepl.analysis.phrases import plural, some
from tfrepl.analysis.pixels import as_picture
from tfrepl.analysis.roles import initializer_of, variable_behind
from tfrepl.commands.arguments import ArgumentKind, Fetch, Node, Text, read_path, verbatim
from tfrepl.commands.declare import command, find_command
from tfrepl.commands.parsing import split_subscripts
from tfrepl.errors import CommandError, DataError, UsageError
from tfrepl.render.arrays import Named, ValueList, ValueView
from tfrepl.render.messages import Message
from tfrepl.render.values import as_array, value_spec
from tfrepl.workspace.labels import named
from tfrepl.workspace.looking import look_at
from tfrepl.workspace.resolve import as_tensor, lookup, resolve
from tfrepl.workspace.state import Workspace

Subject = Annotated[str, ArgumentKind(verbatim, complete="node", expression=True)]
SubjectOrFile = Annotated[str, ArgumentKind(verbatim, complete="path", expression=True)]


@command("Run")
def run(workspace: Workspace, *fetch: Fetch) -> ValueList:
    """Run fetches with the standing feeds.

    With no fetch, it runs the outputs of the model's signature, or else its likely outputs. The
    result is `_`: one value, or a list for several fetches.

    > run
    > run loss train
    """
    fetches = list(fetch) or workspace.default_fetches()
    for element in fetches:
        workspace.check_reachable(element)
    with workspace.output.progress("Running"):
        values = workspace.run(fetches)
    workspace.namespace["_"] = values[0] if len(values) == 1 else values
    names = workspace.names()
    shown = [
        workspace.known_value(element) if op_of(element).type == "VarHandleOp" else value  # type: ignore[arg-type]
        for element, value in zip(fetches, values)
    ]
    return ValueList([named(workspace, names, *pair) for pair in zip(fetches, shown)])


@command("Run")
def init(workspace: Workspace, *name: Node, all_: bool = False) -> Message:
    """Initialize the variables that have no value yet, and the lookup tables.

    Restored and trained values stay as they are, unless you name their variables.

    --all: Initialize every variable afresh.
    > init
    > init dense/*
    """
    everything = [op for op in workspace.graph.operations if op.type in op_kinds.VARIABLES]
    chosen = [op for op in everything if all_ or not workspace.is_initialized(op)]
    if name:
        chosen = list(dict.fromkeys(filter(None, map(variable_behind, name))))
        if not chosen:
            raise CommandError(f"`{name[0].name}` is a {name[0].type}, not a variable.")
    initializers = {op: found for op in chosen if (found := initializer_of(op))}
    lacking = [op.name for op in chosen if op not in initializers]
    if lacking and not initializers:
        advice = "`load PATH --checkpoint C` restores saved values."
        raise CommandError(f"The graph has no initializer for {some(lacking)}.", advice)
    if lacking:
        workspace.output.warn(f"The graph has no initializer for {some(lacking)}.")

    with workspace.output.progress("Initializing"):
        for group in _in_order(initializers):
            workspace.run(group)
        tables = 0 if name else _initialize_tables(workspace)
    done = [plural(len(initializers), "variable")] * bool(initializers)
    done += [plural(tables, "table")] * bool(tables)
    text = f"Initialized {' and '.join(done)}." if done else "Nothing needs initializing."
    if not name and (kept := len(everything) - len(chosen)):
        text += f" {plural(kept, 'variable')} already had a value; `init --all` starts afresh."
    return Message(text, {"initialized": list(initializers)})


def _in_order(initializers: dict[Operation, Operation]) -> list[list[Operation]]:
    """One group of those that start from nothing, then each that starts from other variables."""
    later = [
        assignment
        for assignment in initializers.values()
        if any(op in initializers for op in needed_ops([assignment.inputs[1].op]))
    ]
    first = list(dict.fromkeys(initializers.values()).keys() - later)
    first.sort(key=lambda op: op.index)
    return [first] * bool(first) + [[assignment] for assignment in later]


def _initialize_tables(workspace: Workspace) -> int:
    count = 0
    for initializer in workspace.graph.get_collection(GraphKeys.TABLE_INITIALIZERS):
        # Loading has seen to a model's own tables. One that is filled already objects.
        if workspace.loaded.model is None or op_of(initializer).origin:
            with contextlib.suppress(errors.FailedPreconditionError):
                workspace.run([initializer])
                count += 1
    return count


@command("Run", usage="show NAME[SLICE] [--hist] [--image]", paged=True, looks=True)
def show(
    workspace: Workspace, name: Text, *, hist: bool = False, image: bool = False
) -> ValueView | ValueList:
    """Show a value: its shape, dtype, range, mean, outline and NaN count, then its elements.

    It is the value that the paused run or the last one gave it. If there is none, a preview is
    computed and marked so, which changes nothing. NAME may also be a Python array, such as `_`.

    --hist: Draw a histogram.
    --image: Draw it as a picture. A batch, or many channels, becomes a grid.
    > show logits[0, :5]
    > show conv1/weights --hist
    """
    subjects = _subjects(workspace, name)
    if len(subjects) > 1 and not (hist or image):
        return ValueList(subjects)
    if len(subjects) > 1:
        raise CommandError(f"`{name}` gives {len(subjects):,} values, and a drawing takes one.")
    array = as_array(subjects[0].value)
    if (hist or image) and (array is None or array.dtype.kind == "O"):
        raise CommandError(f"`{name}` cannot be drawn: it is not an array of numbers.")
    try:
        return ValueView(
            subjects[0], hist, as_picture(array) if image and array is not None else None
        )
    except ValueError as error:
        raise CommandError(f"`{name}` cannot be drawn: {error}.") from None


@command("Run", usage="save NAME... FILE [--force]", looks=True)
def save(workspace: Workspace, name: Subject, *file: SubjectOrFile, force: bool = False) -> Message:
    """Save a value as `.npy`, `.npz`, `.csv` or `.png`.

    The value is the one that `show` gives, slices included. An `.npz` file takes several, under
    their graph names. Put quotes around a FILE that has spaces.

    --force: Replace FILE even if it belongs to the open model, or is of another kind.
    > save logits out.npy
    > save logits labels batch.npz
    > save */weights weights.npz
    """
    from tfrepl.commands.export import guard_file
    from tfrepl.datafiles.writing import format_of, write_arrays

    if not file:
        raise UsageError("`save` needs FILE.", find_command("save").usage)
    path = read_path(workspace, file[-1])
    arrays = {}
    try:
        kind = format_of(path)
        if len(file) > 1 and kind != "npz":
            advice = "If the file's name has spaces, put quotes around it."
            raise DataError("only an .npz file holds several values.", advice)
        if not force:
            guard_file(workspace, path, kind)
        for word in (name, *file[:-1]):
            for subject in _subjects(workspace, word):
                if (array := as_array(subject.value)) is None:
                    raise DataError(f"`{subject.label}` is not an array.")
                arrays[subject.name] = array
                if subject.note:
                    workspace.output.warn(f"`{subject.label}`: {subject.note}", "note")
        notes = write_arrays(path, arrays)
    except DataError as error:
        raise CommandError(
            f"Cannot save `{path}`: {error}", *error.fixes, code=error.code
        ) from None
    specs = [f"`{key}` {value_spec(array)}" for key, array in arrays.items()]
    what = specs[0] if len(specs) == 1 else plural(len(specs), "array")
    text = "; ".join([f"Saved {what} to {path}", *notes])
    return Message(text, {"file": path, "names": list(arrays)})


def _subjects(workspace: Workspace, text: str) -> list[Named]:
    """The values that `text` names. Subscripts apply to a tensor's value, and so add no nodes."""
    base, subscripts = split_subscripts(text)
    if subscripts and base not in workspace.namespace and born_with(workspace.graph, text):
        base, subscripts = text, []  # The subscript is part of the name: `layers['h1']`.
    found, note = _find(workspace, base), ""
    for subscript in subscripts:
        if isinstance(found, TensorLike):
            found, note = look_at(workspace, found.as_graph_element())
        try:
            found = workspace.evaluate(f"_value{subscript}", _value=found)
        except (LookupError, TypeError) as error:
            what = value_spec(found) or f"a {type(found).__name__}"
            raise CommandError(f"`{subscript}` does not fit {what}: {error}.") from None

    leaves = nest.flatten(found) if not isinstance(found, dict) else list(found.values())
    if leaves and all(isinstance(leaf, TensorLike | Operation) for leaf in leaves):
        tensors = [_tensor_of(leaf) for leaf in leaves]
        names = workspace.names()
        with workspace.output.progress("Computing"):
            values = [named(workspace, names, each, *look_at(workspace, each)) for each in tensors]
        return (
            _with_births(workspace, text, tensors[0].op, values[0]) if len(values) == 1 else values
        )
    if isinstance(found, list | tuple) and any(isinstance(item, np.ndarray) for item in found):
        return [Named(f"{text}[{i}]", f"{text}[{i}]", item) for i, item in enumerate(found)]
    value = np.asarray(found) if isinstance(found, list | tuple) else found
    return [Named(text, text, value, note)]


def _with_births(workspace: Workspace, text: str, op: Operation, value: Named) -> list[Named]:
    """Label a node with the name that it was born with, or tell of others that were."""
    is_local_name = text.isidentifier() and text not in workspace.namespace
    born = born_with(workspace.graph, text) if is_local_name or "." in text else []
    if op in born:
        return [value._replace(label=text) if value.label == value.name else value]
    is_hidden = text in workspace.namespace and node_of(workspace.namespace[text]) is None
    if is_hidden and workspace.is_halted and op.name == text:
        workspace.output.warn(f"This is the node. `p {text}` gives the Python variable.", "note")
    if born and is_local_name and (variable_behind(op) or op) not in born:
        others = some([f"`{node_name(each)}`" for each in born])
        workspace.output.warn(f"Your code also gave the name `{text}` to {others}.", "note")
    return [value]


def _tensor_of(leaf: TensorLike | Operation) -> Tensor:
    return leaf.as_graph_element() if isinstance(leaf, TensorLike) else as_tensor(leaf)


def _find(workspace: Workspace, text: str) -> Any:
    """As a NAME, except that any Python value will do."""
    held = workspace.namespace.get(text)
    elements = lookup(workspace, text, births=held is None)
    if isinstance(held, list | tuple | dict) or (held is not None and not elements):
        return held
    if not elements and re.search(r"[ (\[]|^[\d.]+$", text):
        return workspace.evaluate(text)
    elements = elements or resolve(workspace, text)
    return elements[0] if len(elements) == 1 else [e for e in elements if isinstance(e, Tensor)]
