"""The command that shows how a training is going."""

from __future__ import annotations

from tfrepl.commands.declare import command
from tfrepl.diagnose.context import Context
from tfrepl.diagnose.probes.health import health_of
from tfrepl.errors import CommandError
from tfrepl.render.health import Health
from tfrepl.workspace.state import Workspace


@command("Run", paged=True, looks=True)
def health(workspace: Workspace) -> Health:
    """Show how training is going for each variable, and mark what stands out.

    It gives the size of the weights and of their gradient, the update as a share of the weights,
    and the shares of dead ReLU units and of saturated sigmoid or tanh outputs. The figures are
    those of one more step like the latest, which is taken back. `--json` has them for each
    measured step.

    > health
    """
    with workspace.output.progress("Measuring"):
        result = health_of(workspace.graph, Context(namespace=workspace.namespace))
    if not result.optimizers:
        raise CommandError(
            "No training step has been recorded in this graph.",
            "Run the training op first, and without `--no-checks`.",
        )
    return result
