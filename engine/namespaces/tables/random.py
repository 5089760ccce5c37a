"""Random numbers and distributions."""

from engine.namespaces.table import TOP, export

export(
    "builders.random",
    """multinomial random_crop random_gamma random_normal random_poisson random_shuffle
    random_uniform truncated_normal""",
    TOP,
    "python.ops.random_ops",
)
export("builders.random", "get_seed set_random_seed", TOP, "random", "python.framework.random_seed")
export(
    "builders.random",
    """categorical gamma=random_gamma multinomial normal=random_normal poisson=random_poisson
    shuffle=random_shuffle stateless_normal stateless_truncated_normal stateless_uniform
    truncated_normal uniform=random_uniform""",
    "random",
)
export("builders.random", "random_crop", "image")
export(
    "library.distributions",
    "Bernoulli Beta Categorical Normal Uniform kl_divergence",
    "distributions",
    "contrib.distributions",
)
export("library.distributions", "MultivariateNormalDiag", "contrib.distributions")
export(
    "library.distributions",
    "Exponential Gamma Laplace",
    "distributions",
    "contrib.distributions",
)
