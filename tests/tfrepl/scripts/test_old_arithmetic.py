"""The user's arithmetic gives NumPy 1's results, and is otherwise the code that they wrote."""

import dis
import os
import subprocess
import sys
import textwrap
import traceback

import numpy as np
import pytest

from tfrepl.scripts.compiling import compile_users

START = """
import numpy as np
from numpy import maximum
weights, pixels = np.ones(2, np.float32), np.array([200, 100], np.uint8)
pixel, tenth, root = pixels[0], np.float32(0.1), np.sqrt(4)
class Box: total = 0
"""
# Each program, and the dtype and value that NumPy 1.18.5 leaves in `x`.
RESULTS = {
    "x = weights / root": "float32 [0.5, 0.5]",
    "x = np.sqrt(4) * weights - np.array(1.0)": "float32 [1.0, 1.0]",
    "x = weights * np.int64(3)": "float32 [3.0, 3.0]",
    "x = weights * np.ones(2)": "float64 [1.0, 1.0]",
    "x = weights * 1e40": "float64 [1e+40, 1e+40]",
    "x = pixels + pixels": "uint8 [144, 200]",
    "x = pixels + 100": "uint8 [44, 200]",
    "x = pixels + 300": "uint16 [500, 400]",
    "x = pixels * -1": "int16 [-200, -100]",
    "x = pixels // np.int64(2)": "uint8 [100, 50]",
    "x = pixels / np.float32(2)": "float32 [100.0, 50.0]",
    "x = pixel * 256 + pixels[1]": "int64 51300",
    "x = pixel << 8": "int64 51200",
    "x = pixel - 255": "int64 -55",
    "x = np.float32(2) * 0.5": "float64 1.0",
    "x = np.int32(2**30) * 4": "int64 4294967296",
    "x = np.matrix([[2.0]]) ** 2": "float64 [[4.0]]",
    "x = tenth == 0.1, tenth > 0.1, 0.1 < tenth < 1": "bool [False, True, True]",
    "x = weights / 10 == np.float64(0.1)": "bool [True, True]",
    "x = 0\nfor each in pixels: x += each": "int64 300",
    "for each in pixels: Box.total += each\nx = Box.total": "int64 300",
    "x = [0]\nfor i in (0, 1): x[0] += pixels[i]": "int64 [300]",
    "x = pixels; pixels += np.int64(1); pixels[1:] *= np.int64(2)": "uint8 [201, 202]",
    "x = sum(pixels), sum(list(pixels)), sum(n for n in (0, pixel, pixel))": (
        "int64 [300, 300, 400]"
    ),
    "x = sum([root, weights])": "float32 [3.0, 3.0]",
    "x = sum([pixels, pixels])": "uint8 [144, 200]",
    "x = sum(weights)": "float64 2.0",
    "x = np.multiply(weights, root) + maximum(weights, root)": "float32 [4.0, 4.0]",
    "x = np.clip(weights, -root, root) + weights.clip(root, None)": "float32 [3.0, 3.0]",
    "x = np.where([True, False], weights, root)": "float32 [1.0, 2.0]",
    "x = np.floor(np.arange(2))": "float64 [0.0, 1.0]",
    "x = np.uint8(-1)": "uint8 255",
    "x = np.fft.rfft(weights).real": "float64 [2.0, 0.0]",
}


def run(source, compiler=compile_users):
    names = {}
    exec(compiler(textwrap.dedent(source), "script.py"), names)
    return names


def plainly(source, file):
    return compile(source, file, "exec")


@pytest.mark.filterwarnings("ignore:the matrix subclass")
@pytest.mark.parametrize("source", RESULTS)
def test_results_are_numpy_1s(source):
    x = np.asarray(run(START + source)["x"])
    assert f"{x.dtype} {x.tolist()}" == RESULTS[source]


ORDINARY = '''
"""A docstring."""
from __future__ import annotations
seen, n, table = [], 0, [[1, 2], [3, 4]]
def note(value):
    global n
    n += 1
    seen.append(value)
    return value
def typed(a: int | None = n + 1, type=None, sum=max) -> n + 1:
    a *= 2
    table[0][0] += a
    return a, sum([a, 7]), sorted(locals())
class Thing:
    __hidden = 1
    __hidden += 1
    squares = [i * i for i in range(n + 2)]
    def grow(self):
        self.__hidden **= 3
        self.__hidden += yield self.__hidden
        yield self.__hidden
table[n][note(1)] -= note(5)
note(table)[1][:1] += note([9])
text = "a"
text += note("b")
alias = row = [1]
row += row
match 1 + 2j:
    case 1 + 2j: note("matched")
growing = Thing().grow()
seen += [next(growing), growing.send(1), typed(), typed.__annotations__, Thing.squares, text, alias]
seen += [note(0.1) < note(0.3) < note(0.2) < note(9), 0.3 < n < 0.1 < undefined, f"{n % 3}"]
seen += [sum([[1]], []), sum(range(4), start=1), sum(i / 2 for i in (1, 2)), n * 2**70, __doc__]
def count(words):
    counts = {}
    for word in words:
        try: counts[word] += 1
        except KeyError: counts[word] = 1
    return counts, sorted(locals())
import enum
class Colour(enum.Enum):
    RED = 1
    table[0][1] += 1
try: Thing.absent += 1
except AttributeError: pass
seen += [count("aab"), [each.name for each in Colour], table, sorted(globals())]
'''


def test_ordinary_python_is_unchanged():
    assert run(ORDINARY)["seen"] == run(ORDINARY, plainly)["seen"]


SPY = """
import sys, numpy as np
from engine.core.provenance import Site
seen = []
def look(self, *others):
    frame = sys._getframe(1)
    seen.append((frame.f_code.co_name, Site(frame.f_code, frame.f_lasti).span))
    return self
class Spy:
    __array_ufunc__ = None
    __add__ = __radd__ = __rmul__ = __iadd__ = __lt__ = __getitem__ = __setitem__ = clip = look
def add(a, b): look(a)
def model(x):
    y = 2 * x + (x +
        np.float32(1))
    y += x
    y += x[0]
    x[0] += np.ones(2) * y
    add(x < y, x.clip(0, 1))
    sum([np.float32(1), x, np.float32(1)]), sum(each + 1 for each in [x, x])
model(Spy())
"""


def test_an_operator_is_called_from_the_users_frame_and_position():
    assert run(SPY)["seen"] == run(SPY, plainly)["seen"]


@pytest.mark.parametrize("source", [ORDINARY, SPY])
def test_every_position_is_one_that_python_gives(source):
    def positions(code):
        found = {each.positions for each in dis.get_instructions(code) if each.opname != "NOP"}
        found -= {dis.Positions()}  # A `finally` ends in instructions that have no line.
        inner = [positions(each) for each in code.co_consts if hasattr(each, "co_code")]
        return found.union(*inner)

    assert positions(compile_users(source, "a.py")) <= positions(plainly(source, "a.py"))


@pytest.mark.parametrize(
    "source",
    ["a = 1\nb = a + missing", "a = 1\nb = 2 + a / 0", "a = {}\na[1] += 1", "a = None\na -= 1"],
)
def test_errors_are_pythons_own(source):
    def failure(compiler):
        with pytest.raises(Exception) as raised:
            run(source, compiler)
        last = traceback.extract_tb(raised.tb)[-1]
        return repr(raised.value), last.filename, last.lineno, last.colno, last.end_colno

    assert failure(compile_users) == failure(plainly)


def test_a_warning_names_the_users_line():
    with pytest.warns(RuntimeWarning) as caught:
        run(START + "weights / 0\nnp.divide(weights, 0)")
    assert [(each.filename, each.lineno) for each in caught] == [("script.py", 7), ("script.py", 8)]


def test_a_long_sum_compiles():
    assert run("a = 1\nx = " + "+".join(["a"] * 900))["x"] == 900


def test_a_module_is_cached_by_content_and_apart_from_pythons(tmp_path):
    def printed(*command):
        environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
        words = [sys.executable, *command, "main.py"]
        return subprocess.check_output(words, cwd=tmp_path, env=environment, text=True).strip()

    (tmp_path / "main.py").write_text("import model; print(model.x.dtype, model.x[0])")
    module = tmp_path / "model.py"
    for factor in (1, 1, 2):
        module.write_text(f"{START}x = weights * root * {factor}")
        os.utime(module, (0, 0))
        assert printed("-m", "tfrepl", "run") == f"float32 {2.0 * factor}"
    assert printed() == "float64 4.0"
