# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.builders.nn.quantization import (dequantize as dequantize,
    fake_quant_with_min_max_args as fake_quant_with_min_max_args, quantize as quantize)
from engine.namespaces.stubs._factory_made.builders_nn_quantization import (fake_quant_with_min_max_vars as fake_quant_with_min_max_vars,
    fake_quant_with_min_max_vars_per_channel as fake_quant_with_min_max_vars_per_channel)
__all__ = ["dequantize", "fake_quant_with_min_max_args", "fake_quant_with_min_max_vars",
    "fake_quant_with_min_max_vars_per_channel", "quantize"]
