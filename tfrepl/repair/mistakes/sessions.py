"""What a run needs and nobody gave it: a feed, an initializer, queue runners, or reuse."""

from __future__ import annotations

import ast
from collections.abc import Iterator

import numpy as np

from engine.core import provenance, shapes
from engine.core.faults import MissingFeeds, UninitializedResource
from engine.core.operation import Operation, Tensor
from tfrepl.analysis import op_kinds
from tfrepl.analysis.names import node_of
from tfrepl.diagnose.provenance.inquiry import feeds_given_to
from tfrepl.diagnose.provenance.trail import trail
from tfrepl.repair.mistakes.names import kinship, likeness, words_of
from tfrepl.repair.mistakes.statements import after, before
from tfrepl.repair.scene import Proposal, Scene, shape_of
from tfrepl.source import edits
from tfrepl.source.syntax import name_key
from tfrepl.source.uses import Use, use_of


def missing_feed(scene: Scene) -> Iterator[Proposal]:
    fault, call = scene.context.failure.fault, scene.inquiry.here
    if not isinstance(fault, MissingFeeds) or call is None or not isinstance(call.node, ast.Call):
        return
    given = feeds_given_to(call)
    feeds = trail(scene.inquiry, given)[-1] if given else call
    missing = fault.placeholders[:4]
    choices = [sorted(_entries(scene, feeds, op), key=lambda e: -e[1])[:6] for op in missing]
    if given is None:
        for name in scene.names(call, lambda value: isinstance(value, dict)):
            splices = edits.with_keyword(call.node, "feed_dict", name)
            yield Proposal(splices, 2.0, f"Feed `{name}`.", call.file)
    for entry, weight in choices[0] if all(choices) else ():
        taken = entry.partition(": ")[2]
        rest = (
            next((e for e, _ in each if not e.endswith(f": {taken}")), each[0][0])
            for each in choices[1:]
        )
        weight *= 0.3 ** (len(choices) - 1) if given else 1.0  # Seldom are several forgotten.
        text = ", ".join([entry, *rest])
        if isinstance(feeds.node, ast.Dict) and feeds.node.values:
            splices = edits.wrapping(feeds.node.values[-1], "", f", {text}")
        elif given is None:
            splices = edits.with_keyword(call.node, "feed_dict", f"{{{text}}}")
        else:
            feeds, splices = given, edits.wrapping(given.node, "{**", f", {text}}}")
        yield Proposal(splices, weight, f"Feed `{text}`.", feeds.file)


def _entries(scene: Scene, feeds: Use, op: Operation) -> Iterator[tuple[str, float]]:
    """`key: value` for a placeholder, as other runs feed it, or from a name that suits it."""
    tensor, name = op.outputs[0], scene.context.name(op)
    others = list(_fed_elsewhere(scene, name))
    named = scene.named_values(feeds)
    keys = [each for each, value in named if node_of(value) is op] or [name]
    plan = scene.context.run.plan.needs if scene.context.run else ()
    trains = any(each.type in op_kinds.OPTIMIZER_UPDATES for each in plan)
    is_setting = not tensor.sizes and (tensor.sizes == () or not _is_data(tensor))
    for value in others:
        is_near = abs(value.node.lineno - feeds.node.lineno) < 15 and value.file == feeds.file
        is_off = scene.value(value) in (1, 0) if is_setting and _is_scalar(scene, value) else False
        # What switches dropout off is for measuring, and what does not is for training.
        factor = 0.2 if is_setting and is_off == trains else 1.0
        yield f"{keys[0]}: {value.text}", factor * (2.0 if is_near else 1.5)
    if is_setting:
        for text, weight in _usual_values(tensor, name, trains):
            yield f"{keys[0]}: {text}", weight
    for other, value in named:
        is_array = isinstance(value, np.ndarray) and shapes.compatible(
            shape_of(value), tensor.sizes
        )
        is_list = isinstance(value, list | tuple) and bool(tensor.sizes)
        is_number = is_setting and isinstance(value, type(np.zeros((), tensor.dtype.numpy).item()))
        if is_list or is_number or (is_array and not is_setting):
            beside = words_of(
                " ".join([name, *map(ast.unparse, getattr(feeds.node, "values", ()))])
            )
            weight = (0.4 + 2 * likeness(name.rpartition(".")[2], other) ** 2) * 2.5 ** kinship(
                other, beside
            )
            yield f"{keys[0]}: {other}", weight * (0.2 if is_setting and not trains else 1.0)


def _is_data(tensor: Tensor) -> bool:
    return any(op.type in op_kinds.WEIGHTED_LAYERS for op in tensor.consumers())


def _is_scalar(scene: Scene, use: Use) -> bool:
    return isinstance(scene.value(use), int | float)


def _usual_values(tensor: Tensor, name: str, trains: bool) -> Iterator[tuple[str, float]]:
    if tensor.dtype.is_bool:
        yield str(trains), 2.2
    elif tensor.dtype.is_floating:
        word = name.lower()
        is_rate = "keep" not in word and ("drop" in word or "rate" in word)
        yield ("0.5", 0.5) if trains else ("0.0" if is_rate else "1.0", 2.2)
        yield "1.0", 0.3


def _fed_elsewhere(scene: Scene, name: str) -> Iterator[Use]:
    key = name_key(name) if "[" not in name else name.partition("[")[0]
    for read in scene.definitions.project.reads(key):
        entry = read.at(read.parent) if "[" in name else read
        table = entry.parent
        is_same = "[" not in name or ast.unparse(entry.node) == name
        if is_same and isinstance(table, ast.Dict) and entry.node in table.keys:
            yield entry.at(table.values[table.keys.index(entry.node)])


def missing_setup(scene: Scene) -> Iterator[Proposal]:
    run, call = scene.context.run, scene.inquiry.here
    if run is None or call is None:
        return
    opened = use_of(provenance.sites(run.session.origin))
    spots = [(each, before, 0.8 * 0.9**at) for at, each in enumerate(_outermost_statements(call))]
    if opened is not None and isinstance(opened.statement, ast.With):
        spots.append((opened.at(opened.statement.body[0]), before, 1.0))
    elif opened is not None:
        spots.append((opened, after, 1.0))
    # Each pass of an outer loop may be meant to start the input again.
    loops = [e for e in call.module.ancestors(call.node) if isinstance(e, ast.For | ast.While)]
    inner = [(call.at(each), before, 1.0) for each in loops[:-1]]
    if scene.code in ("input-exhausted", "uninitialized-resource"):
        spots = inner + spots * (scene.code != "input-exhausted")
    for spot, put, weight in spots:
        sessions = scene.sessions(spot) or [each for each in [_session_made_by(spot)] if each]
        for session in sessions[:2]:
            for line, factor in _setups(scene, spot, session):
                yield Proposal(put(spot, line), weight * factor, f"Add `{line}`.", spot.file)


def _session_made_by(use: Use) -> str:
    targets = getattr(use.statement, "targets", ())
    return use.at(targets[0]).text if targets else ""


def _outermost_statements(call: Use) -> Iterator[Use]:
    """In each function on the way to a call, the statement or the outermost loop that holds it."""
    for use in reversed([call, *call.callers()]):
        inside = [e for e in use.module.ancestors(use.node) if use.at(e).scope is use.scope]
        loops = [each for each in inside if isinstance(each, ast.For | ast.While)]
        yield use.at(loops[-1] if loops else use.statement)


def _setups(scene: Scene, spot: Use, session: str) -> Iterator[tuple[str, float]]:
    tf, fault = scene.alias(spot, "tensorflow", "engine"), scene.context.failure.fault
    named = scene.named_values(spot)
    if scene.code in ("uninitialized-variable", "initializer-too-early"):
        is_local = "local_variables" in " ".join(each.description for each in scene.diagnosis.fixes)
        kind = "local" if is_local else "global"
        # If one of that kind has run, it is likelier to be wrong than another to be missing.
        has_run = not is_local and "The initializer that ran" in " ".join(
            scene.diagnosis.explanation
        )
        weight = 0.3 if has_run or scene.code == "initializer-too-early" else 1.5
        yield f"{session}.run({tf}.{kind}_variables_initializer())", weight
        for name, value in named:
            if isinstance(value, Operation) and value.type == "NoOp" and "init" in value.name:
                yield f"{session}.run({name})", weight
            elif type(value).__name__ == "Saver":
                yield from _restores(scene, name, session)
    elif scene.code == "queue-not-started":
        coordinators = [name for name, value in named if type(value).__name__ == "Coordinator"]
        yield f"{tf}.train.start_queue_runners({', '.join([session, *coordinators[:1]])})", 2.0
    elif isinstance(fault, UninitializedResource) and fault.kind == "table":
        yield f"{session}.run({tf}.tables_initializer())", 2.0
    elif isinstance(fault, UninitializedResource) or scene.code == "input-exhausted":
        for name, value in named:
            if hasattr(type(value), "get_next"):
                yield f"{session}.run({name}.initializer)", 2.0
            elif isinstance(value, Operation) and value.type == "MakeIterator":
                yield f"{session}.run({name})", 1.5


def _restores(scene: Scene, saver: str, session: str) -> Iterator[tuple[str, float]]:
    """Trained values are likelier meant than new ones, if some have been saved by now."""
    was_saved = "another session" in " ".join(scene.diagnosis.explanation)
    for call in scene.definitions.project.calls("save"):
        targets = getattr(call.statement, "targets", ())
        path = call.at(targets[0]) if targets else call.argument(1, "save_path")
        if path is not None:
            yield f"{saver}.restore({session}, {path.text})", 4.0 if was_saved else 0.5


def missing_reuse(scene: Scene) -> Iterator[Proposal]:
    call = scene.inquiry.here
    if (
        scene.code not in ("variable-exists", "duplicate-graph", "checkpoint-key-missing")
        or not call
    ):
        return
    for use in (call, *call.callers()):
        if tf := scene.alias(use, "tensorflow", "engine"):
            lines = (f"{tf}.get_variable_scope().reuse_variables()", f"{tf}.reset_default_graph()")
            for line in lines:
                yield Proposal(before(use, line), 0.5, f"Add `{line}`.", use.file)
