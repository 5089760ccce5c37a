"""Drives the shell in this process, for tests.

shell = Transcript()
shell("x = tf.placeholder(tf.float32, [None, 3])")
assert "f32[?,3]" in shell("nodes")
assert shell.json("nodes")["nodes"][0]["op"] == "Placeholder"
assert "No node" in shell.failure("node y")
"""

import contextlib
import io
import json

from owners import until_test_ends

from engine.core.graph import reset_default_graph
from tfrepl.render.output import Output
from tfrepl.shell.batch import join_python
from tfrepl.shell.interpreter import Interpreter
from tfrepl.workspace.state import Workspace


class Transcript:
    """A shell on a new graph. With no `width`, its output is as in a pipe."""

    def __init__(self, setup="", *, width=None, **workspace_options):
        reset_default_graph()
        self._screen = io.StringIO()
        output = Output(self._screen, self._screen, width=width)
        self.workspace = until_test_ends.enter_context(Workspace(output, **workspace_options))
        self.interpreter = Interpreter(self.workspace)
        self(setup)

    def __getitem__(self, name):
        """The value of a Python name."""
        return self.workspace.namespace[name]

    def __call__(self, text):
        """Run lines that must all succeed, and return what they showed."""
        return "".join(self._expect(True, each) for each in self._inputs(text))

    def failure(self, line):
        """Run a line that must fail, and return what it showed."""
        return self._expect(False, line)

    def json(self, line, *, succeeds=True):
        """Run a line as under --json, and return its object."""
        output = self.workspace.output
        output.json, output.stream = True, io.StringIO()
        try:
            self._expect(succeeds, line)
            return json.loads(output.stream.getvalue())
        finally:
            output.json, output.stream = False, self._screen

    def dialogue(self, text):
        """Run lines, failing or not, and return them with their output, as a user sees them."""
        return "".join(f"tfrepl> {each}\n{self._run(each)[1]}" for each in self._inputs(text))

    def _inputs(self, text):
        return join_python(text.splitlines(), lambda line: not self.interpreter.read(line).word)

    def _expect(self, success, line):
        succeeded, shown = self._run(line)
        assert succeeded == success, f"{line}\n{shown}"
        return shown

    def _run(self, line):
        start = self._screen.tell()
        with contextlib.redirect_stdout(self._screen):
            succeeded = self.interpreter.execute(line)
        return succeeded, self._screen.getvalue()[start:]
