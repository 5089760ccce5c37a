# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.namespaces.stubs.contrib.slim.nets import (resnet_utils as resnet_utils,
    resnet_v1 as resnet_v1, vgg as vgg)
__all__ = ["resnet_utils", "resnet_v1", "vgg"]
