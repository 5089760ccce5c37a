"""`python -m tfrepl`."""

import os
import sys

# Python puts the working folder first, where a project's own `engine.py` would hide ours.
if sys.path[0] == os.getcwd():
    sys.path[0] = os.path.dirname(os.path.dirname(__file__))

from tfrepl.cli import main

raise SystemExit(main())
