# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.builders.flow.cond import (smart_constant_value as constant_value,
    smart_cond as smart_cond)
from engine.library.slim.utils import (append_tensor_alias as append_tensor_alias,
    channel_dimension as channel_dimension, collect_named_outputs as collect_named_outputs,
    convert_collection_to_dict as convert_collection_to_dict, first_dimension as first_dimension,
    get_tensor_aliases as get_tensor_aliases, get_variable_collections as get_variable_collections,
    last_dimension as last_dimension, two_element_tuple as two_element_tuple)
__all__ = ["append_tensor_alias", "channel_dimension", "collect_named_outputs", "constant_value",
    "convert_collection_to_dict", "first_dimension", "get_tensor_aliases",
    "get_variable_collections", "last_dimension", "smart_cond", "two_element_tuple"]
