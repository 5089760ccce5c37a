"""Has Graphviz lay a picture out, in a child process, since it can take very long or crash."""

from __future__ import annotations

import importlib.util
import shutil
import subprocess
import sys

TIMEOUT = 60
_CHILD = """
import sys, pygraphviz
graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
sys.stdout.buffer.write(graph.draw(format=sys.argv[1], prog="dot"))
"""


class LayoutError(Exception):
    """Graphviz is missing, failed or took too long."""


def lay_out(source: str, file_format: str) -> bytes:
    """Turn DOT text into `svg`, `png` or `pdf`."""
    if importlib.util.find_spec("pygraphviz"):
        # -P keeps the user's own files, in the current folder, from being imported.
        command = [sys.executable, "-P", "-c", _CHILD, file_format]
    elif dot := shutil.which("dot"):
        command = [dot, f"-T{file_format}"]
    else:
        raise LayoutError("Neither the pygraphviz package nor Graphviz's `dot` is installed.")
    try:
        done = subprocess.run(command, input=source.encode(), capture_output=True, timeout=TIMEOUT)
    except subprocess.TimeoutExpired:
        raise LayoutError(f"Graphviz had not finished the layout after {TIMEOUT} s.") from None
    if done.returncode or not done.stdout:
        said = done.stderr.decode(errors="replace").strip().splitlines()
        raise LayoutError(f"Graphviz failed: {said[-1] if said else f'status {done.returncode}'}")
    return done.stdout
