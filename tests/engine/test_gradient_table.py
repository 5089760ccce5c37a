"""Every op either has a gradient, or is declared to have none."""

from engine.autodiff.registry import gradient_functions
from engine.core import registry


def test_every_op_is_in_the_table():
    # Backprop never asks an op that has no inputs, or no outputs.
    asked = {name for name, op in registry.all_types().items() if op.inputs and op.outputs}
    assert sorted(asked - gradient_functions().keys()) == []


def test_the_table_names_only_ops():
    functions = gradient_functions()
    # `RegisterGradient` lets users, and other tests, add names of their own.
    ours = {
        name
        for name, function in functions.items()
        if function is None or getattr(function, "__module__", "").startswith("engine.")
    }
    assert sorted(ours - registry.all_types().keys()) == []
