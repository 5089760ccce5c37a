"""The HTML picture, in a real browser."""

import shutil

import pytest
from picture_graphs import HOSTILE, residual_network
from transcripts import Transcript

import engine as tf

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="There is no chromium on PATH.")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a shell's picture, and fails the test on any script error or request."""
    page, faults, file = browser.new_page(), [], tmp_path / "graph.html"
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url == file.as_uri() or faults.append(request.url))

    def visit(shell, flags=""):
        shell(f"graph {flags} -o {file}")
        page.goto(file.as_uri())
        return page

    yield visit
    page.close()
    assert faults == []


@pytest.fixture
def page(visit):
    shell = Transcript()
    residual_network(20)
    return visit(shell)


def test_dragging_pans_and_the_wheel_zooms(page):
    box = page.locator(".box", has_text="image")
    before = box.bounding_box()
    page.mouse.move(20, 300)
    page.mouse.down()
    page.mouse.move(120, 340, steps=4)
    page.mouse.up()
    moved = box.bounding_box()
    assert (moved["x"] - before["x"], moved["y"] - before["y"]) == pytest.approx((100, 40), abs=1)
    page.mouse.wheel(0, -400)
    page.wait_for_timeout(200)
    assert box.bounding_box()["width"] > 1.5 * before["width"]


def test_groups_open_and_close(page):
    page.click("#close-all")
    closed = page.locator(".box").count()
    page.locator(".box", has_text="×20 in series").dblclick()
    assert page.locator(".frame").count() == 1
    page.get_by_text("Show every copy").click()
    assert page.locator(".box").count() == closed + 19
    page.locator(".heading").dblclick()
    assert (page.locator(".frame").count(), page.locator(".box").count()) == (0, closed)


def test_a_search_opens_the_way_to_a_node_and_gives_its_details(page):
    page.keyboard.type("/block13/matmul_1\n")
    chosen = page.locator(".box.selected")
    assert "MatMul_1" in chosen.text_content()
    assert 0 < chosen.bounding_box()["y"] < page.viewport_size["height"]
    details = page.inner_text("#details")
    assert "block13/Relu  f32[?,4]" in details
    assert "transpose_a = False" in details


def test_names_stay_text_in_the_page(visit):
    shell = Transcript()
    names = [*HOSTILE, "<img src=x onerror=console.log(1)>", "<!--<script>"]
    for name in names:
        tf.placeholder(tf.float32, [3]).op.name = name
    page = visit(shell)
    assert page.locator(".box").count() == len(names)
    page.fill("#search", "<img")
    page.click("#found button")
    assert names[-2] in page.inner_text("#details")
    assert page.locator("img").count() == 0
