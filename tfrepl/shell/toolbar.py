"""The line under the prompt: the graph, the feeds that it waits for, and the position."""

from __future__ import annotations

from pathlib import Path

from engine.core import op_types
from engine.core.graph import Graph
from engine.core.operation import Tensor
from tfrepl.analysis.nodes import cached
from tfrepl.analysis.phrases import plural, some
from tfrepl.render.text import escape, shorten
from tfrepl.workspace.state import Workspace

_NAME_WIDTH = 20


def toolbar_text(workspace: Workspace) -> str:
    """Describe the workspace. This runs before each prompt, so it does no analysis of the graph."""
    size = plural(len(workspace.graph.operations), "node")
    if workspace.loaded.model is not None:
        size = f"{shorten(Path(workspace.loaded.model.path).resolve().name, _NAME_WIDTH)}: {size}"
    parts = [size]
    if workspace.pause:
        parts.append(f"paused at {workspace.pause.label}")
    elif workspace.is_halted:
        parts.append(
            "Python is stopped" if workspace.has_live_code else "the script is not running"
        )
    if waiting := _waiting(workspace):
        parts.append(f"waiting: {some(waiting, 3)}")
    if workspace.feeds:
        parts.append(f"{len(workspace.feeds):,} fed")
    return escape(" " + "  │  ".join(parts))


def _waiting(workspace: Workspace) -> list[str]:
    if workspace.pause or workspace.has_live_code:
        return []
    loaded = workspace.loaded
    inputs = loaded.inputs if loaded.outputs else cached(workspace.graph, _read_placeholders)
    unfed = [tensor for tensor in inputs if tensor not in workspace.feeds]
    if not unfed:
        return []
    keys, names = {tensor: key for key, tensor in loaded.aliases.items()}, workspace.names()
    return [shorten(keys.get(each) or names.label(each.op), _NAME_WIDTH) for each in unfed]


def _read_placeholders(graph: Graph) -> list[Tensor]:
    placeholders = (op for op in graph.operations if op.type in op_types.PLACEHOLDERS)
    return [op.outputs[0] for op in placeholders if graph.consumers_of(op)]
