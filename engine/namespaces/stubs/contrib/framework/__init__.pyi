# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.builders.basic.default_graph import (get_name_scope as get_name_scope,
    is_tensor as is_tensor)
from engine.builders.flow.cond import (smart_cond as smart_cond,
    smart_constant_value as smart_constant_value)
from engine.builders.math.ordering import (argsort as argsort, sort as sort)
from engine.library.saving.checkpoint_utils import (assign_from_checkpoint_fn as assign_from_checkpoint_fn,
    init_from_checkpoint as init_from_checkpoint, list_variables as list_variables,
    load_checkpoint as load_checkpoint, load_variable as load_variable)
from engine.library.scripting.settings import (unchanged as deprecated,
    unchanged as deprecated_arg_values, unchanged as deprecated_args)
from engine.library.slim.arg_scope import (add_arg_scope as add_arg_scope, arg_scope as arg_scope,
    arg_scope_func_key as arg_scope_func_key, current_arg_scope as current_arg_scope,
    has_arg_scope as has_arg_scope)
from engine.library.slim.variables import (add_model_variable as add_model_variable,
    assign_from_checkpoint as assign_from_checkpoint, assign_from_values as assign_from_values,
    assign_from_values_fn as assign_from_values_fn, filter_variables as filter_variables,
    get_local_variables as get_local_variables, get_model_variables as get_model_variables,
    get_trainable_variables as get_trainable_variables, get_unique_variable as get_unique_variable,
    get_variables as get_variables, get_variables_by_name as get_variables_by_name,
    get_variables_by_suffix as get_variables_by_suffix,
    get_variables_to_restore as get_variables_to_restore, model_variable as model_variable,
    variable as variable)
from engine.library.training.global_step import (assert_global_step as assert_global_step,
    create_global_step as create_global_step, get_global_step as get_global_step,
    get_or_create_global_step as get_or_create_global_step)
from engine.namespaces.stubs._factory_made.library_slim_variables import (global_variable as global_variable,
    local_variable as local_variable)
from engine.namespaces.stubs.contrib.framework import (nest as nest)
python: Any
__all__ = ["add_arg_scope", "add_model_variable", "arg_scope", "arg_scope_func_key", "argsort",
    "assert_global_step", "assign_from_checkpoint", "assign_from_checkpoint_fn",
    "assign_from_values", "assign_from_values_fn", "create_global_step", "current_arg_scope",
    "deprecated", "deprecated_arg_values", "deprecated_args", "filter_variables", "get_global_step",
    "get_local_variables", "get_model_variables", "get_name_scope", "get_or_create_global_step",
    "get_trainable_variables", "get_unique_variable", "get_variables", "get_variables_by_name",
    "get_variables_by_suffix", "get_variables_to_restore", "global_variable", "has_arg_scope",
    "init_from_checkpoint", "is_tensor", "list_variables", "load_checkpoint", "load_variable",
    "local_variable", "model_variable", "nest", "python", "smart_cond", "smart_constant_value",
    "sort", "variable"]
