# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.builders.arrays.shapes import (invert_permutation as invert_permutation)
from engine.builders.basic.assertions import (is_non_decreasing as is_non_decreasing,
    is_strictly_increasing as is_strictly_increasing)
from engine.builders.math.elementwise import (abs as abs, accumulate_n as accumulate_n,
    add_n as add_n, angle as angle, atan2 as atan2, conj as conj, truediv as divide,
    div_no_nan as divide_no_nan, floordiv as floordiv, imag as imag, log_sigmoid as log_sigmoid,
    logical_xor as logical_xor, multiply_no_nan as multiply_no_nan, nextafter as nextafter,
    real as real, reciprocal_no_nan as reciprocal_no_nan, round as round, scalar_mul as scalar_mul,
    truediv as truediv)
from engine.builders.math.ordering import (bincount as bincount,
    confusion_matrix as confusion_matrix, in_top_k as in_top_k, top_k as top_k)
from engine.builders.math.reductions import (argmax as argmax, argmin as argmin,
    count_nonzero as count_nonzero, reduce_logsumexp as reduce_logsumexp, reduce_std as reduce_std,
    reduce_variance as reduce_variance)
from engine.builders.math.special import (bessel_i0 as bessel_i0, bessel_i1 as bessel_i1,
    betainc as betainc, igamma as igamma, igammac as igammac, lbeta as lbeta,
    polygamma as polygamma, polyval as polyval, zeta as zeta)
from engine.builders.nn.activations import (log_softmax as log_softmax, softmax as softmax,
    softplus as softplus, softsign as softsign, zero_fraction as zero_fraction)
from engine.builders.nn.normalization import (l2_normalize as l2_normalize)
from engine.namespaces.stubs._factory_made.builders_math_elementwise import (acos as acos,
    acosh as acosh, add as add, asin as asin, asinh as asinh, atan as atan, atanh as atanh,
    bessel_i0e as bessel_i0e, bessel_i1e as bessel_i1e, ceil as ceil, cos as cos, cosh as cosh,
    digamma as digamma, equal as equal, erf as erf, erfc as erfc, erfinv as erfinv, exp as exp,
    expm1 as expm1, floor as floor, floormod as floormod, greater as greater,
    greater_equal as greater_equal, is_finite as is_finite, is_inf as is_inf, is_nan as is_nan,
    less as less, less_equal as less_equal, lgamma as lgamma, log as log, log1p as log1p,
    logical_and as logical_and, logical_not as logical_not, logical_or as logical_or,
    maximum as maximum, minimum as minimum, floormod as mod, multiply as multiply, ndtri as ndtri,
    negative as negative, not_equal as not_equal, pow as pow, reciprocal as reciprocal,
    rint as rint, rsqrt as rsqrt, sigmoid as sigmoid, sign as sign, sin as sin, sinh as sinh,
    sqrt as sqrt, square as square, squared_difference as squared_difference, subtract as subtract,
    tan as tan, tanh as tanh, xdivy as xdivy, xlog1py as xlog1py, xlogy as xlogy)
from engine.namespaces.stubs._factory_made.builders_math_reductions import (cumprod as cumprod,
    cumsum as cumsum, cumulative_logsumexp as cumulative_logsumexp, reduce_all as reduce_all,
    reduce_any as reduce_any, reduce_euclidean_norm as reduce_euclidean_norm,
    reduce_max as reduce_max, reduce_mean as reduce_mean, reduce_min as reduce_min,
    reduce_prod as reduce_prod, reduce_sum as reduce_sum)
from engine.namespaces.stubs._factory_made.builders_math_segments import (segment_max as segment_max,
    segment_mean as segment_mean, segment_min as segment_min, segment_prod as segment_prod,
    segment_sum as segment_sum, unsorted_segment_max as unsorted_segment_max,
    unsorted_segment_mean as unsorted_segment_mean, unsorted_segment_min as unsorted_segment_min,
    unsorted_segment_prod as unsorted_segment_prod,
    unsorted_segment_sqrt_n as unsorted_segment_sqrt_n,
    unsorted_segment_sum as unsorted_segment_sum)
__all__ = ["abs", "accumulate_n", "acos", "acosh", "add", "add_n", "angle", "argmax", "argmin",
    "asin", "asinh", "atan", "atan2", "atanh", "bessel_i0", "bessel_i0e", "bessel_i1", "bessel_i1e",
    "betainc", "bincount", "ceil", "confusion_matrix", "conj", "cos", "cosh", "count_nonzero",
    "cumprod", "cumsum", "cumulative_logsumexp", "digamma", "divide", "divide_no_nan", "equal",
    "erf", "erfc", "erfinv", "exp", "expm1", "floor", "floordiv", "floormod", "greater",
    "greater_equal", "igamma", "igammac", "imag", "in_top_k", "invert_permutation", "is_finite",
    "is_inf", "is_nan", "is_non_decreasing", "is_strictly_increasing", "l2_normalize", "lbeta",
    "less", "less_equal", "lgamma", "log", "log1p", "log_sigmoid", "log_softmax", "logical_and",
    "logical_not", "logical_or", "logical_xor", "maximum", "minimum", "mod", "multiply",
    "multiply_no_nan", "ndtri", "negative", "nextafter", "not_equal", "polygamma", "polyval", "pow",
    "real", "reciprocal", "reciprocal_no_nan", "reduce_all", "reduce_any", "reduce_euclidean_norm",
    "reduce_logsumexp", "reduce_max", "reduce_mean", "reduce_min", "reduce_prod", "reduce_std",
    "reduce_sum", "reduce_variance", "rint", "round", "rsqrt", "scalar_mul", "segment_max",
    "segment_mean", "segment_min", "segment_prod", "segment_sum", "sigmoid", "sign", "sin", "sinh",
    "softmax", "softplus", "softsign", "sqrt", "square", "squared_difference", "subtract", "tan",
    "tanh", "top_k", "truediv", "unsorted_segment_max", "unsorted_segment_mean",
    "unsorted_segment_min", "unsorted_segment_prod", "unsorted_segment_sqrt_n",
    "unsorted_segment_sum", "xdivy", "xlog1py", "xlogy", "zero_fraction", "zeta"]
