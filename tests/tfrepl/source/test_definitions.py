"""Which statements can have given a name its value."""

import ast
import linecache
import textwrap

import pytest

from tfrepl.source import edits
from tfrepl.source.definitions import Definitions
from tfrepl.source.project import Project
from tfrepl.source.syntax import module_of
from tfrepl.source.uses import Use


@pytest.fixture
def written(tmp_path):
    def written(source):
        file = tmp_path / "script.py"
        file.write_text(textwrap.dedent(source))
        linecache.checkcache(str(file))
        return str(file)

    return written


@pytest.mark.parametrize(
    ("source", "values"),
    [
        ("a = 1; a = 2; probe(a)", ["2"]),
        ("a = 1\nif c:\n  a = 2\nprobe(a)", ["2", "1"]),
        ("a = 1\nif c:\n  a = 2\nelse:\n  probe(a)", ["1"]),
        ("a = 1\nfor i in r:\n  probe(a)\n  a = 2", ["1", "2"]),
        ("a = 1\nprobe(a)\na = 2", ["1"]),
        ("a = 1\ndef f(a=3):\n  probe(a)\nf(2); f()", ["2", "3"]),
        ("def f():\n  probe(a)\ndef g():\n  a = 5\na = 1", ["1"]),
        ("a = 1\n[probe(a) for a in rows]", ["rows"]),
    ],
)
def test_only_the_definitions_that_can_reach_a_use(source, values, written):
    file = written(source)
    (call,) = (e for e in module_of(file).calls if getattr(e.func, "id", "") == "probe")
    found = Definitions(Project([file])).of_name(Use(file, call.args[0]))
    assert [each.value.text for each in found] == values


def test_an_edit_that_would_not_compile_is_not_made(written):
    file = written("total /= count\n")
    statement = module_of(file).tree.body[0]
    assert isinstance(statement, ast.AugAssign)
    assert edits.edits_of(file, edits.wrapping(statement, "float(", ")")) == []
    (edit,) = edits.edits_of(file, edits.wrapping(statement.value, "float(", ")"))
    assert edit.new == "total /= float(count)"
