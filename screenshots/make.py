"""Makes every picture in this folder from the real product, in an 80-column pseudo-terminal.

    python screenshots/make.py MODEL

MODEL is any model file, for `model.png`. The one here draws `mtcnn.pb` of blaueck/tf-mtcnn (MIT).
This script needs the `test` extra and the DejaVu fonts.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "tests" / "tfrepl"))

from terminal import Terminal  # noqa: E402

CELL_WIDTH, CELL_HEIGHT, MARGIN, FONT_SIZE = 12, 24, 20, 20
BACKGROUND = "#1d2026"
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


def save(terminal, name, start):
    """Draw the terminal's cells, from the last line that holds `start` down to the cursor."""
    screen = terminal.screen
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
            draw.text((MARGIN + x * CELL_WIDTH, MARGIN + y * CELL_HEIGHT), cell.data, colour, font)
    image.quantize(64).save(HERE / name, optimize=True)


def main(model):
    with tempfile.TemporaryDirectory() as home:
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
