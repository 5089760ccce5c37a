"""Runs first in every Python that a script starts, since its folder is on `PYTHONPATH`.

Any version of Python may read this file. Only the interpreter that tfrepl runs in is changed.
"""

import os
import sys


def _start():
    # type: () -> None
    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [each for each in sys.path if each != folder]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)  # The one that this file hides.
    except ImportError:
        sys.modules[__name__] = this
    if os.environ.get("TFREPL_PYTHON") != repr((sys.prefix, sys.hexversion)):
        return
    root = os.path.dirname(os.path.dirname(os.path.dirname(folder)))
    is_added = root not in sys.path
    sys.path[:0] = [root] * is_added
    from tfrepl.scripts import program

    program.enter_subprocess()
    del sys.path[:is_added]


_start()
