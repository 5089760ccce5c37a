"""Variables, their scopes and their initializers."""

from engine.namespaces.table import TOP, alias, export

VARIABLES = "python.ops.variables"
SCOPES = "python.ops.variable_scope"

export(
    "builders.variables.variable",
    "Variable VariableAggregation VariableSynchronization",
    TOP,
    VARIABLES,
)
export("builders.variables.variable", "RefVariable=Variable VariableV1=Variable", VARIABLES)
export("builders.variables.variable", "variable=Variable", SCOPES)
export("builders.variables.variable", "ResourceVariable", "python.ops.resource_variable_ops")
export("builders.variables.assignments", "is_resource_variable", "python.ops.resource_variable_ops")
export(
    "builders.variables.variable",
    "disable_resource_variables enable_resource_variables resource_variables_enabled",
    TOP,
    SCOPES,
)
export(
    "builders.variables.assignments",
    """assign assign_add assign_sub count_up_to is_variable_initialized scatter_add scatter_div
    scatter_max scatter_min scatter_mul scatter_nd_add scatter_nd_sub scatter_nd_update
    scatter_sub scatter_update""",
    TOP,
    "python.ops.state_ops",
)
export(
    "builders.variables.collections",
    """all_variables=global_variables assert_variables_initialized global_variables
    global_variables_initializer initialize_all_variables=global_variables_initializer
    initialize_local_variables=local_variables_initializer
    initialize_variables=variables_initializer local_variables local_variables_initializer
    model_variables moving_average_variables report_uninitialized_variables trainable_variables
    variables_initializer""",
    TOP,
    VARIABLES,
)
export(
    "builders.variables.collections",
    """global_variables=global_variables_initializer local_variables=local_variables_initializer
    variables=variables_initializer""",
    "initializers",
)
export(
    "builders.variables.collections",
    "initialize_resources local_resources shared_resources",
    "python.ops.resources",
)
export(
    "builders.variables.scopes",
    """AUTO_REUSE VariableScope get_local_variable get_variable get_variable_scope
    variable_op_scope variable_scope""",
    TOP,
    SCOPES,
)

export(
    "builders.variables.initializers",
    """constant_initializer=Constant glorot_normal_initializer=GlorotNormal
    glorot_uniform_initializer=GlorotUniform ones_initializer=Ones orthogonal_initializer=Orthogonal
    random_normal_initializer=RandomNormal random_uniform_initializer=RandomUniform
    truncated_normal_initializer=TruncatedNormal zeros_initializer=Zeros
    uniform_unit_scaling_initializer=UniformUnitScaling
    variance_scaling_initializer=VarianceScaling""",
    TOP,
    "python.ops.init_ops",
)
export("builders.variables.initializers", "Initializer", "python.ops.init_ops")
export(
    "builders.variables.initializers",
    """constant=Constant glorot_normal=GlorotNormal glorot_uniform=GlorotUniform he_normal
    he_uniform identity=Identity lecun_normal lecun_uniform ones=Ones orthogonal=Orthogonal
    random_normal=RandomNormal random_uniform=RandomUniform truncated_normal=TruncatedNormal
    uniform_unit_scaling=UniformUnitScaling variance_scaling=VarianceScaling zeros=Zeros""",
    "initializers",
)
export("builders.variables.templates", "make_template", TOP, "python.ops.template")
export("builders.variables.regularizers", "no_regularizer", TOP, SCOPES)
export("library.kgraph", "KGraph")
export(
    "builders.variables.partitioned",
    "fixed_size_partitioner min_max_variable_partitioner variable_axis_size_partitioner",
    TOP,
    "python.ops.partitioned_variables",
)
export("builders.variables.partitioned", "PartitionedVariable", VARIABLES)
export(
    "builders.variables.initializers",
    """Constant GlorotNormal GlorotUniform Ones Orthogonal RandomNormal RandomUniform
    TruncatedNormal VarianceScaling Zeros""",
    "python.ops.init_ops",
)
alias("python.ops.state_ops", "python.ops.gen_state_ops")
