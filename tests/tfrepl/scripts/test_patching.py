"""An edit changes its own lines, and no other byte."""

import json
import time

import pytest

from tfrepl.errors import CommandError
from tfrepl.scripts.patching import patched, write
from tfrepl.source.edits import Edit


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_new_lines_take_the_files_line_ends(start, end, tmp_path):
    path = tmp_path / "a.py"
    path.write_bytes(start + b"a = 1" + end + "\fb = 'é'".encode() + end + b"c = 3")
    edits = [Edit(str(path), 1, "a = 1", ""), Edit(str(path), 3, "c = 3", "c = 4\nd = 5")]
    expected = start + "\fb = 'é'".encode() + end + b"c = 4" + end + b"d = 5"
    assert patched(edits) == {str(path): expected}


def test_of_two_equal_cells_only_the_one_that_is_meant_changes(tmp_path):
    def stored(*sources):
        return json.dumps({"cells": [{"cell_type": "code", "source": each} for each in sources]})

    path = tmp_path / "a.ipynb"
    path.write_text(stored("a = 1", ["a = 1"], ["b = 2\n", "a = 1"]))
    content = patched([Edit(f"{path}[cell 2]", 1, "a = 1", "a = 2")])[str(path)]
    assert content.decode() == stored("a = 1", ["a = 2"], ["b = 2\n", "a = 1"])


@pytest.mark.parametrize("saved", ["a = 9\nb = 2\n", "a = 1\nb = 9\n"])
def test_a_file_that_has_changed_meanwhile_is_left_alone(saved, tmp_path):
    path = tmp_path / "a.py"
    started = time.time_ns() - 10**9
    path.write_text(saved)
    with pytest.raises(CommandError, match="has changed"):
        write([Edit(str(path), 1, "a = 1", "a = 2")], started)
    assert path.read_text() == saved
