"""Arguments in the wrong order, the wrong function or dtype, and a missing or wrong option."""

from __future__ import annotations

import ast
import contextlib
import inspect
import itertools
import re
from collections.abc import Iterator
from typing import Any

from tfrepl.diagnose.provenance.leads import Aspect, Want
from tfrepl.diagnose.provenance.values import UNKNOWN, attribute_of
from tfrepl.repair.mistakes.names import kinship, parameter_for, words_of
from tfrepl.repair.scene import Place, Proposal, Scene, has_dtype
from tfrepl.source import edits
from tfrepl.source.uses import Use, swapping

# Functions that people take for one another.
_FAMILIES = [
    family.split()
    for family in (
        "matmul multiply",
        "dot multiply",
        "softmax_cross_entropy_with_logits sparse_softmax_cross_entropy_with_logits",
        "sparse_softmax_cross_entropy_with_logits softmax_cross_entropy_with_logits_v2",
        "softmax_cross_entropy sparse_softmax_cross_entropy",
        "concat stack",
        "concatenate stack",
        "vstack hstack concatenate array",
        "unstack split",
        "argmax reduce_max",
        "argmax max",
        "reshape transpose",
        "expand_dims squeeze",
        "gather gather_nd",
        "append extend",
        "global_variables_initializer local_variables_initializer",
        "global_variables trainable_variables",
        "GLOBAL_VARIABLES TRAINABLE_VARIABLES",
        "variable_scope name_scope",
        "Variable constant",
        "BasicRNNCell BasicLSTMCell GRUCell",
        "LSTMCell GRUCell",
        "static_rnn dynamic_rnn",
        "from_tensor_slices from_tensors",
        "make_one_shot_iterator make_initializable_iterator",
        "get_tensor_by_name get_operation_by_name",
        "Session InteractiveSession",
        "zeros zeros_like",
        "ones ones_like",
        "conv2d conv1d conv2d_transpose",
        "max_pooling2d max_pooling1d",
        "minimize compute_gradients",
        "div truediv floordiv",
        "to_float to_int32 to_int64",
        "batch padded_batch",
        "keys values items",
        "min max",
        "ceil floor",
        "c h",
    )
]
_DTYPE = re.compile(r"(u?int|float)(8|16|32|64)?|bool|string")
_AXES = ("axis", "reduction_indices", "dim")


def _swapped(first: Use, second: Use, weight: float) -> Proposal:
    splices = swapping(first, second)
    return Proposal(splices, weight, f"Swap `{first.text}` and `{second.text}`.")


def wrong_order(scene: Scene, place: Place, use: Use) -> Iterator[Proposal]:
    node = use.node
    items: list[Any] = getattr(node, "elts", [])
    if isinstance(node, ast.Call):
        items = [*node.args, *(each.value for each in node.keywords)]
    elif isinstance(node, ast.Dict):
        items = node.values
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult | ast.Div | ast.Sub):
        items = [node.left, node.right]
    parts = [use.at(each) for each in items[:8] if each.lineno == each.end_lineno]
    for (a, first), (b, second) in itertools.combinations(enumerate(parts), 2):
        values = scene.value(first), scene.value(second)
        if any(isinstance(each, str) for each in values):
            continue
        is_alike = type(values[0]) is type(values[1]) or any(each is UNKNOWN for each in values)
        is_alike |= all(map(has_dtype, values))
        is_suspect = first.node in place.focus or second.node in place.focus
        weight = (0.5 if is_alike or is_suspect else 0.1) * (1.0 if b == a + 1 else 0.5)
        if "_" in (first.text, second.text):  # The result that is kept, for the one that is not.
            weight = 1.5
        homes = [_home_of(scene, each) for each in (first, second)]
        gain = sum(
            kinship(e.text, homes[1 - at]) - kinship(e.text, homes[at])
            for at, e in enumerate((first, second))
        )
        if any(w.found in values and w.wanted in values for w in _numbers(place, values)):
            weight *= 1.8  # The one is what the other should be.
        yield _swapped(first, second, weight * 3.0**gain * (1.0 if scene.is_about_values else 0.5))
    if use.callee == "transpose" and (order := use.argument(1, "perm")):
        axes = scene.value(order)
        is_short = isinstance(axes, list | tuple) and 0 < len(axes) <= 4
        for other in itertools.permutations(axes) if is_short else ():
            text, weight = str(list(other)), 1.2 / len(other) * scene.is_about_shapes
            yield Proposal(edits.replacing(order.node, text), weight, f"Order the axes {text}.")


def _numbers(place: Place, values: tuple[Any, Any]) -> list[Want]:
    return place.wanted(Aspect.VALUE) if all(type(each) is int for each in values) else []


def _home_of(scene: Scene, use: Use) -> set[str]:
    """The words of the parameter, the key or the fetch that a position stands for."""
    parent, home = use.parent, parameter_for(scene, use)
    if isinstance(parent, ast.Dict):
        home = ast.unparse(parent.keys[parent.values.index(use.node)] or parent)
    return words_of(home)


def _renamed(use: Use, new: str, weight: float) -> Proposal:
    old = getattr(use.node, "attr", None) or use.node.id
    line, end = edits.end_of(use.node)
    splices = edits.between((line, end - len(old.encode())), (line, end), new)
    return Proposal(splices, weight, f"Use `{new}` in place of `{old}`.")


def wrong_function(scene: Scene, place: Place, use: Use) -> Iterator[Proposal]:
    node = use.node
    if not isinstance(node, ast.Attribute | ast.Name) or isinstance(node.ctx, ast.Store):
        return
    old = getattr(node, "attr", None) or getattr(node, "id", "")
    is_called = isinstance(use.parent, ast.Call) and use.parent.func is node
    if not is_called and isinstance(node, ast.Name):
        return
    others = (new for family in _FAMILIES if old in family for new in family if new != old)
    for order, new in enumerate(dict.fromkeys(others)):
        yield _renamed(use, new, 0.8 * 0.7**order)
    tf, np = scene.alias(use, "tensorflow", "engine"), scene.alias(use, "numpy")
    if isinstance(node, ast.Attribute) and tf:
        owner = use.at(node.value)
        other = {tf: np, np: tf}.get(owner.text, "") if is_called else ""
        module = scene.values.scope_of(use).get(other)
        name = old if other == np or hasattr(module, old) else f"reduce_{old}"
        if (
            module
            and attribute_of(module, name := name.removeprefix("reduce_" * (other == np)))
            is not UNKNOWN
        ):
            weight = 1.0 if "tensor-as" in scene.code else 0.1
            yield Proposal(
                edits.replacing(node, f"{other}.{name}"), weight, f"Use `{other}.{name}`."
            )
        if old in ("shape", "get_shape") and owner.text not in (tf, np):
            whole = use.at(use.parent) if is_called else use
            if getattr(whole.parent, "attr", "") == "as_list":
                whole = whole.at(whole.module.parents[whole.parent])
            dynamic = f"{tf}.shape({owner.text})"
            weight = (
                1.5 if "None" in scene.diagnosis.raised or "?" in scene.diagnosis.raised else 0.1
            )
            yield Proposal(edits.replacing(whole.node, dynamic), weight, f"Use `{dynamic}`.")
        if old == "shape" and owner.text == tf and (tensor := use.at(use.parent).argument(0)):
            static = f"{tensor.text}.get_shape().as_list()"
            yield Proposal(edits.replacing(use.parent, static), 0.5, f"Use `{static}`.")


def wrong_dtype(scene: Scene, place: Place, use: Use) -> Iterator[Proposal]:
    node = use.node
    old = node.attr if isinstance(node, ast.Attribute) else getattr(node, "value", None)
    if not isinstance(old, str) or not _DTYPE.fullmatch(old):
        return
    wanted = {each.wanted for each in place.wanted(Aspect.DTYPE) if each.found == old}
    for new in dict.fromkeys((*sorted(wanted), "float32", "int32", "int64")):
        weight = (1.5 if new in wanted else 0.4) * max(scene.is_about_dtypes, 0.15)
        if isinstance(node, ast.Attribute):
            yield _renamed(use, new, weight)
        else:
            yield Proposal(edits.replacing(node, repr(new)), weight, f"Make it {new}.")


def wrong_option(scene: Scene, place: Place, use: Use) -> Iterator[Proposal]:
    node = use.node
    if isinstance(node, ast.Constant) and isinstance(node.value, bool):
        new = str(not node.value)
        is_reuse = scene.code.startswith("variable-") and "reuse" in parameter_for(scene, use)
        weight = 3.0 if is_reuse else 1.0 if scene.is_about_values else 0.3
        yield Proposal(edits.replacing(node, new), weight, f"Write `{new}` for `{node.value}`.")
    if not isinstance(node, ast.Call):
        return
    given: list[Any] = sorted([*node.args, *node.keywords], key=edits.start_of)
    for before, each in itertools.pairwise(given):
        if isinstance(each, ast.keyword) or each is given[-1]:
            splices = edits.between(edits.end_of(before), edits.end_of(each), "")
            is_label = getattr(each, "arg", "") == "name"
            yield Proposal(splices, 0.02 if is_label else 0.15, f"Leave out `{use.at(each).text}`.")
    for name, default in _options(scene, use):
        for value, weight in _values_for(scene, place, use, name, default):
            description = f"Give `{use.callee}` the argument `{name}={value}`."
            yield Proposal(edits.with_keyword(node, name, value), weight, description)


def _options(scene: Scene, call: Use) -> Iterator[tuple[str, Any]]:
    """The parameters that the call leaves at their defaults."""
    function = scene.value(call.at(call.node.func))
    parameters: list[Any] = []
    with contextlib.suppress(TypeError, ValueError):
        parameters = list(inspect.signature(function).parameters.values())
    named = {each.arg for each in call.node.keywords}
    if not parameters and call.callee in ("argmax", "sum", "mean", "max", "std", "concatenate"):
        yield "axis", None
    for each in parameters[len(call.node.args) :]:
        is_alias = each.name in _AXES[1:] or each.name == "keep_dims"
        if each.default is not each.empty and each.name not in named and not is_alias:
            yield each.name, each.default


def _values_for(
    scene: Scene, place: Place, call: Use, name: str, default: Any
) -> Iterator[tuple[str, float]]:
    shapes, tf = scene.is_about_shapes, scene.alias(call, "tensorflow", "engine")
    if name == "axis":
        yield from (
            ("1", 0.9 * shapes),
            ("-1", 0.6 * shapes),
            ("0", 0.5 * shapes),
            ("2", 0.3 * shapes),
        )
    elif name in ("dtype", "output_type", "out_type"):
        wanted = [each.wanted for each in place.wanted(Aspect.DTYPE)]
        is_missing = "dtype" in scene.diagnosis.raised
        for dtype in dict.fromkeys((*wanted, "float32")):
            prefix = scene.alias(call, "numpy") if call.text.startswith("np.") else tf
            yield f"{prefix}.{dtype}", 0.7 * max(scene.is_about_dtypes, is_missing)
    elif name == "reuse":
        weight = (1.5 if scene.is_built_again else 0.4) * scene.code.startswith("variable-")
        yield from (("True", weight), (f"{tf}.AUTO_REUSE", 0.7 * weight))
    elif name == "padding":
        yield "'same'" if default == "valid" else "'VALID'", 0.7 * shapes
    elif name in ("keepdims", "one_hot", "time_major", "drop_remainder"):
        yield str(not default), 0.8 * shapes
    elif isinstance(default, bool):
        yield str(not default), 0.15
    elif name == "name" and scene.code in ("unknown-name", "variable-exists"):
        for word in re.findall(r"`([\w/]+)(?::\d+)?`", scene.diagnosis.summary)[:1]:
            yield repr(word if scene.code == "unknown-name" else f"{call.callee}_2"), 0.5
    # A name in scope that is called as the parameter is may have been meant for it.
    for other, _ in scene.named_values(call):
        if other.rpartition(".")[2].lower() == name.lower() and name != "name":
            yield other, 0.4
