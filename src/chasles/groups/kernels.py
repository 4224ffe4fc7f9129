"""The kernels behind the methods that every group has."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..engine.errors import one_of
from ..engine.graph import Scalar
from ..engine.kernel import Kernel
from ..engine.leaves import FusingKernel
from ..engine.program import Operand
from ..engine.scalars import select
from ..formulas.element import Element, checked_factor
from ..formulas.operands import element, matrix, scalar, vector


def _is_close(a: Element, b: Element, atol: float, eps: float) -> Scalar:
    return select(a.is_close(b, atol, eps), 1.0, 0.0)


def _interpolate(a: Element, b: Element, t: Scalar, method: str) -> Any:
    one_of("method", method, ("geodesic", "decoupled", "nlerp"))
    return getattr(a, method)(b, checked_factor(t, "t"))


_groups: list[GroupKernels] = []
_followers: list[Callable[[GroupKernels], None]] = []


def for_every_group(function: Callable[[GroupKernels], None]) -> None:
    """Call a function for each group that is defined, now or later."""
    _followers.append(function)
    for kernels in tuple(_groups):
        function(kernels)


class GroupKernels:
    def __init__(self, group: str, kind: type[Element]) -> None:
        self.group, self.kind = group, kind
        kernel = self.kernel
        self.item = g = element("the first operand", kind)
        other = element("the second operand", kind)
        xi = vector("the tangent vector", kind.tangent_size)
        checked = xi._replace(build=lambda scalars: kind.checked(xi.build(scalars)))
        m = matrix("the matrix", kind.matrix_size)

        self.projected = kernel("random", kind.projected, vector("the numbers", kind.size))
        self.renormalized = kernel("like", kind.renormalized, g)
        self.normalized = kernel("pytree", kind.normalized, g._replace(name="the leaf"))
        self.exp = kernel("exp", kind.exp, checked)
        self.log = kernel("log", kind.log, g)
        self.compose = kernel("compose", kind.__matmul__, g, other)
        self.inv = kernel("inv", kind.inverse, g)
        self.power = kernel(
            "power", lambda g, t: g.power(checked_factor(t, "t")), g, scalar("the exponent")
        )
        self.apply = kernel("apply", kind.apply, g, vector("the points", kind.dimension))
        self.from_matrix = kernel("from_matrix", kind.from_matrix, m)
        self.as_matrix = kernel("as_matrix", kind.matrix, g)
        self.hat = kernel("hat", kind.hat, xi)
        self.vee = kernel("vee", kind.vee, m)
        self.ad = kernel("ad", kind.ad, xi)
        self.adjoint = kernel("adjoint", kind.adjoint, g)
        self.left_jacobian = kernel("left_jacobian", kind.left_jacobian, checked)
        self.right_jacobian = kernel("right_jacobian", lambda x: kind.left_jacobian(-x), checked)
        self.left_jacobian_inv = kernel("left_jacobian_inv", kind.left_jacobian_inverse, checked)
        self.right_jacobian_inv = kernel(
            "right_jacobian_inv", lambda x: kind.left_jacobian_inverse(-x), checked
        )
        self.plus = kernel("plus", kind.plus, g, checked)
        self.minus = kernel("minus", kind.minus, g, other)
        self.angle = kernel("angle", lambda g, unit: g.angle() * unit, g)
        self.angle_to = kernel("angle_to", lambda a, b, unit: a.between(b).angle() * unit, g, other)
        self.distance = kernel("distance", lambda a, b: a.between(b).log().norm(), g, other)
        self.isclose = kernel("isclose", _is_close, g, other)
        self.interpolate = FusingKernel("interpolate", _interpolate, g, other, scalar("t"))
        self.converts("tangent", self.exp, self.log)
        self.converts("matrix", self.from_matrix, self.as_matrix)
        _groups.append(self)
        for function in tuple(_followers):
            function(self)

    def converts(
        self, form: str, reader: Kernel, writer: Kernel | None = None, has_unit: bool = False
    ) -> None:
        """Label conversions with their source, their target, and whether angles are in degrees.

        `form` may name a kernel's options, as in "6d-{0}". Any unit is the last of them.
        """
        reader.label(lambda *x: (form.format(*x), self.group, has_unit and bool(x[-1])))
        if writer:
            writer.label(lambda *x: (self.group, form.format(*x), has_unit and bool(x[-1])))

    def kernel(self, method: str, formula: Callable[..., Any], *operands: Operand) -> Kernel:
        return FusingKernel(f"{self.group}.{method}", formula, *operands)
