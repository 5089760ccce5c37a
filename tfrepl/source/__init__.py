"""Read the user's source: their frames, its syntax, and edits to it. No other package does."""

import os

from engine.core import provenance

provenance.hide(os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep)
