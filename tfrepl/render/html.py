"""Results as HTML and pictures, for a notebook. All text that goes in is escaped."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

import numpy as np

from tfrepl.render.arrays import ValueView
from tfrepl.render.graph import Picture
from tfrepl.render.history import Plot, plot_heading
from tfrepl.render.registry import Screen, render
from tfrepl.render.text import Block, Line, Paragraph, Span, Table, plain, spans
from tfrepl.render.values import number_text

# These colours can be read on a light page and on a dark one.
_CSS = {
    "heading": "font-weight:bold",
    "name": "font-weight:bold",
    "python": "font-weight:bold;color:#2e9447",
    "op": "color:#b54fc0",
    "spec": "color:#1590a8",
    "code": "font-weight:bold",
    "faint": "opacity:.65",
    "good": "color:#2e9447",
    "warning": "font-weight:bold;color:#b8860b",
    "error": "font-weight:bold;color:#e0443e",
}
_MAX_ROWS = 500
_CHART = (560, 200)
_MARGINS = (70, 10, 14, 26)  # Left, top, right, bottom.
_LEAST_PICTURE_WIDTH = 256


def bundle(result: object, width: int) -> dict[str, Any]:
    """The rich forms of a result, by MIME type."""
    if isinstance(result, Plot) and np.count_nonzero(np.isfinite(result.values)) > 1:
        return {"image/svg+xml": _chart(result)}
    if isinstance(result, Picture) and result.file is None and (svg := _graph(result)):
        return {"image/svg+xml": svg}
    if isinstance(result, ValueView) and result.picture is not None:
        return {"image/png": _png(result.picture.pixels)}
    return {"text/html": to_html(render(result, Screen(width)))}


def to_html(blocks: Iterable[Block]) -> str:
    # The classes keep MathJax from reading `$` in a name as mathematics.
    style = "font-family:monospace;white-space:pre-wrap;line-height:1.3"
    inner = "".join(map(_block, blocks))
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{inner}</div>'


def _block(block: Block) -> str:
    if isinstance(block, Table):
        return _table(block)
    if isinstance(block, Paragraph):
        prefix = f'<span style="flex:none;white-space:pre">{_line(block.prefix)}</span>'
        return f'<div style="display:flex">{prefix}<span>{_line(block.text)}</span></div>'
    if isinstance(block, str | Span | Sequence):
        return f'<div style="white-space:pre">{_line(block) or " "}</div>'
    from rich.console import Console

    console = Console(file=(text := io.StringIO()), force_jupyter=False, markup=False)
    console.print(block)
    return "".join(map(_block, text.getvalue().splitlines()))


def _line(line: Line, style: str = "") -> str:
    parts = ((escape(span.text), _CSS.get(span.style or style)) for span in spans(line))
    return "".join(f'<span style="{css}">{text}</span>' if css else text for text, css in parts)


def _table(table: Table) -> str:
    rows = table.rows[:_MAX_ROWS]
    shown = [at for at in range(len(table.columns)) if any(plain(row[at]) for row in rows)]

    def cells(tag: str, contents: Sequence[Line]) -> str:
        made = []
        for at in shown:
            column = table.columns[at]
            css = f"text-align:{'right' if column.right else 'left'};padding:.15em .7em"
            made.append(
                f'<{tag} style="{css}">{_line(contents[at], column.style * (tag == "td"))}</{tag}>'
            )
        return f"<tr>{''.join(made)}</tr>"

    def across(text: str) -> str:
        css = "text-align:left;padding:0 2em"
        return f'<tr><td colspan="{len(shown)}" style="{css}">{_line(text, "faint")}</td></tr>'

    titles = [column.title for column in table.columns]
    head = f"<thead>{cells('th', titles)}</thead>" if any(titles) else ""
    notes = table.notes or [""] * len(rows)
    body = [cells("td", row) + (across(note) if note else "") for row, note in zip(rows, notes)]
    if len(table.rows) > len(rows):
        body.append(across(f"and {len(table.rows) - len(rows):,} more"))
    css = "margin-left:0;white-space:pre-wrap"
    return f'<table style="{css}">{head}<tbody>{"".join(body)}</tbody></table>'


def _graph(picture: Picture) -> str | None:
    from tfrepl.render.pictures.dot import dot_source
    from tfrepl.render.pictures.layout import LayoutError, lay_out

    try:
        svg = lay_out(dot_source(picture.view, "graph"), "svg").decode()
    except LayoutError:  # The drawing in text needs no Graphviz.
        return None
    return svg[svg.index("<svg") :]


def _chart(plot: Plot) -> str:
    runs, values = np.array(plot.runs, float), np.array(plot.values)
    finite = np.isfinite(values)
    low, high = float(values[finite].min()), float(values[finite].max())
    is_logarithmic = low > 0 and high / low > 1000
    heights = np.log10(values[finite]) if is_logarithmic else values[finite] / 2
    levels = (heights - heights.min()) / np.ptp(heights) if np.ptp(heights) else heights * 0 + 0.5
    (width, height), (left, top, right, bottom) = _CHART, _MARGINS
    top += 20  # For the heading.
    xs = left + (runs - runs[0]) / (runs[-1] - runs[0]) * (width - left - right)
    ys = top + (1 - levels) * (height - top - bottom)
    floor = height - bottom

    def label(x: float, y: float, text: str, anchor: str, colour: str = "#444") -> str:
        place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"'
        return f'<text {place} fill="{colour}">{escape(text)}</text>'

    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs[finite], ys))
    parts = [
        f'<rect width="{width}" height="{height}" fill="white"/>',
        label(
            left,
            16,
            plain(plot_heading(plot)) + (" (log scale)" if is_logarithmic else ""),
            "start",
        ),
        f'<path d="M{left} {top}V{floor}H{width - right}" fill="none" stroke="#999"/>',
        f'<polyline points="{points}" fill="none" stroke="#1590a8" stroke-width="1.5"/>',
        label(left - 6, top + 8, number_text(high), "end"),
        label(left - 6, floor, number_text(low), "end"),
        label(left, floor + 17, f"run {plot.runs[0]:,}", "start"),
        label(width - right, floor + 17, f"{plot.runs[-1]:,}", "end"),
    ]
    if not finite.all():
        first = int(np.argmin(finite))
        parts.append(f'<path d="M{xs[first]:.1f} {top}V{floor}" stroke="#e0443e"/>')
        said = f"first NaN or Inf at run {plot.runs[first]:,}"
        parts.append(label((left + width) / 2, floor + 17, said, "middle", "#e0443e"))
    size = f'width="{width}" height="{height}" font-family="sans-serif" font-size="12"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{"".join(parts)}</svg>'


def _png(pixels: np.ndarray) -> str:
    from PIL import Image

    image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
    scale = max(1, _LEAST_PICTURE_WIDTH // max(image.size))
    larger = image.resize((image.width * scale, image.height * scale), Image.Resampling.NEAREST)
    larger.save(data := io.BytesIO(), "PNG")
    return base64.b64encode(data.getvalue()).decode()
