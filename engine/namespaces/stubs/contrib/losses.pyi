# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.scoring.contrib import (absolute_difference as absolute_difference,
    hinge_loss as hinge_loss, log_loss as log_loss, mean_squared_error as mean_squared_error,
    sigmoid_cross_entropy as sigmoid_cross_entropy, softmax_cross_entropy as softmax_cross_entropy,
    sparse_softmax_cross_entropy as sparse_softmax_cross_entropy)
from engine.library.scoring.losses import (add_loss as add_loss, get_losses as get_losses,
    get_regularization_losses as get_regularization_losses, get_total_loss as get_total_loss)
__all__ = ["absolute_difference", "add_loss", "get_losses", "get_regularization_losses",
    "get_total_loss", "hinge_loss", "log_loss", "mean_squared_error", "sigmoid_cross_entropy",
    "softmax_cross_entropy", "sparse_softmax_cross_entropy"]
