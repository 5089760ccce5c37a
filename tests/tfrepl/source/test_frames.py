"""Which line counts as the user's."""

import os
import subprocess
import sys

import engine as tf
from tfrepl.source.frames import made_at

LIBRARY = """
def build(tf, depth):
    return build(tf, depth - 1) if depth else tf.constant(1.0)
"""


def installed_function():
    names = {}
    file = os.path.join(os.sep, "env", "site-packages", "layers.py")
    exec(compile(LIBRARY, file, "exec"), names)
    return names["build"]


def test_a_node_made_by_an_installed_package_belongs_to_its_caller():
    assert "installed_function()(tf, 0)" in made_at(installed_function()(tf, 0).op).text


def test_the_users_line_is_kept_under_a_deep_library():
    assert "installed_function()(tf, 200)" in made_at(installed_function()(tf, 200).op).text


def test_the_debuggers_own_frames_are_never_blamed(tmp_path):
    script = tmp_path / "main.py"
    script.write_text(
        "import engine as tf, tfrepl\n"
        "x = tf.placeholder(tf.float32)\n"
        "try:\n"
        "    tfrepl.debug(tf.Session(), x + 1).finish()\n"
        "except tf.errors.OpError as error:\n"
        "    print({each['file'] for each in tfrepl.explain(error)['locations']})\n"
    )
    printed = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert printed.stdout.strip() == str({str(script)}), printed.stderr
