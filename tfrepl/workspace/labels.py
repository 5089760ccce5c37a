"""Label values with the names that the user knows."""

from __future__ import annotations

from engine.core.operation import Tensor
from tfrepl.analysis.names import PythonNames
from tfrepl.analysis.nodes import element_name
from tfrepl.render.arrays import Named
from tfrepl.workspace.resolve import Element
from tfrepl.workspace.state import Workspace


def named(
    workspace: Workspace, names: PythonNames, element: Element, value: object, note: str = ""
) -> Named:
    """Label a value with the name that the user is most likely to know."""
    name = element_name(element)
    keys = (key for key, tensor in workspace.loaded.aliases.items() if tensor is element)
    python = names.tensor_name(element) if isinstance(element, Tensor) else names.name(element)
    return Named(name, python or next(keys, name), value, note)
