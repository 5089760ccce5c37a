"""Makes every picture in this folder from the real product, in an 80-column pseudo-terminal.

    python screenshots/make.py MODEL

MODEL is any model file, for `model.png`. The one here draws `mtcnn.pb` of blaueck/tf-mtcnn (MIT).
This script needs the `test` extra, Chromium and the DejaVu fonts.
"""

import html
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "tests" / "support"))

from kernel import run_cells  # noqa: E402
from terminal import Terminal  # noqa: E402

CELL_WIDTH, CELL_HEIGHT, MARGIN, FONT_SIZE = 12, 24, 20, 20
BACKGROUND, FAINT = "#1d2026", "#7f8794"
PALETTE = {
    "default": "#dcdfe4",
    "red": "#f07178",
    "green": "#98c379",
    "brown": "#e5c07b",
    "blue": "#61afef",
    "magenta": "#c678dd",
    "cyan": "#56b6c2",
}
# The story's program is long, so each picture starts at the last line that holds this.
STORIES = {
    1: "tfrepl> plot loss",
    2: "In a notebook",
    3: "Now the data has",
    4: "is a loop in the graph",
    5: "A GraphDef does not say",
}
PAUSED_RUN = [
    "x = tf.placeholder(tf.float32, [None, 64], name='x')",
    "w = tf.Variable(tf.random_normal([64, 10], stddev=12.0, seed=1))",
    "p = tf.nn.softmax(tf.matmul(x, w))",
    "loss = -tf.reduce_mean(tf.log(p))",
    *("init", "feed x = random", "debug loss", "break --nan", "continue", "back"),
    *("set p = np.clip(p, 1e-7, 1)", "continue"),
]
NOTEBOOK = [
    """%load_ext tfrepl
import engine as tf
x = tf.placeholder(tf.float32, [None, 4], name="x")
loss = tf.reduce_mean(tf.square(tf.layers.dense(x, 1) - 1), name="loss")
train = tf.train.AdamOptimizer(0.1).minimize(loss)
sess = tf.Session()
sess.run(tf.global_variables_initializer())
for _ in range(60):
    sess.run([train, loss], {x: [[1, 2, 3, 4]]})""",
    *("%tfrepl graph", "%tfrepl plot loss", "%tfrepl runs", "sess.run(loss, {x: [[1, 2, 3]]})"),
]


def save(terminal, name, start=None):
    """Draw the terminal's cells: all, or from the last line that holds `start` to the cursor."""
    screen = terminal.screen
    rows = range(screen.lines)
    if start is not None:
        first = max(row for row, line in enumerate(screen.display) if start in line)
        rows = range(first, screen.cursor.y + 1)
    size = (screen.columns * CELL_WIDTH + 2 * MARGIN, len(rows) * CELL_HEIGHT + 2 * MARGIN)
    image = Image.new("RGB", size, BACKGROUND)
    draw = ImageDraw.Draw(image)
    plain, bold, symbols = (
        ImageFont.truetype(f"DejaVu{face}.ttf", FONT_SIZE)
        for face in ("SansMono", "SansMono-Bold", "Sans")
    )
    for y, row in enumerate(rows):
        for x, cell in screen.buffer[row].items():
            font = symbols if "⠀" <= cell.data <= "⣿" else bold if cell.bold else plain
            colour = PALETTE.get(cell.fg.removeprefix("bright"), PALETTE["default"])
            colour = FAINT if cell.fg == "brightblack" else colour
            left, top = MARGIN + x * CELL_WIDTH, MARGIN + y * CELL_HEIGHT
            if cell.reverse:
                draw.rectangle((left, top, left + CELL_WIDTH, top + CELL_HEIGHT), colour)
            draw.text((left, top), cell.data, BACKGROUND if cell.reverse else colour, font)
    image.quantize(64).save(HERE / name, optimize=True)


def layout(home):
    """The program of the manual's page, stopped at its NaN."""
    page = (HERE.parent / "docs" / "debugging.md").read_text("utf-8")
    for text, name in re.findall(r"^```py\n(# (\w+\.py)\n.*?)^```", page, re.S | re.M):
        Path(home, name).write_text(text)
    with Terminal(home, "run", "-i", "train.py", lines=24) as terminal:
        for line in ("display epoch", "display w", "break --nan", "layout", "continue", "back"):
            terminal.enter(line)
        terminal.wait_for("> Log")
        save(terminal, "layout.png")


def notebook(home):
    """What a real kernel sends for each cell, as a browser draws it."""
    from playwright.sync_api import sync_playwright

    parts = ['<body style="font:14px sans-serif;margin:16px">']
    for cell, messages in zip(NOTEBOOK, run_cells(NOTEBOOK, home)):
        parts.append(f'<pre style="background:#f3f3f3;padding:8px">{html.escape(cell)}</pre>')
        shown = (each["content"]["data"] for each in messages if each["msg_type"] == "display_data")
        parts += [data.get("image/svg+xml") or data["text/html"] for data in shown]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 900, "height": 600})
        page.set_content("".join(parts))
        page.screenshot(path=HERE / "notebook.png", full_page=True)


def main(model):
    with tempfile.TemporaryDirectory() as home:
        layout(home)
        notebook(home)
        for number, start in STORIES.items():
            with Terminal(home, "demo", str(number), lines=300) as terminal:
                terminal.wait_for("The shell is yours")
                terminal.wait_for_prompt()
                save(terminal, f"story-{number}.png", start)
        with Terminal(home, lines=100) as terminal:
            for line in PAUSED_RUN:
                terminal.enter(line)
            save(terminal, "paused-run.png", PAUSED_RUN[0])
    draw = f"graph -o {HERE / 'model.png'}"
    subprocess.run([sys.executable, "-m", "tfrepl", "load", model, "-c", draw], check=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
