"""Every op, one family to a file. `declare` says what a declaration holds."""

import os
from collections.abc import Iterator

# Most graphs need these, so trying them first spares most processes the other imports.
_COMMON = ("basic", "elementwise", "matmul", "layout", "reductions", "activations")


def families() -> Iterator[str]:
    """The modules that declare ops: this package's, and the `*_ops` of the file formats."""
    here = os.path.dirname(__file__)
    own = {file[:-3] for file in os.listdir(here) if file.endswith(".py") and file[0] != "_"}
    for family in (*(name for name in _COMMON if name in own), *sorted(own.difference(_COMMON))):
        yield f"engine.ops.{family}"
    for file in sorted(os.listdir(os.path.join(os.path.dirname(here), "formats"))):
        if file.endswith("_ops.py"):
            yield f"engine.formats.{file[:-3]}"
