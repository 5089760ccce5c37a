"""Gradients, control flow, and ops that run the user's own code."""

from engine.namespaces.table import TOP, alias, export

CONTROL_FLOW = "python.ops.control_flow_ops"
GRADIENTS = ("python.ops.gradients", "python.ops.gradients_impl")

export(
    "autodiff.api",
    "AggregationMethod UnconnectedGradients gradients hessians",
    TOP,
    *GRADIENTS,
)
export("autodiff.api", "custom_gradient", TOP, "python.ops.custom_gradient")
export(
    "autodiff.registry",
    "NoGradient=NotDifferentiable NotDifferentiable RegisterGradient no_gradient=NotDifferentiable",
    TOP,
    "python.framework.ops",
)
export("builders.flow.cond", "Assert case cond switch_case tuple=tuple_", TOP, CONTROL_FLOW)
export("builders.flow.cond", "Assert", "debugging")
export("builders.flow.cond", "merge switch", CONTROL_FLOW)
export(
    "builders.flow.cond",
    "smart_cond smart_constant_value",
    "contrib.framework",
    "python.framework.smart_cond",
)
export(
    "builders.flow.cond",
    "constant_value=smart_constant_value smart_cond",
    "python.layers.utils",
    "contrib.layers.python.layers.utils",
)
export("builders.flow.while_loop", "while_loop", TOP, CONTROL_FLOW)
export("builders.flow.tensor_arrays", "TensorArray", TOP, "python.ops.tensor_array_ops")
export("builders.flow.functional", "foldl foldr map_fn scan", TOP, "python.ops.functional_ops")
export("builders.flow.functional", "map_fn", "python.ops.map_fn")
export("builders.basic.side_effects", "numpy_function py_func", TOP, "python.ops.script_ops")
export("builders.basic.side_effects", "Print print=print_", TOP, "python.ops.logging_ops")
alias("python.ops.control_flow_ops", "python.control_flow_ops")
