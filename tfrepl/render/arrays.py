"""Values of tensors: a line each, or one in full, as elements, a histogram or a picture."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tfrepl.analysis.pixels import Picture
from tfrepl.analysis.values import Array, histogram
from tfrepl.render.registry import Screen, json_form, renderer
from tfrepl.render.text import Block, Column, Paragraph, Span, Table, cell_width, with_code
from tfrepl.render.values import FEW, as_array, number_text, value_json, value_line

_MAX_ELEMENTS = 200
_MAX_STRING = 60
_BINS = 12
_BAR_WIDTH = 40
_EIGHTHS = " ▏▎▍▌▋▊▉"
_SHADES = " .:-=+*#%@"
_PICTURE_SIZE = (80, 48)  # In pixels. A character cell holds two, one above the other.
_MAX_NAME_COLUMN = 24


class Named(NamedTuple):
    """A value under its graph name, and the `label` that the user knows it by."""

    name: str
    label: str
    value: object
    note: str = ""


@dataclass
class ValueList:
    """Values, a line each. In JSON the list goes under `key`."""

    values: Sequence[Named]
    key: str = "values"
    remark: str = ""


@dataclass
class ValueView:
    """One value in full."""

    subject: Named
    histogram: bool = False
    picture: Picture | None = None


def _lines(values: Sequence[Named], screen: Screen, few: int = FEW) -> Iterator[Block]:
    widths = [cell_width(each.label) for each in values]
    column = max((size for size in widths if size <= _MAX_NAME_COLUMN), default=0)
    for each, size in zip(values, widths):
        label = [Span(each.label, "name"), Span(" " * (2 + max(0, column - size)))]
        facts = value_line(each.value, few)
        if screen.width and size > _MAX_NAME_COLUMN:
            needed = size + 2 + sum(cell_width(span.text) for span in facts)
            if needed > screen.width:
                yield label[0]
                label = [Span("  ")]
        yield Paragraph(facts, label)
        if each.note:
            yield Paragraph(with_code(each.note, "faint"), "  ")


def _named_json(named: Named) -> dict[str, object]:
    note = {"note": named.note} if named.note else {}
    return {"name": named.name, **value_json(named.value), **note}


@renderer
def _list(result: ValueList, screen: Screen) -> Iterator[Block]:
    yield from _lines(result.values, screen)
    if result.remark:
        yield Paragraph(with_code(result.remark))


@json_form
def _list_json(result: ValueList) -> dict[str, object]:
    return {result.key: [_named_json(each) for each in result.values]}


@renderer
def _view(result: ValueView, screen: Screen) -> Iterator[Block]:
    yield from _lines([result.subject], screen, few=1)
    array = as_array(result.subject.value)
    if array is None:
        return
    if result.histogram:
        yield _histogram(array)
    if result.picture:
        yield from _picture(result.picture, screen)
    if not result.histogram and not result.picture and array.size > 1:
        yield from _elements(array, screen)


@json_form
def _view_json(result: ValueView) -> dict[str, object]:
    found = _named_json(result.subject)
    array = as_array(result.subject.value)
    if result.histogram and array is not None:
        counts, edges = histogram(array, _BINS)
        found["histogram"] = {"counts": counts, "edges": edges}
    return found


def _elements(array: Array, screen: Screen) -> Iterator[Block]:
    """The elements, or the corners of the first matrix if they are too many to read."""
    index = ""
    while array.size > _MAX_ELEMENTS and array.ndim > 2:
        array, index = array[0], index + "0, "
    if index:
        yield Span(f"[{index}:, :]", "faint")
    text = np.array2string(
        array,
        max_line_width=screen.width or sys.maxsize,
        precision=4,
        threshold=_MAX_ELEMENTS,
        formatter={"object": _string_text},
    )
    yield from text.splitlines()


def _string_text(text: Any) -> str:
    return repr(text[:_MAX_STRING]) + ("…" if len(text) > _MAX_STRING else "")


def _histogram(array: Array) -> Table:
    values: Sequence[object] = ()
    if array.dtype.kind in "biu" and array.size and int(array.max()) - int(array.min()) < 2 * _BINS:
        unique, counts = np.unique(array, return_counts=True)
        values = unique.tolist()
        labels = [[str(value), "", ""] for value in values]
    else:
        counts, edges = histogram(array, _BINS)
        # A narrow range far from zero needs more digits to tell its edges apart.
        digits = next((n for n in range(3, 9) if _all_differ(edges, n)), 9)
        texts = [number_text(edge, digits) for edge in edges]
        labels = [[low, "…", high] for low, high in itertools.pairwise(texts)]
    rows = []
    for label, count in zip(labels, counts.tolist()):
        eighths = max(round(8 * _BAR_WIDTH * count / counts.max()), count > 0)
        bar = ("█" * (eighths // 8) + _EIGHTHS[eighths % 8]).rstrip()
        rows.append([*label, f"{count:,}", bar])
    numbers = Column(right=True)
    return Table([numbers, Column(style="faint"), numbers, numbers, Column(style="spec")], rows, 2)


def _all_differ(edges: Array, digits: int) -> bool:
    return len({number_text(edge, digits) for edge in edges}) == len(set(edges))


def _picture(picture: Picture, screen: Screen) -> Iterator[Block]:
    from PIL import Image

    pixels = picture.pixels
    image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels[..., :3])
    room = min(screen.width or _PICTURE_SIZE[0], _PICTURE_SIZE[0])
    scale = min(room / image.width, _PICTURE_SIZE[1] / image.height)
    scale = min(int(scale), 4) or scale
    width, lines = max(1, round(image.width * scale)), max(1, round(image.height * scale / 2))
    if screen.colour:
        small = np.asarray(image.convert("RGB").resize((width, 2 * lines), Image.Resampling.BOX))
        colours = [["#" + pixel.tobytes().hex() for pixel in row] for row in small]
        for upper, lower in zip(colours[::2], colours[1::2]):
            yield [Span("▀", f"{top} on {bottom}") for top, bottom in zip(upper, lower)]
    else:
        small = np.asarray(image.convert("L").resize((width, lines), Image.Resampling.BOX))
        for row in small.tolist():
            yield "".join(_SHADES[shade * len(_SHADES) // 256] for shade in row).rstrip()
    if picture.notes:
        yield Paragraph(Span("; ".join(picture.notes), "faint"))
