# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.core.operation import Operation, Tensor
def global_variable(initial_value: Any, validate_shape: bool = True, name: str | None = None,
    use_resource: bool | None = None) -> Any:
    """Make a variable that is saved, but not trained. """
def local_variable(initial_value: Any, validate_shape: bool = True, name: str | None = None,
    use_resource: bool | None = None) -> Any:
    """Make a variable that is neither trained nor saved. """
