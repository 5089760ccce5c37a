"""Gradients, control flow, and ops that run the user's own code."""

from engine.namespaces.table import TOP, export

CONTROL_FLOW = "python.ops.control_flow_ops"
GRADIENTS = ("python.ops.gradients", "python.ops.gradients_impl")

export(
    "autodiff.derivatives",
    "AggregationMethod UnconnectedGradients gradients hessians",
    TOP,
    *GRADIENTS,
)
export("autodiff.derivatives", "custom_gradient", TOP, "python.ops.custom_gradient")
export(
    "autodiff.registry",
    "NoGradient=NotDifferentiable NotDifferentiable RegisterGradient no_gradient=NotDifferentiable",
    TOP,
    "python.framework.ops",
)
export("builders.control_flow", "Assert case cond switch_case tuple=tuple_", TOP, CONTROL_FLOW)
export("builders.control_flow", "Assert", "debugging")
export("builders.control_flow", "merge switch", CONTROL_FLOW)
export(
    "builders.control_flow",
    "smart_cond smart_constant_value",
    "contrib.framework",
    "python.framework.smart_cond",
)
export(
    "builders.control_flow",
    "constant_value=smart_constant_value smart_cond",
    "python.layers.utils",
    "contrib.layers.python.layers.utils",
)
export("builders.loops", "while_loop", TOP, CONTROL_FLOW)
export("builders.tensor_array", "TensorArray", TOP, "python.ops.tensor_array_ops")
export("builders.functional", "foldl foldr map_fn scan", TOP, "python.ops.functional_ops")
export("builders.functional", "map_fn", "python.ops.map_fn")
export("builders.side_effects", "numpy_function py_func", TOP, "python.ops.script_ops")
export("builders.side_effects", "Print print=print_", TOP, "python.ops.logging_ops")
