"""A statement that is needless, that stands in the wrong place, or whose result goes astray."""

from __future__ import annotations

import ast
import textwrap
from collections.abc import Iterator

from tfrepl.diagnose.provenance.in_numpy import RETURNS_NEW
from tfrepl.repair.scene import Place, Proposal, Scene
from tfrepl.source import edits
from tfrepl.source.edits import Splice
from tfrepl.source.uses import Use

_RETURN_NEW = RETURNS_NEW | {"repeat", "batch", "shuffle", "map", "cast", "array", "one_hot"}
_ABOUT_ORDER = [
    "initializer-too-early",
    "uninitialized-variable",
    "uninitialized-resource",
    "invalid-fetch",
    "no-session",
    "wrong-graph",
    "graph-finalized",
    "variable-not-found",
    "checkpoint-key-missing",
    "stale-placeholder",
    "duplicate-graph",
    "queue-not-started",
    "input-exhausted",
]


def indent_of(use: Use) -> str:
    line = edits.line_of(use.file, use.statement.lineno)
    return line[: len(line) - len(line.lstrip())]


def before(use: Use, text: str) -> list[Splice]:
    """Put a statement before the one that holds `use`."""
    return [Splice(use.statement.lineno, 0, 0, textwrap.indent(text, indent_of(use)) + "\n")]


def after(use: Use, text: str) -> list[Splice]:
    line = use.statement.end_lineno
    end = len(edits.line_of(use.file, line).encode())
    return [Splice(line, end, end, "\n" + textwrap.indent(text, indent_of(use)))]


def _lines(use: Use) -> range:
    return range(use.node.lineno, use.node.end_lineno + 1)


def _removal(use: Use) -> list[Splice]:
    return [Splice(line, 0, None, "") for line in _lines(use)]


def _whole(use: Use) -> str:
    return textwrap.dedent("\n".join(edits.line_of(use.file, line) for line in _lines(use)))


def _block(use: Use) -> list[Use]:
    lists = (value for _, value in ast.iter_fields(use.parent) if isinstance(value, list))
    return [use.at(each) for each in next((each for each in lists if use.node in each), [])]


def result_thrown_away(scene: Scene, place: Place) -> Iterator[Proposal]:
    """A call on one of this statement's names, whose result nobody keeps."""
    names = (use for use, _ in place.expressions())
    targets = (each.target for use in names for each in scene.inquiry.definitions_of(use)[:2])
    for reader in (each for target in targets for each in scene.readers(target)):
        call = reader.at(getattr(reader.statement, "value", None))
        if isinstance(reader.statement, ast.Expr) and call.callee in _RETURN_NEW:
            given = call.arguments()
            if reader.node in (given[0].node, given[-1].node):
                splices = edits.wrapping(call.node, f"{reader.text} = ", "")
                yield Proposal(splices, 2.0, f"Keep the result of `{call.callee}`.", call.file)


def result_misused(scene: Scene, place: Place) -> Iterator[Proposal]:
    """An op that is made and not run, and the None of a function that works in place."""
    use, node = place.statement, place.statement.node
    if isinstance(node, ast.Expr) and scene.code.startswith("uninitialized"):
        for name in scene.sessions(use) if use.at(node.value).callee != "run" else ():
            yield Proposal(edits.wrapping(node, f"{name}.run(", ")"), 2.0, "Run it.")
    if isinstance(node, ast.Assign) and use.at(node.value).callee and _is_about_none(scene):
        splices = edits.between(edits.start_of(node), edits.start_of(node.value), "")
        yield Proposal(splices, 0.5, "It works in place, so do not assign its result.")


def missing_return(scene: Scene, place: Place) -> Iterator[Proposal]:
    calls = (use for use, _ in place.expressions() if use.callee and _is_about_none(scene))
    for function in (each for use in calls for each in scene.inquiry.functions_called(use)):
        last = function.at(function.node.body[-1]) if hasattr(function.node, "name") else function
        if isinstance(last.node, ast.Assign):
            splices = after(last, f"return {last.at(last.node.targets[0]).text}")
            yield Proposal(splices, 2.0, "Return the result.", last.file)
        elif isinstance(last.node, ast.Expr):
            splices = edits.wrapping(last.node, "return ", "")
            yield Proposal(splices, 2.0, "Return the result.", last.file)


def _is_about_none(scene: Scene) -> bool:
    return "None" in scene.diagnosis.raised + scene.diagnosis.summary


def needless_statement(scene: Scene, place: Place) -> Iterator[Proposal]:
    use = place.statement
    if isinstance(use.node, ast.Expr | ast.Assign | ast.AugAssign):
        targets = [use.at(each).text for each in getattr(use.node, "targets", ())]
        is_first = targets and not scene.definitions.of_name(use, targets[0].partition("[")[0])
        weight = 0.5 if scene.code in _ABOUT_ORDER else 0.08
        yield Proposal(_removal(use), 0.0 if is_first else weight, "Remove this statement.")


def misplaced_statement(scene: Scene, place: Place) -> Iterator[Proposal]:
    use, weight = place.statement, 0.8 if scene.code in _ABOUT_ORDER else 0.1
    if not isinstance(use.node, ast.Expr | ast.Assign | ast.AugAssign | ast.Return):
        return
    block = _block(use)
    at = [each.node for each in block].index(use.node)

    def indented(indent: str, description: str) -> Proposal:
        old = len(indent_of(use))
        return Proposal([Splice(line, 0, old, indent) for line in _lines(use)], weight, description)

    earlier = block[at - 1] if at else None
    if earlier and isinstance(earlier.node, ast.With | ast.For | ast.If):
        inner = earlier.at(earlier.node.body[0])
        yield indented(indent_of(inner), "Indent it, into the block above.")
    if at == len(block) - 1 > 0 and isinstance(use.parent, ast.With | ast.For | ast.If):
        yield indented(indent_of(use.at(use.parent)), "Move it out of the block.")
    if scene.code not in _ABOUT_ORDER:
        return
    targets = [use.at(each) for each in getattr(use.node, "targets", ())]
    readers = [e.node.lineno for t in targets for e in scene.readers(t) if e.file == use.file]
    first_use = min(readers or [scene.line_of_failure(use) or 0])
    later = [each for each in block[at + 2 :] if each.node.lineno <= first_use]
    elsewhere = [*later[-1:], *block[at + 2 : at + 3], *block[max(at - 2, 0) : at]]
    if isinstance(use.parent, ast.With | ast.For):
        elsewhere.append(use.at(use.parent))
    for order, other in enumerate(elsewhere):
        splices = [*_removal(use), *before(other, _whole(use))]
        description = f"Move this statement to before line {other.node.lineno}."
        yield Proposal(
            splices, weight * (1.5 if other in later[-1:] else 0.4 * 0.8**order), description
        )


def overwritten_name(scene: Scene, place: Place) -> Iterator[Proposal]:
    """A result that takes the name of the node that it came from."""
    for use, _ in place.expressions():
        node = use.node
        if not isinstance(node, ast.Name) or not isinstance(node.ctx, ast.Store):
            continue
        # A name that is read further on, and that nothing defines, was most likely meant.
        undefined = [name for name in scene.undefined(use) if name != node.id]
        for name in undefined[:4]:
            yield Proposal(edits.replacing(node, name), 2.0, f"Assign to `{name}`.")
        if scene.code in ("handle-overwritten", "stale-placeholder", "tensor-as-feed-value"):
            new = f"{node.id}_value"
            readers = [e for e in scene.readers(use) if e.node.lineno > use.statement.end_lineno]
            of_value = [e for e in readers if e.file == use.file and not _is_fetched(e)]
            splices = [s for each in (use, *of_value) for s in edits.replacing(each.node, new)]
            yield Proposal(splices, 1.5, f"Keep the value under another name, `{new}`.")


def _is_fetched(use: Use) -> bool:
    calls = (use.at(each) for each in use.module.ancestors(use.node) if isinstance(each, ast.Call))
    return getattr(next(calls, None), "callee", "") in ("run", "eval")
