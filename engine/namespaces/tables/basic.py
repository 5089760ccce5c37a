"""Graphs, sessions, dtypes, shapes and errors."""

from engine.namespaces.table import TOP, alias, export, export_module

OPS = "python.framework.ops"

alias(TOP, "compat.v1")
export("namespaces.modules", "install_as_tensorflow")
export("__init__", "__version__ VERSION", TOP, "version")
export("__init__", "__file__ __git_version__=VERSION GIT_VERSION=VERSION", TOP, "version")

export(
    "core.dtypes",
    """DType as_dtype bfloat16 bool=bool_ complex64 complex128 double float16 float32 float64 half
    int8 int16 int32 int64 qint8 qint16 qint32 quint8 quint16 resource string uint8 uint16 uint32
    uint64 variant""",
    TOP,
    "dtypes",
    "python.framework.dtypes",
)
export("core.tensor_shape", "Dimension TensorShape", TOP, "python.framework.tensor_shape")
export(
    "core.tensor_shape",
    "as_shape=TensorShape matrix scalar unknown_shape vector",
    "python.framework.tensor_shape",
)
export_module("core.errors", "errors", "python.framework.errors", "python.framework.errors_impl")
export("core.errors", "OpError")
export("core.values", "as_bytes as_str as_text=as_str", "compat", "python.util.compat")
export(
    "library.scripting.nests",
    "assert_same_structure flatten is_nested=is_sequence is_sequence map_structure "
    "pack_sequence_as",
    "nest",
    "contrib.framework.nest",
    "python.util.nest",
)

export("core.graph", "Graph get_default_graph reset_default_graph", TOP, OPS)
export("core.operation", "Operation Tensor", TOP, OPS)
export("core.keys", "GraphKeys", TOP, OPS)
export("core.defaults", "get_default_session", TOP, OPS)
export(
    "builders.basic.default_graph",
    """add_to_collection add_to_collections colocate_with container control_dependencies device
    get_collection get_collection_ref init_scope op_scope""",
    TOP,
    OPS,
)
export(
    "builders.basic.default_graph",
    """disable_control_flow_v2 disable_eager_execution disable_v2_behavior disable_v2_tensorshape
    executing_eagerly get_static_value is_tensor""",
)
export("builders.basic.default_graph", "get_name_scope is_tensor", "contrib.framework")
export(
    "builders.basic.default_graph",
    "constant_value=get_static_value is_tensor",
    "python.framework.tensor_util",
    "contrib.util",
)
export("builders.base", "convert_to_tensor name_scope", TOP, OPS)
export("builders.base", "constant", TOP, "python.framework.constant_op", "python.ops.array_ops")
export(
    "builders.basic.values",
    "identity identity_n placeholder placeholder_with_default stop_gradient",
    TOP,
    "python.ops.array_ops",
)
export("builders.basic.values", "group no_op", TOP, "python.ops.control_flow_ops")
export("builders.basic.values", "with_dependencies", "python.ops.control_flow_ops")

export("runtime.session", "InteractiveSession Session", TOP, "python.client.session")
export("runtime.session", "list_local_devices", "python.client.device_lib")
export("builders.basic.default_graph", "executing_eagerly", "python.eager.context")
export("builders.basic.default_graph", "get_name_scope", "python.framework.ops")
alias(TOP, "python.ops.standard_ops")
