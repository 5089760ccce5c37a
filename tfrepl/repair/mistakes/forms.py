"""A missing or needless reshape, transpose or cast, a wrong index, and a list of wrong length."""

from __future__ import annotations

import ast
import itertools
import math
from collections.abc import Iterator, KeysView, ValuesView
from typing import Any

from engine.core.operation import Operation, Tensor, TensorLike
from engine.core.shapes import Shape, element_count
from tfrepl.analysis import op_kinds
from tfrepl.diagnose.provenance.leads import Aspect
from tfrepl.diagnose.provenance.values import UNKNOWN, is_number
from tfrepl.repair.mistakes.statements import before
from tfrepl.repair.scene import Place, Proposal, Scene, has_dtype, is_read, shape_of
from tfrepl.source import edits
from tfrepl.source.uses import Use

Form = tuple[str, float]  # A template in which `{}` stands for the expression, and its weight.
_ATOMS = (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.List)


def missing_conversion(scene: Scene, place: Place, use: Use) -> Iterator[Proposal]:
    node, value = use.node, scene.value(use)
    if not isinstance(node, (*_ATOMS, ast.BinOp, ast.Compare, ast.ListComp)) or not is_read(use):
        return
    is_owner = isinstance(use.parent, ast.Attribute) and not _is_dataset(value)
    is_declaration = use.callee in ("placeholder", "Variable", "get_variable")
    if is_owner or is_declaration or isinstance(use.parent, ast.Expr):
        return
    for template, weight in _forms(scene, use, value):
        start, _, end = template.partition("{}")
        if not start and not isinstance(node, _ATOMS):
            start, end = "(", ")" + end
        text = f"{start}{use.text}{end}"
        yield Proposal(edits.wrapping(node, start, end), weight, f"Write `{text}`.")
        if isinstance(node, ast.Name) and len(scene.later_reads(use)) > 1:
            line = f"{use.text} = {text}"
            yield Proposal(before(use, line), 0.8 * weight, f"Add `{line}`.")


def _is_dataset(value: Any) -> bool:
    is_made = isinstance(value, Tensor) and value.op.type in op_kinds.DATASETS
    return is_made or hasattr(type(value), "make_one_shot_iterator")


def _forms(scene: Scene, use: Use, value: Any) -> Iterator[Form]:
    asked, is_symbolic = scene.asked_of(use), scene.is_symbolic(use)
    module = scene.alias(use, "tensorflow", "engine") if is_symbolic else scene.alias(use, "numpy")
    if _is_dataset(value):
        yield "{}.repeat()", 1.5 * (scene.code == "input-exhausted")
        sizes = scene.names(use, lambda each: type(each) is int)
        weight = 1.5 * scene.is_about_shapes
        yield from ((f"{{}}.batch({name})", weight) for name in sizes if "batch" in name.lower())
        return
    if is_symbolic and "tensor-as" in scene.code:
        yield from ((f"{name}.run({{}})", 0.8) for name in scene.sessions(use))
    if isinstance(value, Iterator | range | KeysView | ValuesView):
        yield "list({})", 1.0
    if callable(value) and scene.code in ("invalid-fetch", "call-refused", "python-error"):
        yield "{}()", 0.6 * isinstance(use.node, ast.Name | ast.Attribute)
    if is_number(value):
        yield "int({})", scene.is_about_dtypes * isinstance(value, float)
        yield "float({})", 0.3 * scene.is_about_dtypes * isinstance(value, int)
    dtypes = [each.wanted for each in asked if each.aspect is Aspect.DTYPE]
    if not dtypes and scene.is_about_dtypes == 0.5 and has_dtype(value):
        dtypes = ["float32", "int32"]
    for dtype in dict.fromkeys(filter(None, dtypes)) if not is_number(value) else ():
        cast = (
            f"{module}.cast({{}}, {module}.{dtype})" if is_symbolic else f"{{}}.astype({dtype!r})"
        )
        yield cast, 0.8 * scene.is_about_dtypes
    is_list = isinstance(value, list | tuple) and not isinstance(use.node, ast.List)
    if is_list or (value is UNKNOWN and not is_symbolic and use.node in _assigned(use)):
        weight = 0.6 if not is_list or all(map(has_dtype, value[:4])) else 0.1
        yield from (("{}[0]", 0.7 * weight), ("{}[-1]", weight), ("{}[1]", 0.4 * weight))
        yield f"{module}.array({{}})", 0.6 * (scene.code == "python-error" and not is_symbolic)
    for want in (each for each in asked if each.aspect is Aspect.SIZE and each.axis in (0, 1)):
        if isinstance(want.wanted, int) and want.found == want.wanted + 1:
            yield from ((f"{{}}[{':, ' * (want.axis or 0)}{cut}]", 0.9) for cut in ("1:", ":-1"))
    if any(each.aspect is Aspect.SIZE for each in asked):
        yield from _reshapes(scene, shape_of(value), module, is_symbolic)


def _assigned(use: Use) -> list[Any]:
    return [use.parent.value] if isinstance(use.parent, ast.Assign) else []


def _reshapes(scene: Scene, shape: Shape, module: str, is_symbolic: bool) -> Iterator[Form]:
    """Ways to another shape. Those that give a wanted shape or rank weigh more."""
    gaps = {w.wanted - w.found for w in scene.conflict if w.axis is None and type(w.wanted) is int}
    gaps = {scene.lacking_axes} - {0} if scene.code == "feed-shape-mismatch" else gaps
    unsure = 0.15 if scene.code == "feed-shape-mismatch" else 0.5
    more, fewer = (max(unsure * (not gaps), any(g * sign > 0 for g in gaps)) for sign in (1, -1))
    same = 0.1 if gaps else 1.0
    if shape == ():
        more, fewer, same = 0.3 * more, 0.0, 0.0
    yield "[{}]", (0.1 if is_symbolic else 0.8) * more
    if shape is None or len(shape) > 1:
        yield from (("{}[0]", 0.1 * fewer), ("{}[-1]", 0.2 * fewer))
        yield from (("{}[:, -1]", 0.4 * fewer), ("{}[:, 0]", 0.1 * fewer))
    if not module:
        return
    if shape is None or len(shape) == 2:
        yield f"{module}.transpose({{}})", 0.45 * same
    elif len(shape) > 2:
        rest = list(range(3, len(shape)))
        yield f"{module}.transpose({{}}, {[1, 0, 2, *rest]})", 0.5 * same
        yield f"{module}.transpose({{}}, {[0, 2, 1, *rest]})", 0.3 * same
    for axis, weight in ((-1, 0.6), (0, 0.4), (1, 0.3)):
        yield f"{module}.expand_dims({{}}, {axis})", weight * more
    if shape is None or 1 in shape:
        yield f"{module}.squeeze({{}})", 0.5 * fewer
    yield f"{module}.reshape({{}}, [-1])", 0.4 * fewer
    yield f"{module}.argmax({{}}, -1)", 0.5 * fewer
    each = element_count(shape[1:]) if shape else None
    if shape is not None and len(shape) > 2:
        yield f"{module}.reshape({{}}, [-1, {each}])", 0.7 * fewer * bool(each)
        yield f"{module}.reshape({{}}, [-1, {shape[-1]}])", 0.6 * fewer * bool(shape[-1])
        yield f"{module}.unstack({{}}, axis=1)", 0.4 * is_symbolic * (scene.code == "call-refused")
    for target in scene.shapes_needed(shape):
        # A reshape that regroups the examples is hardly ever meant.
        is_whole = shape is None or math.prod(target[1:]) in (each, element_count(shape))
        yield f"{module}.reshape({{}}, {target})", 0.9 * is_whole
        if target[-1] > 1 and (shape is None or len(shape) == len(target) - 1):
            one_hot = f"{module}.one_hot({{}}, {target[-1]})"
            yield one_hot if is_symbolic else f"{module}.eye({target[-1]})[{{}}]", 0.7 * more


def needless_step(scene: Scene, place: Place, use: Use) -> Iterator[Proposal]:
    node = use.node
    inner: list[Any] = []
    if isinstance(node, ast.Call) and not isinstance(use.parent, ast.Expr):
        receiver = getattr(node.func, "value", None)
        is_method = receiver is not None and not scene.is_module(use.at(receiver))
        inner = [receiver] if is_method else node.args[:1]
        # A call on a name or a path, such as `open`, makes something else than it is given.
        inner = [each for each in inner if not isinstance(scene.value(use.at(each)), str)]
    elif isinstance(node, ast.Subscript) or getattr(node, "attr", "") == "T":
        inner = [node.value] if is_read(use) else []
    elif isinstance(node, ast.BinOp):
        inner = [node.left, node.right]
    elif isinstance(node, ast.List) and len(node.elts) == 1:
        inner = node.elts
    if scene.code == "no-gradient" and use.callee in ("cast", "to_float", "round", "argmax"):
        names = (use.at(each) for each in ast.walk(node) if isinstance(each, ast.Name))
        for each in filter(scene.is_symbolic, names):
            yield Proposal(edits.replacing(node, each.text), 1.5, f"Use `{each.text}` as it is.")
    for each in map(use.at, inner):
        is_loose = isinstance(each.node, ast.BinOp) and isinstance(
            use.parent, ast.BinOp | ast.Attribute
        )
        text = f"({each.text})" if is_loose else each.text
        is_cast = use.callee in ("cast", "astype", "to_float")
        weight = 0.5 * scene.is_about_dtypes if is_cast else 0.22
        # Most arithmetic, and most layers, are meant. An offset or a change of shape may not be.
        if use.callee in _CHANGE_FORM or getattr(getattr(node, "right", 0), "value", 0) == 1:
            weight = 0.5 * max(scene.is_about_shapes, 0.6)
        elif isinstance(node, ast.BinOp) and isinstance(scene.value(each), str):
            weight = 1.0 if scene.code.startswith("checkpoint") else 0.2
        elif isinstance(node, ast.Call | ast.BinOp) and not is_cast:
            weight = 0.06
        yield Proposal(edits.replacing(node, text), weight, f"Write `{text}` for `{use.text}`.")


_CHANGE_FORM = frozenset(
    [
        "transpose",
        "reshape",
        "squeeze",
        "expand_dims",
        "flatten",
        "ravel",
        "one_hot",
        "argmax",
        "stop_gradient",
        "round",
        "run",
        "eval",
        "constant",
        "convert_to_tensor",
        "stack",
        "unstack",
    ]
)


def wrong_index(scene: Scene, place: Place, use: Use) -> Iterator[Proposal]:
    if not isinstance(use.node, ast.Subscript) or isinstance(
        scene.value(use.at(use.node.value)), dict
    ):
        return
    index = use.at(use.node.slice)
    items = [index.at(each) for each in getattr(index.node, "elts", [index.node])]
    texts = [each.text for each in items]
    others = [([":", *texts], 0.9), ([*texts, "None"], 0.15)]
    for at, (item, text) in enumerate(zip(items, texts)):
        changed = [[f"[{text}]"]] if is_number(scene.value(item)) else []
        changed += [[]] if len(items) > 1 else []
        if isinstance(item.node, ast.Slice):
            lower, _, upper = text.partition(":")
            changed += [[each] for each in (lower, upper, ":") if each]
            others.append(([*texts[:at], f"{upper}:{lower}", *texts[at + 1 :]], 0.8))
            changed += [[f"{lower or 1}:{upper}"], [f"{lower}:{upper or -1}"]]
        others += [([*texts[:at], *new, *texts[at + 1 :]], 0.35) for new in changed]
    for new, weight in others:
        text = ", ".join(new)
        weight *= scene.is_about_shapes
        yield Proposal(edits.replacing(index.node, text), weight, f"Index with `[{text}]`.")


def wrong_length(scene: Scene, place: Place, use: Use) -> Iterator[Proposal]:
    """A shape, a list of fetches or a tuple of targets with an element too many or too few."""
    node = use.node
    if not isinstance(node, ast.List | ast.Tuple) or isinstance(use.parent, ast.Subscript):
        return
    items = [use.at(each) for each in node.elts[:8]]
    is_target = isinstance(node.ctx, ast.Store)
    is_unpacking = "unpack" in scene.diagnosis.raised
    is_shape = not is_target and all(
        isinstance(scene.value(each), int | None) or scene.value(each) is UNKNOWN for each in items
    )
    is_rank = any(each.aspect is Aspect.SIZE and each.axis is None for each in scene.conflict)
    weight = scene.is_about_shapes * (0.5 if is_rank else 0.1) if is_shape else 0.05
    weight = 0.8 if is_unpacking else weight
    for at, item in enumerate(items if len(items) > 1 else ()):
        if at:
            removal = edits.between(edits.end_of(items[at - 1].node), edits.end_of(item.node), "")
        else:
            removal = edits.between(edits.start_of(item.node), edits.start_of(items[1].node), "")
        is_one = is_shape and scene.value(item) == 1
        yield Proposal(removal, weight * (1.5 if is_one else 0.6), f"Leave out `{item.text}`.")
    for first, second in itertools.pairwise(items) if is_shape else ():
        gap = edits.end_of(first.node), edits.start_of(second.node)
        yield Proposal(edits.between(*gap, " * "), weight, "Make one axis of these two.")
    extras = {"_": 1.0} if is_target else {}
    if is_shape:
        sizes = scene.names(use, lambda each: type(each) is int and each in scene.sizes_named)
        extras = {"1": 1.2, "None": 0.7, "-1": 0.6, **dict.fromkeys(sizes[:4], 0.8)}
        extras = {**dict.fromkeys(map(str, scene.sizes_named), 0.5), **extras}
    elif is_unpacking and not is_target:
        fetches = scene.names(use, lambda each: isinstance(each, TensorLike | Operation))
        extras = {name: 0.3 for name in fetches if name not in use.text}
    for text, factor in extras.items() if items else ():
        if text not in ("None", "-1"):
            splices = edits.wrapping(items[-1].node, "", f", {text}")
            yield Proposal(splices, weight * factor, f"Add `{text}` at the end.")
        splices = edits.wrapping(items[0].node, f"{text}, ", "")
        factor *= 1.0 if text in ("None", "-1") or not is_shape else 0.4
        yield Proposal(splices, weight * factor, f"Add `{text}` at the start.")


def one_object_for_many(scene: Scene, place: Place, use: Use) -> Iterator[Proposal]:
    """`[cell] * layers` holds one cell, where each layer needs its own."""
    node = use.node
    is_product = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult)
    if not (is_product and isinstance(node.left, ast.List) and len(node.left.elts) == 1):
        return
    item, count = use.at(node.left.elts[0]), use.at(node.right)
    makers = [item, *(each.value for each in scene.inquiry.definitions_of(item) if each.value)]
    for maker in (each for each in makers if each.callee):
        text = f"[{maker.text} for _ in range({count.text})]"
        yield Proposal(edits.replacing(node, text), 1.0, "Make a new one for each.")
    for name in scene.names(use, lambda value: hasattr(type(value), "state_size")):
        if scene.is_unread(use, name):
            text = f"[{item.text}, {name}]"
            yield Proposal(edits.replacing(node, text), 1.0, f"Write `{text}`.")
