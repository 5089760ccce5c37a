"""Have a trial report when it runs one statement. No line or column moves for that."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import NamedTuple

from tfrepl.source.edits import Edit, start_of
from tfrepl.source.uses import Use

NAME = "__tfrepl_mark__"  # Of a context manager, which the trial puts among the builtins.


class Mark(NamedTuple):
    """A statement. Several may start on one line, as in `if ready: train()`."""

    file: str
    lines: range  # It starts on the last of these on which any does.
    order: int
    among: int


active: Mark | None = None  # Set in a trial, before the program is compiled.


def mark_of(use: Use) -> Mark:
    """The statement that an expression is in."""
    lines = range(use.statement.lineno, use.statement.lineno + 1)
    on_line = _starting_in(use.module.tree, lines)
    return Mark(use.file, lines, on_line.index(use.statement), len(on_line))


def moved(mark: Mark, edits: Sequence[Edit]) -> Mark | None:
    """Where the statement is after these edits. None if they delete its line."""
    line = first = mark.lines.start
    count = 1
    for edit in edits:
        if edit.file != mark.file or edit.line > line:
            continue
        new = [each.strip() for each in edit.new.split("\n")] if edit.new else []
        if edit.line < line:
            first += len(new) - 1
        elif edit.old.strip() in new:
            first += new.index(edit.old.strip())
        else:
            count = len(new)
    return mark._replace(lines=range(first, first + count)) if count else None


def is_marked(file: str) -> bool:
    return active is not None and active.file == file


def apply(tree: ast.AST, file: str) -> None:
    """Put the active mark into a file's tree, unless an edit has taken its statement away."""
    if active is None or active.file != file:
        return
    on_line = _starting_in(tree, active.lines)
    if len(on_line) != active.among or isinstance(on_line[active.order], ast.Pass):
        return
    statement = on_line[active.order]
    blocks = (value for node in ast.walk(tree) for _, value in ast.iter_fields(node))
    block = next(each for each in blocks if isinstance(each, list) and statement in each)
    wrapper = ast.With([ast.withitem(ast.Name(NAME, ast.Load()))], [ast.Pass()])
    ast.fix_missing_locations(ast.copy_location(wrapper, statement))
    at = block.index(statement)
    if hasattr(statement, "body") or isinstance(statement, ast.Match):
        block.insert(at, wrapper)  # Its heading failed. What its body raises is another matter.
    else:
        block[at], wrapper.body = wrapper, [statement]


def _starting_in(tree: ast.AST, lines: range) -> list[ast.stmt]:
    found = [each for each in ast.walk(tree) if isinstance(each, ast.stmt) and each.lineno in lines]
    last = max((each.lineno for each in found), default=0)
    return sorted((each for each in found if each.lineno == last), key=start_of)
