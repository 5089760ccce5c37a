import subprocess
import sys
from pathlib import Path


def test_the_api_page_and_the_stubs_are_current():
    # In a process of its own, since other tests declare ops.
    docs = Path(__file__).parents[2] / "docs"
    check = (
        "import api_stubs, list_api;"
        "assert list_api.PAGE.read_text('utf-8') == list_api.page();"
        "assert api_stubs.written() == api_stubs.stubs()"
    )
    done = subprocess.run([sys.executable, "-B", "-c", check], cwd=docs)
    assert done.returncode == 0, "Run: python docs/list_api.py"
