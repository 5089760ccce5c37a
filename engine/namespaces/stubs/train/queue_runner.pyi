# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.pipelines.runners import (QueueRunner as QueueRunner,
    add_queue_runner as add_queue_runner, start_queue_runners as start_queue_runners)
__all__ = ["QueueRunner", "add_queue_runner", "start_queue_runners"]
