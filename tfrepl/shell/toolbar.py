"""The line under the prompt: the graph, the feeds that it waits for, and the position."""

from __future__ import annotations

from pathlib import Path

from engine.core.graph import Graph
from engine.core.operation import Operation
from tfrepl.analysis.nodes import cached
from tfrepl.commands.workspace import Workspace
from tfrepl.render.text import escape, plural, shorten, some

_NAME_WIDTH = 20


def toolbar_text(workspace: Workspace) -> str:
    """Describe the workspace. This runs before each prompt, so it does no analysis of the graph."""
    size = plural(len(workspace.graph.operations), "node")
    if workspace.model is not None:
        size = f"{shorten(Path(workspace.model.path).resolve().name, _NAME_WIDTH)}: {size}"
    parts = [size]
    if workspace.pause:
        parts.append(f"paused at {workspace.pause.label}")
    if waiting := _waiting(workspace):
        parts.append(f"waiting: {some(waiting, 3)}")
    if workspace.feeds:
        parts.append(f"{len(workspace.feeds):,} fed")
    return escape(" " + "  │  ".join(parts))


def _waiting(workspace: Workspace) -> list[str]:
    if workspace.pause:
        return []
    keys = {tensor.op: key for key, tensor in workspace.aliases.items()}
    unfed = [
        op
        for op in cached(workspace.graph, _read_placeholders)
        if op.outputs[0] not in workspace.feeds and (op in keys or not workspace.outputs)
    ]
    names = workspace.names() if unfed else None
    return [shorten(keys.get(op) or names.label(op), _NAME_WIDTH) for op in unfed if names]


def _read_placeholders(graph: Graph) -> list[Operation]:
    placeholders = (op for op in graph.operations if op.type in ("Placeholder", "PlaceholderV2"))
    return [op for op in placeholders if graph.consumers_of(op)]
