# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.import_graph_def import (import_graph_def as import_graph_def)
from engine.library.saving.graph_util import (convert_variables_to_constants as convert_variables_to_constants,
    extract_sub_graph as extract_sub_graph, remove_training_nodes as remove_training_nodes,
    tensor_shape_from_node_def_name as tensor_shape_from_node_def_name)
__all__ = ["convert_variables_to_constants", "extract_sub_graph", "import_graph_def",
    "remove_training_nodes", "tensor_shape_from_node_def_name"]
