"""A wrong size, axis or count, and wrong arithmetic."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterator

from tfrepl.diagnose.provenance.leads import Aspect
from tfrepl.diagnose.provenance.values import OPERATORS
from tfrepl.repair.mistakes.names import parameter_for
from tfrepl.repair.scene import Place, Proposal, Scene, is_read, shape_of
from tfrepl.source import edits
from tfrepl.source.uses import Use

_SYMBOLS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//"}
_OTHER_OPERATORS = {
    ast.Add: "- *",
    ast.Sub: "+",
    ast.Mult: "+ //",
    ast.Div: "// *",
    ast.FloorDiv: "* %",
    ast.Mod: "//",
}


def _is_literal(node: ast.AST) -> bool:
    is_negative = isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub)
    return isinstance(node.operand if is_negative else node, ast.Constant)  # type: ignore[attr-defined]


def _to(use: Use, text: str, weight: float) -> Proposal:
    return Proposal(edits.replacing(use.node, text), weight, f"Write `{text}` for `{use.text}`.")


def _solutions(scene: Scene, place: Place, found: int) -> dict[int, float]:
    """What a number may have to be: as solved here, or else as the failure names it."""
    named = {int(each) for each in re.findall(r"\b\d{1,7}\b", scene.diagnosis.raised)}
    solutions = dict.fromkeys(sorted(named - {0, 1, found})[:6], 0.3 if found in named else 0.06)
    for wants, weight in ((scene.conflict, 0.6), (place.wants, 1.0)):
        for want in wants:
            if (
                want.found == found
                and isinstance(want.wanted, int)
                and want.aspect is not Aspect.DTYPE
            ):
                is_rank = want.aspect is Aspect.SIZE and want.axis is None
                solutions[want.wanted] = 0.1 if is_rank else weight
    return solutions


def wrong_number(scene: Scene, place: Place, use: Use) -> Iterator[Proposal]:
    node, shapes = use.node, scene.is_about_shapes
    if not _is_literal(node) or isinstance(use.parent, ast.UnaryOp):
        return
    value = scene.value(use)
    call = use.at(use.module.parents.get(use.parent))
    is_in_list = isinstance(use.parent, ast.List | ast.Tuple)
    if value is None and is_in_list:
        yield _to(
            use, "-1", 1.5 * ("None" in scene.diagnosis.raised and call.callee != "placeholder")
        )
    if isinstance(value, float):
        yield _to(use, str(int(value)), 0.5 * scene.is_about_dtypes * value.is_integer())
        yield from (
            _to(use, f"{value * each:g}", 0.3 * (scene.code == "non-finite"))
            for each in (0.1, 0.01)
        )
    if type(value) is not int:
        return
    yield _to(use, f"{value}.0", 0.5 * scene.is_about_dtypes)
    for new, weight in _solutions(scene, place, value).items():
        # A size of 1 broadcasts, so it ends many a conflict that it does not explain.
        yield _to(use, str(new), weight * shapes * (0.2 if new == 1 else 1.0))
    if -2 <= value <= 3:
        others = (each for each in (1, 0, 2, -1, 3) if each != value)
        is_axis = any(word in parameter_for(scene, use) for word in ("axis", "dim", "indices"))
        weight = 0.12 if is_in_list else 1.0 if is_axis else 0.5
        weight *= (
            0.3 if isinstance(use.parent, ast.BinOp) and type(use.parent.op) is ast.Mult else 1
        )
        yield from (_to(use, str(new), weight * shapes * 0.7**at) for at, new in enumerate(others))
    else:
        is_index = scene.code == "index-out-of-range" or "IndexError" in scene.diagnosis.raised
        weight = 0.8 if is_index else 0.12 * shapes
        yield from (_to(use, str(value + each), weight) for each in (1, -1))
        yield from (_to(use, str(each), 0.1 * shapes) for each in (value // 2, value * 2))
    for name in scene.names(use, lambda each: type(each) is int and each != value)[:12]:
        yield _to(use, name, 0.04 * shapes)


def wrong_formula(scene: Scene, place: Place, use: Use) -> Iterator[Proposal]:
    """A size that lacks a term, or that should have been left open."""
    value, shapes = scene.value(use), scene.is_about_shapes
    if not is_read(use) or isinstance(use.parent, ast.UnaryOp) or isinstance(value, bool):
        return
    is_int = isinstance(value, int)
    holder = use.at(use.module.parents.get(use.parent))
    holder = holder.at(holder.parent) if isinstance(holder.node, ast.keyword) else holder
    if isinstance(use.parent, ast.List | ast.Tuple) and value is not None:
        is_first = use.parent.elts[0] is use.node
        if holder.callee == "placeholder":
            yield _to(use, "None", (0.8 if is_first else 0.1) * shapes)
        elif holder.callee == "reshape" and is_first:
            yield _to(use, "-1", 0.8 * max(shapes, 0.5))
    is_product = isinstance(use.parent, ast.BinOp) and not isinstance(use.parent.op, ast.Add)
    is_sum = isinstance(use.node, ast.BinOp) and isinstance(use.node.op, ast.Add | ast.Sub)

    def extended(symbol: str, term: str, weight: float) -> Proposal:
        text = f"({use.text})" if is_sum and symbol not in "+-" else use.text
        text = f"{text} {symbol} {term}"
        return _to(use, f"({text})" if is_product else text, weight * shapes)

    is_id = scene.code == "index-out-of-range" and not isinstance(use.parent, ast.Attribute)
    is_term = isinstance(use.node, ast.Name | ast.Attribute | ast.Call | ast.BinOp | ast.Subscript)
    asked = scene.asked_of(use)
    gaps = {w.wanted - w.found for w in asked if type(w.wanted) is type(w.found) is int}
    is_ids = is_id and any(each.aspect is Aspect.CONTENT for each in asked)
    if is_term and (is_int or is_ids or gaps):
        is_size = any(each.aspect is Aspect.VALUE for each in asked)
        yield extended("-", "1", 1.2 if is_size and -1 in gaps else 0.5 if is_ids else 0.1 * is_int)
        yield extended("+", "1", 1.2 if is_size and 1 in gaps else 0.1 * is_int)
    if not is_int:
        return
    terms = [(str(each), each) for each in (1, 2, 3, 4)] + list(_sizes_in_scope(scene, use))
    for wanted, weight in _solutions(scene, place, value).items():
        for text, term in (each for each in terms[4:] if abs(wanted) == each[1]):
            yield _to(use, text if term == wanted else f"-{text}", 1.2 * weight * shapes)
        for (text, term), how in itertools.product(terms, _SYMBOLS):
            is_exact = term and how is not ast.Div and (how is not ast.FloorDiv or not value % term)
            if is_term and is_exact and OPERATORS[how](value, term) == wanted:
                # Some small number nearly always happens to fit.
                yield extended(_SYMBOLS[how], text, (0.15 if text in "34" else 0.6) * weight)
        if not _is_literal(use.node):
            yield _to(use, str(wanted), 0.3 * weight * shapes)


def _sizes_in_scope(scene: Scene, use: Use) -> Iterator[tuple[str, int]]:
    for name, value in scene.named_values(use):
        stores = use.module.bound.get(name, ())
        if any(isinstance(use.at(each).statement, ast.For) for each in stores):
            continue  # A loop's counter has the right value only by chance.
        if type(value) is int:
            yield name, value
        elif isinstance(value, list | tuple | dict) and value:
            yield f"len({name})", len(value)


def wrong_operator(scene: Scene, place: Place, use: Use) -> Iterator[Proposal]:
    node = use.node
    if not isinstance(node, ast.BinOp):
        return
    left, right = use.at(node.left), use.at(node.right)
    gap = edits.end_of(node.left), edits.start_of(node.right)
    between = edits.line_of(use.file, gap[0][0]).encode()[gap[0][1] : gap[1][1]].decode()
    old = _SYMBOLS.get(type(node.op), "%")
    for symbol in _OTHER_OPERATORS.get(type(node.op), "").split():
        is_whole = (old, symbol) == ("/", "//")
        weight = 1.5 * max(scene.is_about_dtypes, 0.3) if is_whole else 0.15 * scene.is_about_shapes
        if gap[0][0] == gap[1][0]:
            splices = edits.between(*gap, between.replace(old, symbol))
            yield Proposal(splices, weight, f"Write `{symbol}` for `{old}`.")
    tf = scene.alias(use, "tensorflow", "engine")
    if isinstance(node.op, ast.Mult) and tf and len(shape_of(scene.value(right)) or ()) > 1:
        yield _to(use, f"{tf}.matmul({left.text}, {right.text})", 0.8 * scene.is_about_shapes)
