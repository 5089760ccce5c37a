# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.builders.basic.default_graph import (get_static_value as constant_value,
    is_tensor as is_tensor)
from engine.formats.protobuf.tensors import (make_ndarray as make_ndarray,
    make_tensor_proto as make_tensor_proto)
__all__ = ["constant_value", "is_tensor", "make_ndarray", "make_tensor_proto"]
