import subprocess
import sys
from pathlib import Path


def test_the_api_page_is_current():
    # In a process of its own, since other tests declare ops.
    docs = Path(__file__).parents[2] / "docs"
    check = "import list_api as api; assert api.PAGE.read_text('utf-8') == api.page()"
    done = subprocess.run([sys.executable, "-B", "-c", check], cwd=docs)
    assert done.returncode == 0, "Run: python docs/list_api.py"
