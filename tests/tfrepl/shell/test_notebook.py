"""The extension's pictures and HTML, in a real Jupyter kernel."""

from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

pytest.importorskip("ipykernel")
pytestmark = pytest.mark.slow

from kernel import run_cells  # noqa: E402

MARKUP = "<script>alert(1)</script>"
SETUP = f"""
%load_ext tfrepl
import engine as tf
x = tf.placeholder(tf.float32, [], name="x")  # {MARKUP}
held = {{"{MARKUP}": tf.square(x)}}
picture = tf.ones([4, 4])
sess = tf.Session()
for value in (1, 2, 3):
    sess.run(held, {{x: value}})
"""
CELLS = {
    "graph": "%tfrepl graph",
    "plot": "%tfrepl plot Square",
    "image": "%tfrepl show picture --image",
    "table": "%tfrepl nodes",
    "diagnosis": "sess.run(held)",
    "refusal": f"%tfrepl node '{MARKUP}'",
}


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    _, *outputs = run_cells([SETUP, *CELLS.values()], tmp_path_factory.mktemp("kernel"))
    displays = ([m["content"] for m in cell if m["msg_type"] == "display_data"] for cell in outputs)
    return {name: display["data"] for name, (display,) in zip(CELLS, displays)}


@pytest.mark.parametrize("name", ["graph", "plot"])
def test_pictures(shown, name):
    root = ElementTree.fromstring(shown[name]["image/svg+xml"])
    assert MARKUP in "".join(root.itertext())
    assert not [each for each in root.iter() if each.tag.endswith("script")]


def test_lines_go_by_their_cell(shown):
    assert "<In[1]>:" in shown["table"]["text/plain"]


def test_an_image(shown):
    assert shown["image"]["image/png"].startswith("iVBOR")


@pytest.mark.parametrize("name", ["table", "diagnosis", "refusal"])
def test_html_keeps_users_text_as_text(shown, name):
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(shown[name]["text/html"])
    assert MARKUP in "".join(texts) and MARKUP in shown[name]["text/plain"]
    assert "script" not in tags
    assert ("table" in tags) == (name == "table")
