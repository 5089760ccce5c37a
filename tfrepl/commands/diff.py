"""`diff`."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from engine.core import errors
from engine.core.operation import Operation, Tensor
from engine.runtime.session import Run, Session
from tfrepl.analysis.diff import Parting, diff_graphs, first_parting
from tfrepl.analysis.nodes import needed_ops
from tfrepl.analysis.outputs import likely_outputs
from tfrepl.commands.declare import command
from tfrepl.commands.load import read_model
from tfrepl.errors import CommandError
from tfrepl.render.diff import Comparison
from tfrepl.workspace.looking import dry_run
from tfrepl.workspace.state import Workspace


@command("Look", paged=True)
def diff(workspace: Workspace, path: Path, *, checkpoint: Path | None = None) -> Comparison:
    """Compare the graph and its weights with another model.

    Nodes are paired by name. It lists those removed (`-`), added (`+`) and changed (`~`), and the
    constants and variables with other values (`≠`). With feeds, it also runs both models, leaving
    no trace, and names the first computed tensor whose values part.

    --checkpoint: Restore these weights into the other model.
    > diff optimized.pb
    > diff model.meta --checkpoint model.ckpt-9000
    """
    ours, model = workspace.session, workspace.loaded.model
    theirs = read_model(workspace, path, workspace.loaded.prefix, checkpoint=checkpoint).session

    def value_of(variable: Operation) -> Any:
        return (ours if variable.graph is ours.graph else theirs).state.variable(variable).value

    with workspace.output.progress("Comparing"):
        found = diff_graphs(ours.graph, theirs.graph, value_of)
        result = Comparison(model.path if model else "this graph", str(path), found)
        try:
            if workspace.feeds:
                compare = functools.partial(_compare_values, workspace, theirs)
                result.parting, result.compared = dry_run(compare, ours, theirs)
        except (errors.OpError, ValueError, CommandError) as error:
            workspace.output.warn(f"Values were not compared. {str(error).splitlines()[0]}")
    return result


def _compare_values(workspace: Workspace, theirs: Session) -> tuple[Parting | None, int]:
    ours = workspace.session
    fetches = workspace.loaded.outputs or likely_outputs(ours.graph)
    feeds = workspace.feed_dict(fetches)
    their_feeds = {
        twin: value for key, value in feeds.items() if (twin := _twin(key, theirs)) is not None
    }
    their_fetches = [twin for each in fetches if (twin := _twin(each, theirs)) is not None]
    their_fetches += likely_outputs(theirs.graph)
    first = Run(ours, _computable(fetches, feeds), feeds).prepare().stepper()
    second = Run(theirs, _computable(their_fetches, their_feeds), their_feeds).prepare().stepper()
    return first_parting(first, second, (ours.graph, theirs.graph))


def _twin(tensor: Tensor, session: Session) -> Tensor | None:
    op = session.graph.by_name.get(tensor.op.name)
    return op.outputs[tensor.value_index] if op and tensor.value_index < len(op.outputs) else None


def _computable(fetches: Sequence[Tensor], fed: dict[Tensor, Any]) -> list[Tensor]:
    """The fetches that these feeds suffice for, or else all, so that the run names the lack."""

    def has_feeds(tensor: Tensor) -> bool:
        return all(op.type != "Placeholder" for op in needed_ops([tensor.op], fed))

    return list(filter(has_feeds, fetches)) or list(fetches)
