"""What the panes of `layout` hold at one stop, as rows for any size of screen."""

from __future__ import annotations

import linecache
import os

from prompt_toolkit.document import Document
from prompt_toolkit.formatted_text import StyleAndTextTuples

from engine.core.operation import Operation
from tfrepl.analysis.nodes import node_name
from tfrepl.commands.stack import listing
from tfrepl.render.registry import Screen
from tfrepl.render.stepping import display_lines, operand_lines
from tfrepl.render.text import Paragraph, Span, escape, shorten, spans, wrap
from tfrepl.shell.highlighting import python_lexer
from tfrepl.source.frames import SourceLine, made_at
from tfrepl.workspace.displays import Displays
from tfrepl.workspace.files import source_file
from tfrepl.workspace.run_control import RunControl
from tfrepl.workspace.state import Workspace

Lines = list[StyleAndTextTuples]

_MOST_OPS = 50  # On each side of the position.


class Panes:
    def __init__(self, workspace: Workspace) -> None:
        control = self._control = workspace.part(RunControl)
        paused = control.paused
        self._stop = control.describe() if paused else None
        self._displays = self._stop.displays if self._stop else workspace.part(Displays).values()
        self._done, self._ahead = paused.around(_MOST_OPS) if paused else ([], [])
        self._line, self.source_title = _line_to_show(workspace, control)
        self.ops_title = f"ops {paused.label}" if paused else "ops"
        if paused and paused.iteration:
            self.ops_title += f", iteration {', '.join(map(str, paused.iteration))}"

    def source(self, width: int, height: int) -> Lines:
        if self._line is None:
            return [[("class:faint", " Nothing is stopped. `debug FETCH` starts a run.")]]
        file, current = self._line
        last = len(linecache.getlines(file))
        first = max(1, min(current - height // 2, last - height + 1))
        shown = listing(self._control, file, range(first, first + height), self._line)
        texts = [escape(text.expandtabs(4)) for text in shown.lines]
        # The pane is narrow, so the indentation that all its lines share is dropped.
        margin = min((len(text) - len(text.lstrip()) for text in texts if text), default=0)
        rows: Lines = []
        for number, text in enumerate(texts, first):
            code = python_lexer().lex_document(Document(text[margin:]))(0)
            mark = "B" if number in shown.breakpoints else " "
            is_current = number == current
            gutter = f"{number:>{len(str(last))}}{'>' if is_current else ' '}"
            start = [
                ("class:error", mark),
                ("class:current" if is_current else "class:faint", gutter),
                ("", " "),
            ]
            rows.append([*start, *((f"{each[0]} {'bold' * is_current}", each[1]) for each in code)])
        return rows

    def ops(self, width: int, height: int) -> Lines:
        if self._stop is None:
            return [[("class:faint", " No run is paused.")]]

        def row(op: Operation, mark: str, style: str) -> StyleAndTextTuples:
            return [(style, f"{mark} {shorten(escape(node_name(op)), width - 2)}")]

        before = max(height // 2, height - 1 - len(self._ahead))
        rows = [
            row(op, " ", "class:faint")
            for op in self._done[len(self._done) - min(before, len(self._done)) :]
        ]
        node = self._stop.node
        rows.append(row(node, ">", "class:current") if node else [("class:current", "> the end")])
        return [*rows, *(row(op, " ", "") for op in self._ahead)][:height]

    def values(self, width: int, height: int) -> Lines:
        screen = Screen(width)
        operands = self._stop.operands if self._stop else ()
        rows: Lines = []
        for block in (*operand_lines(operands, screen), *display_lines(self._displays, screen)):
            assert isinstance(block, Paragraph | Span)
            lines = wrap(block, width) if isinstance(block, Paragraph) else [spans(block)]
            rows += [[(f"class:{span.style}", span.text) for span in line] for line in lines]
        return rows or [[("class:faint", "  `display EXPR` shows a value here.")]]


def _line_to_show(workspace: Workspace, control: RunControl) -> tuple[SourceLine | None, str]:
    """The paused op's line, until the user chooses a frame of the stack."""
    op, stack = control.paused and control.paused.op, control.stack
    made = op and made_at(op.forward or op)
    if op and made and not control.has_chosen_frame:
        return made, escape(f"{made.place}{', its gradient' if op.forward else ''}")
    if (call := stack.chosen) is not None:
        return call.line, escape(f"{call.line.place}, frame {stack.index}: {call.function}")
    if control.script is not None and (file := source_file(workspace, control.script.name)):
        return SourceLine(file, 0), escape(os.path.basename(file))
    return None, "source"
