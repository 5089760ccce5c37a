"""The public names have docstrings, pickle, and are seen by editors."""

import inspect
import pickle
import pydoc
from pathlib import Path

import jedi
import pytest

import engine as tf
from engine.namespaces import modules
from engine.namespaces.table import MEMBERS, WHOLE_MODULES

ROOT = Path(tf.__file__).parents[1]
UNDOCUMENTED = 590  # Lower it as docstrings are written. Never raise it.


def public_callables():
    modules.names("")  # Reads the tables.
    members = (
        modules.member(path, name)
        for path in [*MEMBERS, *WHOLE_MODULES]
        for name in modules.names(path)
        if modules.source_of(path, name)
    )
    ours = (each for each in members if inspect.isfunction(each) or inspect.isclass(each))
    return {each for each in ours if str(each.__module__).startswith("engine.")}


def test_the_count_of_names_without_a_docstring_only_falls():
    bare = sorted(each.__qualname__ for each in public_callables() if not each.__doc__)
    assert len(bare) <= UNDOCUMENTED, bare


def test_every_function_and_class_pickles_by_its_own_name():
    for each in public_callables():
        assert pickle.loads(pickle.dumps(each)) is each


def test_help_names_a_builder_that_a_factory_made():
    text = pydoc.plaintext.document(tf.subtract)
    assert text.startswith("subtract(x") and "`x - y`" in text


@pytest.mark.parametrize(
    ("typed", "name", "parameter"),
    [
        ("tf.", "subtract", "y"),
        ("tf.", "placeholder", "dtype"),
        ("tf.nn.", "conv2d", "strides"),
        ("tf.layers.", "dense", "units"),
        ("tf.compat.v1.train.", "AdamOptimizer", "learning_rate"),
        ("tfrepl.", "explain", "error"),
    ],
)
def test_an_editor_completes_names_with_their_parameters(typed, name, parameter):
    source = f"import engine as tf, tfrepl\n{typed}"
    project = jedi.Project(ROOT)
    script = jedi.Script(source, project=project, environment=jedi.InterpreterEnvironment())
    (found,) = [each for each in script.complete() if each.name == name]
    assert parameter in [each.name for each in found.get_signatures()[0].params]
