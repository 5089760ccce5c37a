"""Rewrite the lists at the end of api.md from the namespace tables and the op registry.

python docs/list_api.py
"""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import engine  # noqa: F401  # Tells the registry where the ops are.
from engine.core import registry
from engine.namespaces import modules
from engine.namespaces.table import ALIASES, MEMBERS, WHOLE_MODULES

PAGE = Path(__file__).with_name("api.md")
MARK = "<!-- What follows is written by list_api.py. -->\n"
# These are another library's, whose names change with its version.
BORROWED = {"flags": "everything in `absl.flags`", "app.flags": "the same as `tf.flags`"}


def _entry(heading: str, names: Iterable[str]) -> str:
    text = f"**{heading}:** `{' '.join(names)}`"
    return textwrap.fill(text, 100, break_long_words=False, break_on_hyphens=False)


def _is_inner(path: str) -> bool:
    return path.startswith(("core.", "models.")) or "python" in path.split(".")


def _sections() -> Iterator[str]:
    modules.names("")  # Reads the tables.
    paths = sorted({*MEMBERS, *WHOLE_MODULES, *ALIASES})
    yield "## Names"
    for path in paths:
        heading = f"tf.{path}".rstrip(".")
        if path in BORROWED:
            yield f"**{heading}:** {BORROWED[path]}"
        elif path in ALIASES and path not in MEMBERS and not _is_inner(path):
            yield f"**{heading}:** the same as `{f'tf.{ALIASES[path]}'.rstrip('.')}`"
        elif not _is_inner(path):
            names = [name for name in modules.names(path) if not name.startswith("_")]
            inner = {name for name in names if modules.is_namespace(f"{path}.{name}".lstrip("."))}
            yield _entry(heading, (name for name in names if name not in inner))

    yield "## TensorFlow's inner modules"
    yield "Scripts import from these too. Each has the commonly used names of its namesake."
    by_package = defaultdict(list)
    for path in filter(_is_inner, paths):
        package, _, module = path.rpartition(".")
        by_package[package].append(module)
    yield "\n".join(f"- `tf.{k}`: `{' '.join(v)}`" for k, v in sorted(by_package.items()))

    ops = sorted(name for name, op in registry.all_types().items() if op.kernel or op.specialize)
    yield "## Ops"
    yield "A loaded graph may hold any other op too, and fails only if a run needs it."
    yield _entry(f"{len(ops)} ops", ops)


def page() -> str:
    prose = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    return prose + MARK + "\n" + "\n\n".join(_sections()) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
