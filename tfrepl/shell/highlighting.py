"""Colours what is typed, as a command or as Python, whichever it would be run as."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable

from prompt_toolkit.document import Document
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.lexers import Lexer, PygmentsLexer
from prompt_toolkit.styles import Style

from tfrepl.commands.declare import command_modules
from tfrepl.shell.interpreter import Interpreter

# Only the terminal's own palette is used, so that light and dark themes both stay readable.
STYLE = Style.from_dict(
    {
        "prompt": "bold",
        "position": "ansimagenta bold",
        "command": "ansigreen bold",
        "flag": "ansicyan",
        "pygments.keyword": "ansimagenta bold",
        "pygments.operator.word": "ansimagenta bold",
        "pygments.name.function": "bold",
        "pygments.name.class": "bold",
        "pygments.literal.string": "ansigreen",
        "pygments.literal.number": "ansicyan",
        "pygments.comment": "italic",
        "auto-suggestion": "ansibrightblack",
        # The panes of `layout`. Most are the styles of `tfrepl.render.text`.
        "rule": "ansibrightblack",
        "title": "bold",
        "current": "ansiyellow bold",
        "faint": "ansibrightblack",
        "name": "bold",
        "spec": "ansicyan",
        "warning": "ansiyellow bold",
        "error": "ansired bold",
    }
)

_FLAG = re.compile(r"((?<= )--?[A-Za-z][\w-]*)")


class LineLexer(Lexer):
    """Shows a command word in its own colour, so that a clash with a Python name can be seen."""

    def __init__(self, interpreter: Interpreter) -> None:
        self._interpreter = interpreter

    def lex_document(self, document: Document) -> Callable[[int], StyleAndTextTuples]:
        text = document.text
        if not text:
            return lambda number: []
        word = self._interpreter.read(text).word
        if word not in command_modules() or "\n" in text:
            return python_lexer().lex_document(document)
        end = len(text) - len(text.lstrip()) + len(text.split()[0])
        fragments: StyleAndTextTuples = [("class:command", text[:end])]
        for index, part in enumerate(_FLAG.split(text[end:])):
            fragments.append(("class:flag" if index % 2 else "", part))
        return lambda number: fragments


@functools.cache
def python_lexer() -> Lexer:
    """Made on the first keystroke, so that the first prompt need not wait for Pygments."""
    from pygments.lexers.python import PythonLexer  # type: ignore[import-untyped]

    return PygmentsLexer(PythonLexer)
