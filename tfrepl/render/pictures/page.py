"""One HTML page that holds the whole tree of parts, and the script that lays it out."""

from __future__ import annotations

import base64
import hashlib
import html
import json
from collections.abc import Sequence
from importlib import resources
from string import Template

from engine.core.heap import collector_paused
from tfrepl.analysis.nodes import element_name, node_name
from tfrepl.analysis.pictures.build import View
from tfrepl.analysis.pictures.flatten import Node
from tfrepl.analysis.pictures.parts import Part
from tfrepl.analysis.pictures.structure import members_of, squeeze
from tfrepl.render.details import attr_text
from tfrepl.render.pictures import words
from tfrepl.render.pictures.palette import FILLS, MARK_COLOURS
from tfrepl.render.text import escape
from tfrepl.render.values import tensor_spec
from tfrepl.source.frames import made_at

_MOST_MEMBERS = 60
_MOST_LISTED = 40


@collector_paused()
def page(view: View, heading: str) -> str:
    """The page. Its policy lets it load nothing, and run no script but its own."""
    folder = resources.files(__package__)
    script = "\n".join((folder / name).read_text("utf-8") for name in ("layers.js", "page.js"))
    data = {"parts": _parts(view), "marks": words.MARK_TEXT, "inks": MARK_COLOURS, "fills": FILLS}
    return Template((folder / "page.html").read_text("utf-8")).substitute(
        heading=html.escape(escape(heading)),
        notes=html.escape(" ".join(words.notes(view))),
        # With no `<` in it, no name can end the element that holds it.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _parts(view: View) -> list[dict[str, object]]:
    """Every part, outermost first. The members of each are a run of the list."""
    parts, entries = [view.root], []
    for part in parts:
        entry = _caption(view, part) if part is not view.root else {}
        if part.kind == "op":
            entry["details"] = _details(view, part.nodes[0])
        else:
            shown = view.opened.get(part)
            members = shown
            if members is None or part.kind == "repeat":
                members = squeeze(members_of(part, view.readers), _MOST_MEMBERS, view.readers)
            entry |= {"first": len(parts), "count": len(members), "edges": _edges(view, members)}
            entry["open"] = shown is not None
            if shown and part.kind == "repeat":
                holders = (shown[0].nodes[0] in each.nodes for each in members)
                entry["copy"] = next(at for at, holds in enumerate(holders) if holds)
            parts += members
        entries.append(entry)
    return entries


def _caption(view: View, part: Part) -> dict[str, object]:
    box = view.box(part)
    return {
        "title": escape(box.title),
        "repeat": words.repeat_text(part),
        "terms": escape(" · ".join(box.terms)),
        "facts": escape(" · ".join(words.facts(box))),
        "look": words.look_of(box),
        "marks": [*box.marks],
    }


def _edges(view: View, members: Sequence[Part]) -> list[tuple[int, int, str]]:
    """The edges among members, by position. -1 is the way in, and `len(members)` the way out."""
    place = {node: at for at, member in enumerate(members) for node in member.nodes}
    labels: dict[tuple[int, int], str] = {}
    for node, at in place.items():
        for source, tensor in node.links:
            ends = place.get(source, -1), at
            if ends[0] != at and not labels.get(ends):
                labels[ends] = "" if tensor is None else tensor_spec(tensor)
        if any(reader not in place for reader in view.readers.get(node, ())):
            labels[at, len(members)] = tensor_spec(node.op.outputs[0]) if node.op.outputs else ""
    return [(*ends, label) for ends, label in labels.items()]


def _details(view: View, node: Node) -> dict[str, list[str]]:
    """Sections of lines. The first line of the first is what a search looks through."""
    op, line = node.op, made_at(node.op)
    sections = {
        "Node": [node_name(op), op.type],
        "Python name": [view.labels[node]] if node in view.labels else [],
        "Inputs": [f"{element_name(each)}  {tensor_spec(each)}" for each in op.inputs],
        "Runs after": [node_name(each) for each in op.control_inputs],
        "Outputs": [tensor_spec(each) for each in op.outputs],
        "Weights": [f"{node_name(each)}  {tensor_spec(each.outputs[0])}" for each in node.weights],
        "Attributes": [
            f"{name} = {attr_text(value)}"
            for name, value in op.attrs.items()
            if not name.startswith("_")
        ],
        "Made at": [f"{line.place}  {line.text}"] if line else [],
    }
    return {
        heading: [*map(escape, lines[:_MOST_LISTED]), *["…"] * (len(lines) > _MOST_LISTED)]
        for heading, lines in sections.items()
        if lines
    }
