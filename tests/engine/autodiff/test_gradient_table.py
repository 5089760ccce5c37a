"""Every op either has a gradient, or is declared to have none."""

from engine.autodiff.registry import gradient_functions
from engine.core import registry

# Taken before any test runs, since some register names of their own.
DECLARED = frozenset(gradient_functions())


def test_every_op_is_in_the_table():
    # Backprop never asks an op that has no inputs, or no outputs.
    asked = {name for name, op in registry.all_types().items() if op.inputs and op.outputs}
    assert sorted(asked - DECLARED) == []


def test_the_table_names_only_ops():
    assert sorted(DECLARED - registry.all_types().keys()) == []
