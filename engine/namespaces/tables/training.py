"""Optimizers, learning rates, moving averages and the global step."""

from engine.namespaces.table import export

TRAIN = ("train", "python.training.training")

export("library.training.optimizer", "Optimizer", *TRAIN, "python.training.optimizer")
for _name, _module in {
    "AdadeltaOptimizer": "adadelta",
    "AdagradDAOptimizer": "adagrad_da",
    "AdagradOptimizer": "adagrad",
    "AdamOptimizer": "adam",
    "FtrlOptimizer": "ftrl",
    "GradientDescentOptimizer": "gradient_descent",
    "MomentumOptimizer": "momentum",
    "ProximalAdagradOptimizer": "proximal_adagrad",
    "ProximalGradientDescentOptimizer": "proximal_gradient_descent",
    "RMSPropOptimizer": "rmsprop",
}.items():
    export("library.training.optimizers", _name, *TRAIN, f"python.training.{_module}")
export(
    "library.training.slots",
    "create_slot create_slot_with_initializer create_zeros_slot",
    "python.training.slot_creator",
)
export(
    "library.training.decay",
    """cosine_decay cosine_decay_restarts exponential_decay inverse_time_decay linear_cosine_decay
    natural_exp_decay piecewise_constant piecewise_constant_decay=piecewise_constant
    polynomial_decay""",
    *TRAIN,
    "python.training.learning_rate_decay",
)
export("library.training.moving_averages", "ExponentialMovingAverage", *TRAIN)
export(
    "library.training.moving_averages",
    "ExponentialMovingAverage assign_moving_average",
    "python.training.moving_averages",
)
export("library.training.global_step", "global_step", *TRAIN, "python.training.training_util")
export(
    "library.training.global_step",
    "assert_global_step create_global_step get_global_step get_or_create_global_step",
    *TRAIN,
    "python.training.training_util",
    "contrib.framework",
    "contrib.slim",
)
export("library.training.scipy_interface", "ScipyOptimizerInterface", "contrib.opt")
export(
    "library.training.variants",
    "AdamWOptimizer LazyAdamOptimizer MomentumWOptimizer NadamOptimizer",
    "contrib.opt",
)
