# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.slim.resnet import (bottleneck as bottleneck,
    resnet_arg_scope as resnet_arg_scope, resnet_v1 as resnet_v1,
    resnet_v1_block as resnet_v1_block)
from engine.namespaces.stubs._factory_made.library_slim_resnet import (resnet_v1_101 as resnet_v1_101,
    resnet_v1_152 as resnet_v1_152, resnet_v1_200 as resnet_v1_200, resnet_v1_50 as resnet_v1_50)
__all__ = ["bottleneck", "resnet_arg_scope", "resnet_v1", "resnet_v1_101", "resnet_v1_152",
    "resnet_v1_200", "resnet_v1_50", "resnet_v1_block"]
