"""Commands on the history of runs."""

from __future__ import annotations

from engine.core import provenance
from tfrepl.analysis.nodes import element_name, op_of
from tfrepl.analysis.phrases import some
from tfrepl.commands.arguments import Value
from tfrepl.commands.declare import command
from tfrepl.debugger.history import HistoryError, RunRecord, history
from tfrepl.errors import CommandError, UsageError
from tfrepl.render.history import Plot, RunList, RunRow
from tfrepl.render.messages import Message
from tfrepl.source.frames import SourceLine
from tfrepl.workspace.run_control import RunControl
from tfrepl.workspace.state import Workspace


@command("Run", paged=True)
def runs(workspace: Workspace, n: int | None = None) -> RunList:
    """List the calls of `Session.run` so far, or the last N, with their lines and feeds.

    "New nodes" counts those that the graph gained since its run before. The latest 1,000 runs
    are kept.

    > runs
    > runs 5
    """
    if n is not None and n < 1:
        raise UsageError(f"The number of runs must be at least 1, not {n}.")
    names = workspace.names()

    def row(record: RunRecord) -> RunRow:
        site = provenance.user_site(record.origin)
        return RunRow(
            record.number,
            site and SourceLine(site.file, site.line),
            [names.label(op_of(element)) for element in record.wanted],
            [names.label(tensor.op) for tensor in record.fed],
            record.nodes_added,
            record.error,
            history.can_rewind(record),
        )

    rows = [row(record) for record in list(history.records)[-(n or 0) :]]
    return RunList(rows, history.count, history.reach())


@command("Run", looks=True)
def plot(workspace: Workspace, name: Value) -> Plot:
    """Plot a scalar across the runs that fetched it.

    > plot loss
    """
    names = workspace.names()
    series = history.series.get(name)
    if series is None:
        others = some([f"`{names.label(tensor.op)}`" for tensor in history.series])
        advice = f"These have been: {others}." if others else "Add it to the fetches of your runs."
        raise CommandError(f"No run has fetched `{element_name(name)}` as a scalar.", advice)
    numbers, values = zip(*dict([*series.points, series.latest]).items())
    return Plot(names.label(name.op), numbers, values, series.count)


@command("Step")
def rewind(workspace: Workspace, n: int) -> Message:
    """Return variables, queues, iterators and random state to what they were before run N.

    `runs` gives the numbers, and says how far back the history reaches. -1 is the last run.
    A paused run is given up first. If Python waits for it, it then stands at its start again, so
    `continue` goes on from the earlier state. Python's own variables do not go back.

    > rewind 3
    """
    control = workspace.part(RunControl)
    try:
        record = history.find(n)
        session = history.check_reach(record).session
    except HistoryError as error:
        raise CommandError(str(error), "`runs` lists them.") from None
    paused, is_awaited = control.paused, control.is_awaited
    if paused is not None and paused.began_before(record):
        message = f"Run {record.number} was made in the middle of the paused run."
        raise CommandError(message, "`abort` undoes both.")
    if paused is not None and paused.run.session is session:
        paused.abort()
        control.hold(None)
    history.rewind(record)
    session.state.forget_undone_calls()
    workspace.forget_values()
    text = f"The session is as it was before run {record.number}."
    if is_awaited and control.take_up_aborted_run():
        text += "\nThe paused run stands at its start again, and `continue` goes on from there."
    return Message(text, {"run": record.number})
