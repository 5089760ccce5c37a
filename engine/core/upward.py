"""The methods of core classes whose work is done by a higher layer.

`tensor + 1` needs the builders and `graph.as_graph_def()` needs protobuf, yet core imports
neither. The package's root names a module for each service, and it loads on first use.
"""

from __future__ import annotations

import functools
import importlib
from typing import Any

PROVIDERS: dict[str, str] = {}


@functools.cache
def provider(service: str) -> Any:
    return importlib.import_module(PROVIDERS[service])
