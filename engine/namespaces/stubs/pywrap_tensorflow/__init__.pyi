# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.formats.checkpoints.files import (open_checkpoint as NewCheckpointReader)
from engine.formats.events import (EventsWriter as EventsWriter)
__all__ = ["EventsWriter", "NewCheckpointReader"]
