"""The expressions that are shown at every stop."""

from __future__ import annotations

from tfrepl.errors import CommandError
from tfrepl.render.arrays import Named
from tfrepl.render.text import plain
from tfrepl.render.values import value_facts
from tfrepl.workspace.expressions import evaluate_on_values
from tfrepl.workspace.state import Workspace


class Displays:
    """One for each workspace: `workspace.part(Displays)`."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        # The last two different values of each, as text, since an array may be changed in place.
        self.expressions: dict[str, tuple[str, str]] = {}

    def values(self) -> list[Named]:
        return [self.value_of(expression) for expression in self.expressions]

    def value_of(self, expression: str) -> Named:
        """Its value now, with a note of the one before, or of why it has none."""
        workspace = self._workspace
        try:
            with workspace.seeing_callers():
                value = evaluate_on_values(workspace, workspace.pause, expression)
        except Exception as error:
            is_ours = isinstance(error, CommandError)
            return Named(expression, expression, None, str(error) if is_ours else repr(error))
        earlier, latest = self.expressions[expression]
        if (text := plain(value_facts(value))) != latest:
            earlier, latest = self.expressions[expression] = latest, text
        return Named(expression, expression, value, earlier and f"was {earlier}")
