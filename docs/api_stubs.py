"""Type stubs of the public names, which editors and mypy cannot read from the name tables.

`list_api.py` writes them to engine/namespaces/stubs. Nothing imports them at run time.
"""

import inspect
import re
import textwrap
from collections import defaultdict
from pathlib import Path

from engine.namespaces import modules
from engine.namespaces.table import ALIASES, MEMBERS

FOLDER = Path(__file__).parents[1] / "engine" / "namespaces" / "stubs"
PACKAGE = "engine.namespaces.stubs"
HEADER = "# Written by docs/list_api.py.\n# ruff: noqa\n# fmt: off\nfrom typing import Any\n"
FUNCTION_IMPORTS = "from engine.core.operation import Operation, Tensor\n"
KNOWN_TYPES = {"Any", "None", "Operation", "Tensor", "bool", "float", "int", "str"}


def is_inner(path: str) -> bool:
    """Tell whether a namespace stands for one of TensorFlow's inner modules."""
    parts = path.split(".")
    return parts[0] in ("core", "models") or "python" in parts


def _wrapped(start: str, items: list[str], end: str) -> str:
    # NUL stands for a space at which no line may break.
    glued = ", ".join(item.replace(" ", "\0") for item in items)
    start, end = start.replace(" ", "\0"), end.replace(" ", "\0")
    text = textwrap.fill(start + glued + end, 100, subsequent_indent="    ", break_long_words=False)
    return text.replace("\0", " ")


def _type(annotation: object) -> str:
    is_known = isinstance(annotation, str) and set(re.findall(r"\w+", annotation)) <= KNOWN_TYPES
    return annotation if is_known else "Any"


def _parameter(parameter: inspect.Parameter) -> str:
    stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
    text = f"{stars}{parameter.name}: {_type(parameter.annotation)}"
    if parameter.default is parameter.empty:
        return text
    is_literal = isinstance(parameter.default, str | int | float | None)
    return f"{text} = {repr(parameter.default) if is_literal else '...'}"


def _definition(function) -> str:
    signature = inspect.signature(function)
    parameters = [_parameter(each) for each in signature.parameters.values()]
    result = _type(signature.return_annotation)
    head = _wrapped(f"def {function.__name__}(", parameters, f") -> {result}:")
    return head + "\n" + textwrap.indent(f'"""{inspect.getdoc(function)} """', "    ")


def _is_factory_made(value: object) -> bool:
    return inspect.isfunction(value) and "<locals>" in inspect.unwrap(value).__code__.co_qualname


class _Stubs:
    """A stub for each namespace, and a `def` for each function that the source has none for."""

    def __init__(self) -> None:
        self.files: dict[Path, str] = {}
        self.definitions: defaultdict[str, dict[str, str]] = defaultdict(dict)

    def add_namespace(self, path: str) -> None:
        names = [name for name in modules.names(path) if not name.startswith("_")]
        imports, untyped, has_children = defaultdict(list), [], False
        for name in names:
            inner = f"{path}.{name}".lstrip(".")
            is_namespace = modules.source_of(path, name) is None
            has_children |= is_namespace
            source = self._namespace(inner) if is_namespace else self._member(path, name)
            if source is None:
                untyped.append(f"{name}: Any")
            else:
                imports[source[0]].append(f"{source[1]} as {name}")
        lines = [_wrapped(f"from {key} import (", imports[key], ")") for key in sorted(imports)]
        lines += [*untyped, _wrapped("__all__ = [", [f'"{name}"' for name in names], "]")]
        file = FOLDER.joinpath(*path.split("."))
        is_package = has_children or "." not in path
        file = file / "__init__.pyi" if is_package else file.with_suffix(".pyi")
        self.files[file] = HEADER + "\n".join(lines) + "\n"

    def _namespace(self, path: str) -> tuple[str, str] | None:
        if path.rpartition(".")[2] == "flags":  # Its names change with absl's version.
            return "absl", "flags"
        if path in ALIASES and path not in MEMBERS and not is_inner(ALIASES[path]):
            path = ALIASES[path]
        elif is_inner(path):
            return None
        else:
            self.add_namespace(path)
        outer, _, name = f"{PACKAGE}.{path}".rstrip(".").rpartition(".")
        return outer, name

    def _member(self, path: str, name: str) -> tuple[str, str] | None:
        module, own_name = modules.source_of(path, name)
        value = modules.member(path, name)
        if _is_factory_made(value):
            stub = module.removeprefix("engine.").replace(".", "_")
            self.definitions[stub][value.__name__] = _definition(value)
            return f"{PACKAGE}._factory_made.{stub}", value.__name__
        return None if module == "engine" or "." in own_name else (module, own_name)


def stubs() -> dict[Path, str]:
    """Return the text of each stub file."""
    found = _Stubs()
    found.add_namespace("")
    folder = FOLDER / "_factory_made"
    found.files[folder / "__init__.pyi"] = HEADER
    for stub, definitions in found.definitions.items():
        text = "\n".join(definitions[name] for name in sorted(definitions))
        found.files[folder / f"{stub}.pyi"] = f"{HEADER}{FUNCTION_IMPORTS}{text}\n"
    return found.files


def written() -> dict[Path, str]:
    return {file: file.read_text(encoding="utf-8") for file in FOLDER.rglob("*.pyi")}


def write() -> None:
    fresh = stubs()
    for file in written().keys() - fresh.keys():
        file.unlink()
    for file, text in fresh.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
