# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.slim.variables import (add_model_variable as add_model_variable,
    assign_from_checkpoint as assign_from_checkpoint, assign_from_values as assign_from_values,
    assign_from_values_fn as assign_from_values_fn, filter_variables as filter_variables,
    get_local_variables as get_local_variables, get_model_variables as get_model_variables,
    get_trainable_variables as get_trainable_variables, get_unique_variable as get_unique_variable,
    get_variables as get_variables, get_variables_by_name as get_variables_by_name,
    get_variables_by_suffix as get_variables_by_suffix,
    get_variables_to_restore as get_variables_to_restore, model_variable as model_variable,
    variable as variable)
from engine.namespaces.stubs._factory_made.library_slim_variables import (global_variable as global_variable,
    local_variable as local_variable)
__all__ = ["add_model_variable", "assign_from_checkpoint", "assign_from_values",
    "assign_from_values_fn", "filter_variables", "get_local_variables", "get_model_variables",
    "get_trainable_variables", "get_unique_variable", "get_variables", "get_variables_by_name",
    "get_variables_by_suffix", "get_variables_to_restore", "global_variable", "local_variable",
    "model_variable", "variable"]
