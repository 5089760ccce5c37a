# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.slim.vgg import (vgg_arg_scope as vgg_arg_scope)
from engine.namespaces.stubs._factory_made.library_slim_vgg import (vgg_16 as vgg_16,
    vgg_19 as vgg_19, vgg_a as vgg_a)
__all__ = ["vgg_16", "vgg_19", "vgg_a", "vgg_arg_scope"]
