"""`%load_ext tfrepl`: diagnoses under failing cells, and the commands as `%tfrepl`."""

from __future__ import annotations

import linecache
import sys
from types import TracebackType
from typing import Any

from engine.core import provenance
from tfrepl.render.output import Output
from tfrepl.shell.interpreter import Interpreter
from tfrepl.source import syntax
from tfrepl.workspace.diagnoses import DiagnosisLog
from tfrepl.workspace.state import Workspace

_WIDTH = 100


class _RichOutput(Output):
    """Sends results to a Jupyter kernel as HTML or pictures, with their text for other viewers."""

    def show(self, result: object, *, paged: bool = False) -> None:
        from IPython.display import publish_display_data

        from tfrepl.render.html import bundle

        if result is not None:
            sys.stdout.flush()
            text = self.format(result, self.stream)
            publish_display_data({"text/plain": text, **bundle(result, _WIDTH)})

    def remark(self, result: object) -> None:
        self.show(result)


class _Extension:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        # A copy, so that the notebook's names gain no `tf`, `np` or `sess` of ours.
        self._workspace = Workspace(Output(width=_WIDTH), namespace=dict(shell.user_ns))
        self._workspace.namespace = self._workspace.own_names = shell.user_ns
        self._log = self._workspace.part(DiagnosisLog)
        self._watching: Any = None
        self._events = {"pre_run_cell": self._before_cell, "post_run_cell": self._after_cell}

    def install(self) -> None:
        self._shell.set_custom_exc((Exception,), self._on_error_function())
        self._shell.register_magic_function(self._magic, "line_cell", "tfrepl")
        for name, callback in self._events.items():
            self._shell.events.register(name, callback)
        syntax.cell_label = self._cell_label

    def remove(self) -> None:
        self._after_cell(None)
        self._shell.set_custom_exc((), None)
        for kind in ("line", "cell"):
            del self._shell.magics_manager.magics[kind]["tfrepl"]
        for name, callback in self._events.items():
            self._shell.events.unregister(name, callback)
        syntax.cell_label = str
        self._workspace.close()

    def _cell_label(self, file: str) -> str:
        label = self._shell.compile.format_code_name(file)
        return f"<{label[1]}>" if label and linecache.getlines(file) else file

    def _before_cell(self, info: object) -> None:
        provenance.epoch = self._shell.execution_count
        kind = _RichOutput if hasattr(self._shell, "kernel") else Output
        self._workspace.output = kind(sys.stdout, sys.stderr, width=_WIDTH)
        self._watching = self._log.watching()
        self._watching.__enter__()

    def _after_cell(self, result: object) -> None:
        if self._watching is not None:
            self._watching.__exit__(None, None, None)
            self._watching = None

    def _on_error_function(self) -> Any:
        def on_error(
            shell: Any, kind: type, error: Exception, trace: TracebackType, tb_offset: Any = None
        ) -> None:
            if diagnosis := self._log.diagnose(error):
                self._workspace.output.remark(diagnosis)
                shell.showtraceback((kind, error, trace), exception_only=True)
            else:
                shell.showtraceback((kind, error, trace), tb_offset=tb_offset)

        return on_error

    def _magic(self, line: str, cell: str | None = None) -> None:
        """Run tfrepl's commands, one a line: `%tfrepl nodes`, `%tfrepl help`."""
        self._workspace.follow_python()
        interpreter = Interpreter(self._workspace)
        lines = [text.strip() for text in (line, *(cell or "").splitlines())]
        for text in list(filter(None, lines)) or ["help"]:
            if not interpreter.execute(text if text[0] in "%!?" else "%" + text):
                return


_loaded: dict[int, _Extension] = {}


def load_ipython_extension(shell: Any) -> None:
    """Called by `%load_ext tfrepl`."""
    extension = _loaded[id(shell)] = _Extension(shell)
    extension.install()


def unload_ipython_extension(shell: Any) -> None:
    """Called by `%unload_ext tfrepl`."""
    _loaded.pop(id(shell)).remove()
