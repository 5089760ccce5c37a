"""Runs `tfrepl` in a pseudo-terminal, and reads the screen as a user would see it."""

import contextlib
import os
import signal
import sys
import time

import pexpect
import pyte

PATIENCE_SECONDS = 30
UP, CTRL_C, CTRL_D, CTRL_R = "\x1b[A", "\x03", "\x04", "\x12"


class _Screen(pyte.Screen):
    """Answers the prompt's question about where the cursor is, as a terminal does."""

    reply = None

    def write_process_input(self, data):
        self.reply(data)


class Terminal:
    """`home` is the working folder, and holds the history."""

    def __init__(self, home, *arguments, columns=80, lines=30, **environment):
        inherited = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
        own = {"TERM": "xterm-256color", "HOME": str(home), "XDG_STATE_HOME": str(home)}
        self.process = pexpect.spawn(
            sys.executable,
            ["-m", "tfrepl", *arguments],
            cwd=str(home),
            env=inherited | own | environment,
            dimensions=(lines, columns),
            encoding="utf-8",
            # A test run in the background ignores Ctrl-C, and its children would inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self.process.delaybeforesend = None
        self.screen = _Screen(columns, lines)
        self.screen.reply = self.process.send
        self._stream = pyte.Stream(self.screen)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.close(force=True)

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display)

    @property
    def cursor_line(self):
        return self.screen.display[self.screen.cursor.y].rstrip()

    def send(self, keys):
        self.process.send(keys)

    def enter(self, line):
        """Type a line at a prompt, and wait for the next one."""
        self.wait_for_prompt()
        self.send(line)
        self.wait_until(lambda: self.cursor_line[: self.screen.cursor.x].endswith(line[-10:]))
        self.send("\r")
        self.wait_for_prompt()

    def wait_for(self, text):
        self.wait_until(lambda: text in self.text)

    def wait_for_prompt(self):
        self.wait_until(lambda: self.cursor_line.endswith("tfrepl>"))

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            assert time.monotonic() < deadline, f"Gave up waiting at this screen:\n{self.text}"
            with contextlib.suppress(pexpect.TIMEOUT):
                self._stream.feed(self.process.read_nonblocking(65536, timeout=0.05))

    def resize(self, columns, lines):
        self.screen.resize(lines, columns)
        self.process.setwinsize(lines, columns)

    def wait_for_exit(self):
        with contextlib.suppress(pexpect.EOF):
            self.wait_until(lambda: False)

    def colour_of(self, text):
        """The colour of the last place where `text` is on the screen."""
        row = max(index for index, line in enumerate(self.screen.display) if text in line)
        return self.screen.buffer[row][self.screen.display[row].index(text)].fg

    def leave(self):
        """Press Ctrl-D at the prompt, and return the exit status."""
        self.wait_for_prompt()
        self.send(CTRL_D)
        self.process.expect(pexpect.EOF, timeout=PATIENCE_SECONDS)
        self.process.close()
        return self.process.exitstatus
