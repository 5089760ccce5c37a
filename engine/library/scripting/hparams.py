"""`tf.contrib.training.HParams`: named, typed hyperparameters that a string can override."""

from __future__ import annotations

import json
import numbers
import re
from collections.abc import Mapping
from typing import Any, Self

_ASSIGNMENT = re.compile(
    r"""\s*(?P<name>[a-zA-Z][\w.]*) (\[\s*(?P<index>\d+)\s*\])? \s*=\s*
        (\[(?P<items>[^\]]*)\] | (?P<item>[^,\[]*)) ($|,\s*)""",
    re.VERBOSE,
)
_TRUTH = {"true": True, "True": True, "false": False, "False": False}


def _parsed(name: str, kind: type, text: str) -> Any:
    try:
        if kind is bool:
            return _TRUTH[text] if text in _TRUTH else bool(int(text))
        return kind(text)
    except (TypeError, ValueError):
        raise ValueError(
            f"Could not parse hparam {name!r} of type {kind.__name__!r} with value {text!r}"
        ) from None


def _cast(name: str, kind: Any, value: Any) -> Any:
    """`value` as a `kind`, where that loses nothing."""
    if kind is type(None):
        return value
    is_bool = kind is bool
    if issubclass(kind, (str, bytes)):
        fits = isinstance(value, (str, bytes))
    elif issubclass(kind, numbers.Number):
        family = numbers.Integral if issubclass(kind, numbers.Integral) else numbers.Number
        fits = isinstance(value, family) and is_bool == isinstance(value, bool)
    else:
        fits = isinstance(value, kind)
    if not fits:
        raise ValueError(f"Could not cast hparam {name!r} of type {kind} from value {value!r}")
    return kind(value) if issubclass(kind, numbers.Number) else value


class HParams:
    """Named settings, as attributes. Each keeps the type of its first value."""

    def __init__(self, hparam_def: Any = None, model_structure: Any = None, **kwargs: Any) -> None:
        if hparam_def is not None:
            raise NotImplementedError("HParams from an HParamDef message is not supported.")
        self._hparam_types: dict[str, tuple[type, bool]] = {}  # Each type, and whether in a list.
        self._model_structure = model_structure
        for name, value in kwargs.items():
            self.add_hparam(name, value)

    def add_hparam(self, name: str, value: Any) -> None:
        if getattr(self, name, None) is not None:
            raise ValueError(f"Hyperparameter name is reserved: {name}")
        is_list = isinstance(value, (list, tuple))
        if is_list and not value:
            raise ValueError(f"Multi-valued hyperparameters cannot be empty: {name}")
        self._hparam_types[name] = (type(value[0] if is_list else value), is_list)
        setattr(self, name, value)

    def set_hparam(self, name: str, value: Any) -> None:
        kind, is_list = self._hparam_types[name]
        if isinstance(value, list) != is_list:
            raise ValueError(f"Must {'' if is_list else 'not '}pass a list for parameter: {name}")
        cast = [_cast(name, kind, item) for item in (value if is_list else [value])]
        setattr(self, name, cast if is_list else cast[0])

    def del_hparam(self, name: str) -> None:
        if self._hparam_types.pop(name, None):
            delattr(self, name)

    def parse(self, values: str) -> Self:
        """Override from text such as `rate=0.1,sizes=[3,4],name=big`."""
        found: dict[str, Any] = {}
        position = 0
        while position < len(values):
            match = _ASSIGNMENT.match(values, position)
            if match is None:
                raise ValueError(f"Malformed hyperparameter value: {values[position:]}")
            position, name = match.end(), match["name"]
            if name not in self._hparam_types:
                raise ValueError(f"Unknown hyperparameter type for {name}")
            if match["index"] is not None:
                raise ValueError(f"Must pass a list for multi-valued parameter: {name}.")
            if name in found:
                raise ValueError(f"Multiple assignments to variable {name!r} in {values}")
            kind = self._hparam_types[name][0]
            if match["items"] is None:
                found[name] = _parsed(name, kind, match["item"])
            else:
                items = filter(None, re.split("[ ,]", match["items"]))
                found[name] = [_parsed(name, kind, item) for item in items]
        return self.override_from_dict(found)

    def override_from_dict(self, values_dict: Mapping[str, Any]) -> Self:
        for name, value in values_dict.items():
            self.set_hparam(name, value)
        return self

    set_from_map = override_from_dict

    def parse_json(self, values_json: str) -> Self:
        return self.override_from_dict(json.loads(values_json))

    def to_json(self, indent: Any = None, separators: Any = None, sort_keys: bool = False) -> str:
        plain = {name: value for name, value in self.values().items() if not callable(value)}
        return json.dumps(plain, indent=indent, separators=separators, sort_keys=sort_keys)

    def values(self) -> dict[str, Any]:
        """Return the settings as a new dict."""
        return {name: getattr(self, name) for name in self._hparam_types}

    def get(self, key: str, default: Any = None) -> Any:
        return getattr(self, key) if key in self else default

    def get_model_structure(self) -> Any:
        return self._model_structure

    def __contains__(self, key: str) -> bool:
        return key in self._hparam_types

    def __str__(self) -> str:
        return str(sorted(self.values().items()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self})"
