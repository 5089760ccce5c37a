"""Gamma, beta, zeta and Bessel functions, and polynomials."""

from __future__ import annotations

from collections.abc import Iterable

from engine.builders.base import Operand, apply, convert_to_tensor, name_scope
from engine.builders.math.elementwise import (
    abs,
    bessel_i0e,
    bessel_i1e,
    exp,
    lgamma,
    multiply,
    subtract,
)
from engine.core.operation import Tensor


def igamma(a: Operand, x: Operand, name: str | None = None) -> Tensor:
    return apply("Igamma", a, x, name=name)


def igammac(a: Operand, x: Operand, name: str | None = None) -> Tensor:
    return apply("Igammac", a, x, name=name)


def polygamma(a: Operand, x: Operand, name: str | None = None) -> Tensor:
    return apply("Polygamma", a, x, name=name)


def zeta(x: Operand, q: Operand, name: str | None = None) -> Tensor:
    return apply("Zeta", x, q, name=name)


def betainc(a: Operand, b: Operand, x: Operand, name: str | None = None) -> Tensor:
    return apply("Betainc", a, b, x, name=name)


def lbeta(x: Operand, name: str | None = None) -> Tensor:
    """The logarithm of the beta function of the last axis."""
    with name_scope(name, "lbeta", [x]):
        return subtract(apply("Sum", lgamma(x), -1), lgamma(apply("Sum", x, -1)))


def polyval(coeffs: Iterable[Operand], x: Operand, name: str | None = None) -> Tensor:
    """A polynomial, from its coefficients with the highest power first."""
    with name_scope(name, "polyval", [coeffs, x]):
        x = convert_to_tensor(x, name="x")
        terms = [convert_to_tensor(c, x.dtype, f"coeff_{at}") for at, c in enumerate(coeffs)]
        total = terms[0] if terms else apply("ZerosLike", x)
        for term in terms[1:]:
            total = term + total * x
        return total


def bessel_i0(x: Operand, name: str | None = None) -> Tensor:
    with name_scope(name, "bessel_i0", [x]):
        return multiply(exp(abs(x)), bessel_i0e(x))


def bessel_i1(x: Operand, name: str | None = None) -> Tensor:
    with name_scope(name, "bessel_i1", [x]):
        return multiply(exp(abs(x)), bessel_i1e(x))
