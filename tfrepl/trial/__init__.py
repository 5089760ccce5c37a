"""Trials: the user's code, run in a child process that changes nothing outside itself."""

from tfrepl.trial.channel import finish, post
from tfrepl.trial.fresh import call_fresh
from tfrepl.trial.outcome import Ending, Limits, Outcome
from tfrepl.trial.parent import Trial, run, start, wait_any

__all__ = [
    "Ending",
    "Limits",
    "Outcome",
    "Trial",
    "call_fresh",
    "finish",
    "post",
    "run",
    "start",
    "wait_any",
]
