"""Programs repeat themselves, so what a line lacks can often be seen in one that is like it."""

from __future__ import annotations

import ast
import difflib
import functools
import linecache
import re
from collections.abc import Iterator

from tfrepl.repair.mistakes.names import kinship, likeness, words_of
from tfrepl.repair.mistakes.statements import after
from tfrepl.repair.scene import Place, Proposal, Scene
from tfrepl.source import edits
from tfrepl.source.edits import Splice
from tfrepl.source.uses import Use

TOKEN = re.compile(r"""#.*|"[^"]*"|'[^']*'|\w+|\S""")
_MOST_SIBLINGS = 3
_MAX_LINES = 3000


def tokens_of(line: str) -> list[re.Match[str]]:
    return [each for each in TOKEN.finditer(line) if each[0][0] != "#"]


@functools.lru_cache(maxsize=16)
def _tokenized(file: str) -> list[list[re.Match[str]]]:
    return [tokens_of(line) for line in linecache.getlines(file)[:_MAX_LINES]]


def unlike_its_siblings(scene: Scene, place: Place) -> Iterator[Proposal]:
    use = place.statement
    lines = {each.node.lineno for each, _ in place.expressions()}
    for line in sorted(lines)[:12] if place.weight > 0.15 else ():
        text = edits.line_of(use.file, line)
        own = tokens_of(text)
        words = [each[0] for each in own]
        for ratio, other in _siblings(use.file, line, words):
            theirs = [each[0] for each in other]
            steps = difflib.SequenceMatcher(None, words, theirs, autojunk=False).get_opcodes()
            renamed = {theirs[c]: words[a] for _, a, b, c, d in steps if b - a == d - c == 1}
            for how, a, b, c, d in steps:
                if how == "equal" or not a or b - a == d - c == 1:
                    continue
                borrowed = other[0].string[other[c - 1].end() : other[d - 1].end()] if c else ""
                borrowed = TOKEN.sub(lambda m, new=renamed: new.get(m[0], m[0]), borrowed)  # type: ignore[misc]
                start, end = (len(text[: own[at - 1].end()].encode()) for at in (a, b))
                number = f"Make it like `{other[0].string.strip()}`."
                yield Proposal([Splice(line, start, end, borrowed)], 0.5 * ratio**2, number)


def _siblings(file: str, line: int, words: list[str]) -> list[tuple[float, list[re.Match[str]]]]:
    matcher, found = difflib.SequenceMatcher(None, [], words, autojunk=False), []
    for number, other in enumerate(_tokenized(file), 1):
        matcher.set_seq1([each[0] for each in other])
        if number != line and matcher.quick_ratio() > 0.55 and 0.55 < matcher.ratio() < 1:
            found.append((matcher.ratio(), other))
    return sorted(found, key=lambda each: -each[0])[:_MOST_SIBLINGS]


def missing_sibling(scene: Scene, place: Place) -> Iterator[Proposal]:
    """What is done to one of two like names, such as the training data, and not to the other."""
    use = place.statement
    names = {
        each.text
        for each, _ in place.expressions()
        if isinstance(each.node, ast.Name) and not scene.is_symbolic(each) and scene.asked_of(each)
    }
    for other in _updates(use) if names else ():
        own = other.text.partition("=")[0].partition(".")[0].strip()
        for name in sorted(names - {own}):
            weight = max(likeness(name, own), 1.4 * kinship(name, words_of(own)))
            weight = min(weight, 1.0) if name.lower() != own.lower() else 0.0
            is_alike = type(scene.values.visible(other).get(own)) is type(
                scene.values.visible(other).get(name)
            )
            if weight >= 0.5 and is_alike and scene.definitions.of_name(other, name):
                line = re.sub(rf"\b{own}\b", name, other.text)
                if line.partition("(")[0] not in scene.definitions.project.text(use.file):
                    yield Proposal(after(other, line), 3 * weight**2, f"Add `{line}`.")


def _updates(use: Use) -> Iterator[Use]:
    """The earlier statements of the form `a = f(a)` or `a.reverse()`."""
    for node in use.module.parents:
        if (
            isinstance(node, ast.Assign | ast.Expr)
            and node.lineno == node.end_lineno < use.node.lineno
        ):
            words = [each[0] for each in tokens_of(use.at(node).text)]
            is_update = words[1:2] == ["="] and words.count(words[0]) > 1
            if is_update or words[1:3] in ([".", "reverse"], [".", "sort"]):
                yield use.at(node)
