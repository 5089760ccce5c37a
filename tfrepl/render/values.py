"""One line about a tensor or a value: `f32[100,784]  0 … 1  mean 0.13  █▁▁▁▁▁▁▂`."""

from __future__ import annotations

import math
import re
import reprlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from engine.core import dtypes
from engine.core.dtypes import DType
from engine.core.operation import Operation, Tensor
from engine.core.shapes import Shape, as_brackets
from tfrepl.analysis.nodes import element_name, value_type
from tfrepl.analysis.phrases import plural
from tfrepl.analysis.values import Array, histogram, real_numbers, statistics
from tfrepl.render.text import Span, shorten

_BARS = "▁▂▃▄▅▆▇█"
_SPARKLINE_BINS = 8
FEW = 6  # This many elements are shown themselves, rather than summarized.
_TEXT_WIDTH = 40
_JSON_ELEMENTS = 1_000
_ABBREVIATIONS = {"float": "f", "bfloat": "bf", "int": "i", "uint": "u", "complex": "c"}


def dtype_text(dtype: DType) -> str:
    """`f32`, `i64`, `bool`."""
    name = dtype.base_dtype.name
    family = name.rstrip("0123456789")
    return "?" if name == "unknown" else name.replace(family, _ABBREVIATIONS.get(family, family))


def spec_text(dtype: DType, shape: Shape) -> str:
    """`f32[?,784]`. A scalar is `f32[]`, and an unknown rank `f32[...]`."""
    return dtype_text(dtype) + ("[...]" if shape is None else as_brackets(shape))


def tensor_spec(tensor: Tensor) -> str:
    """A tensor's dtype and inferred shape. A resource variable shows those of its value."""
    return spec_text(*value_type(tensor))


def outputs_spec(op: Operation) -> str:
    """The first output's dtype and shape, and how many more there are."""
    if not op.outputs:
        return ""
    more = len(op.outputs) - 1
    return tensor_spec(op.outputs[0]) + (f" +{more}" if more else "")


def number_text(number: Any, digits: int = 3) -> str:
    """A number in few characters. Integers stay whole."""
    if isinstance(number, bool | int | np.integer | np.bool_):
        return str(number)
    if isinstance(number, complex):
        return f"{number:.{digits}g}"
    if 10**digits <= abs(number) + 0.5 < 1e6:
        return f"{number:.0f}"
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{number:.{digits}g}")


def sparkline(heights: Iterable[float]) -> str:
    """One bar for each height, from zero to the greatest. Only zero gets the lowest bar."""
    values = list(heights)
    top = max(values, default=0) or 1
    return "".join(_BARS[math.ceil(value / top * (len(_BARS) - 1))] for value in values)


def as_array(value: object) -> Array | None:
    """`value` as an array, if it is a tensor's value of numbers or strings."""
    if not isinstance(value, np.ndarray | np.generic | bytes | bool | int | float):
        return None
    array = np.array(value, dtype=object) if isinstance(value, bytes) else np.asarray(value)
    if array.dtype.kind == "O" and array.size and not isinstance(array.flat[0], bytes | str):
        return None
    return array


def value_spec(value: object) -> str:
    """The dtype and the real shape of a value."""
    array = as_array(value)
    return "" if array is None else spec_text(dtypes.as_dtype(array.dtype), array.shape)


def value_line(value: object, few: int = FEW) -> list[Span]:
    """The dtype and shape of any value, then `value_facts`."""
    spec = value_spec(value)
    return ([Span(spec, "spec"), Span("  ")] if spec else []) + value_facts(value, few)


def value_facts(value: object, few: int = FEW) -> list[Span]:
    """The elements if they are `few`, else their range, mean and outline, and any NaN or Inf."""
    array = as_array(value)
    if array is None:
        return [Span(_describe_object(value), "faint")]
    if not array.size:
        return [Span("empty", "faint")]
    if real_numbers(array) is None:
        return [Span(_strings_text(array))]
    facts = statistics(array)
    if array.size <= few:
        text = _elements_text(array.tolist(), 6 if array.size == 1 else 3)
        return [Span(text, "error" if facts.nans or facts.infs else "")]
    if array.dtype.kind == "b":
        return [Span(f"{np.count_nonzero(array):,} of {array.size:,} true")]
    parts = []
    if facts.low is not None and facts.low == facts.high:
        word = "others" if facts.nans or facts.infs else "all"
        parts.append(Span(f"{word} {number_text(facts.low, 6)}"))
    elif facts.low is not None:
        magnitude = "|z| " if array.dtype.kind == "c" else ""
        counts, _ = histogram(array, _SPARKLINE_BINS, exact=False)
        parts.append(Span(f"{magnitude}{number_text(facts.low)} … {number_text(facts.high)}"))
        parts += [Span(f"mean {number_text(facts.mean)}"), Span(sparkline(counts), "spec")]
    if _is_distribution(array):
        parts.append(Span(f"argmax {array.argmax()}"))
    for count, word in ((facts.nans, "NaN"), (facts.infs, "Inf")):
        if count:
            parts.append(Span(f"{count:,} {word}", "error"))
    return [piece for part in parts for piece in (Span("  "), part)][1:]


def _is_distribution(array: Array) -> bool:
    """Whether it is one row of probabilities, as a classifier gives."""
    if array.dtype.kind != "f" or array.size != array.shape[-1]:
        return False
    return bool(0 <= array.min() < array.max() <= 1 and abs(array.sum(dtype=float) - 1) < 1e-3)


def _elements_text(elements: Any, digits: int) -> str:
    if isinstance(elements, list):
        return f"[{', '.join(_elements_text(element, digits) for element in elements)}]"
    return number_text(elements, digits)


def _strings_text(array: Array) -> str:
    shown = [shorten(repr(text[:200]), _TEXT_WIDTH) for text in array.flat[:3]]
    if array.ndim == 0:
        size = len(array.item())
        return shown[0] + (f"  {plural(size, 'byte')}" if size > _TEXT_WIDTH else "")
    return f"[{', '.join(shown + ['…'] * (array.size > len(shown)))}]"


def _describe_object(value: object) -> str:
    if value is None:
        return "done"
    if isinstance(value, Tensor):
        return f"from {element_name(value)}, computed for each run"
    if isinstance(value, np.ndarray):  # Handles and variants are boxed.
        return f"<{type(value.flat[0]).__name__}>"
    return reprlib.repr(value)


def value_json(value: object) -> dict[str, object]:
    """The JSON keys that describe a value. `value` holds the elements unless they are many."""
    array = as_array(value)
    if array is None:
        return {"dtype": None, "shape": None, "value": None}
    facts = statistics(array)
    return {
        "dtype": dtypes.as_dtype(array.dtype),
        "shape": array.shape,
        "min": facts.low,
        "max": facts.high,
        "mean": facts.mean,
        "nans": facts.nans,
        "infs": facts.infs,
        "value": array if array.size <= _JSON_ELEMENTS else None,
    }
