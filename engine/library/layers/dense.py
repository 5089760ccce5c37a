"""Dense layers, dropout and flattening."""

from __future__ import annotations

from typing import Any

from engine.builders.arrays import shapes as arrays
from engine.builders.base import convert_to_tensor
from engine.builders.basic.values import identity
from engine.builders.describing import describe
from engine.builders.flow.cond import smart_cond
from engine.builders.linalg import products
from engine.builders.linalg.contractions import tensordot
from engine.builders.math.elementwise import cast
from engine.builders.nn import activations as nn
from engine.builders.variables.initializers import Zeros
from engine.core import shapes
from engine.core.dtypes import as_dtype
from engine.core.faults import UnfitLayerInput
from engine.core.operation import Tensor
from engine.core.tensor_shape import TensorShape
from engine.library.layers.base import Layer, as_function
from engine.library.layers.named import activation_named, initializer_named

ZEROS = Zeros()


class Weighted(Layer):
    """A layer that applies a kernel, adds a bias, and applies an activation."""

    bias: Any = None

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Keep each argument of a constructor as an attribute, and start the base class."""
        for key in ("self", "__class__"):
            arguments.pop(key, None)
        common = {key: arguments.pop(key) for key in ("trainable", "name", "activity_regularizer")}
        super().__init__(**common, **arguments.pop("kwargs"))
        vars(self).update(arguments)
        self.activation = activation_named(arguments["activation"])
        self.use_bias = arguments["use_bias"]

    def _add(self, name: str, shape: Any) -> Any:
        """Make the weight `name`, with the initializer, regularizer and constraint given for it."""
        role = name.removesuffix("_kernel")
        return self.add_weight(
            name,
            shape,
            initializer=initializer_named(getattr(self, f"{role}_initializer")),
            regularizer=getattr(self, f"{role}_regularizer"),
            constraint=getattr(self, f"{role}_constraint"),
        )

    def _add_bias(self, size: int) -> None:
        self.bias = self._add("bias", [size]) if self.use_bias else None

    def _finished(self, outputs: Tensor, data_format: str | None = None) -> Any:
        if self.bias is not None:
            outputs = nn.bias_add(outputs, self.bias, data_format)
        return outputs if self.activation is None else self.activation(outputs)


class Dense(Weighted):
    def __init__(
        self,
        units: int,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = None,
        bias_initializer: Any = ZEROS,
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        trainable: bool = True,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        self._keep(dict(locals()))
        self.units = int(units)

    def build(self, input_shape: Any) -> None:
        sizes = self._checked(input_shape, min_ndim=2)
        dtype = as_dtype(self.dtype or "float32")
        if not (dtype.is_floating or dtype.is_complex):
            message = f"Unable to build `Dense` layer with non-floating point dtype {dtype}"
            raise UnfitLayerInput(self.name, message, True).attach(TypeError(message))
        if sizes[-1] is None:
            message = "The last dimension of the inputs to `Dense` should be defined. Found `None`."
            raise UnfitLayerInput(self.name, message).attach(ValueError(message))
        self.kernel = self._add("kernel", [sizes[-1], self.units])
        self._add_bias(self.units)
        self.built = True

    def call(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        inputs = convert_to_tensor(inputs)
        if (inputs.rank or 2) == 2:
            return self._finished(products.matmul(cast(inputs, self.dtype), self.kernel))
        outputs = tensordot(inputs, self.kernel, [[inputs.rank - 1], [0]])
        outputs.set_shape(self.compute_output_shape(inputs.shape))
        return self._finished(outputs)

    def compute_output_shape(self, input_shape: Any) -> TensorShape:
        return TensorShape([*TensorShape(input_shape).as_list()[:-1], self.units])


class Dropout(Layer):
    def __init__(
        self,
        rate: Any = 0.5,
        noise_shape: Any = None,
        seed: int | None = None,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.rate, self.noise_shape, self.seed = rate, noise_shape, seed

    def call(self, inputs: Any, training: Any = False, *args: Any, **kwargs: Any) -> Any:
        def dropped() -> Any:
            return nn.dropout(inputs, None, self.noise_shape, self.seed, rate=self.rate)

        return smart_cond(
            False if training is None else training, dropped, lambda: identity(inputs)
        )


class Flatten(Layer):
    def __init__(self, data_format: str | None = None, name: Any = None, **kwargs: Any) -> None:
        super().__init__(name=name, **kwargs)
        self.data_format = data_format

    def call(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        inputs = convert_to_tensor(inputs)
        if self.data_format == "channels_first" and (inputs.rank or 0) > 1:
            inputs = arrays.transpose(inputs, [0, *range(2, inputs.rank), 1])
        width = shapes.element_count(inputs.sizes[1:]) if inputs.sizes else None
        if width:
            return arrays.reshape(inputs, [-1, width])
        outputs = arrays.reshape(inputs, [arrays.shape(inputs)[0], -1])
        outputs.set_shape([inputs.sizes[0] if inputs.sizes else None, width])
        return outputs


dense = as_function(Dense)

describe(
    globals(),
    "Each call makes a new `kernel` and `bias`, unless it has `reuse` and the same `name`.",
    dense="Map the last axis of `inputs` to `units`. There is no activation by default.",
)


def dropout(
    inputs: Any,
    rate: Any = 0.5,
    noise_shape: Any = None,
    seed: int | None = None,
    training: Any = False,
    name: str | None = None,
) -> Any:
    """Zero a share `rate` of the elements and scale up the rest, but only if `training` is true.

    `training` is False by default. `rate` is the share dropped, not the share kept.
    """
    return Dropout(rate, noise_shape, seed, name)(inputs, training=training)


def flatten(inputs: Any, name: str | None = None, data_format: str = "channels_last") -> Any:
    """Reshape [batch, ...] to [batch, features]."""
    return Flatten(data_format, name)(inputs)
