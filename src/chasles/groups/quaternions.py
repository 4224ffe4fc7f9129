"""Algebra on raw quaternions, which need not have unit length."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..engine.arrays import Array
from ..engine.kernel import Kernel
from ..engine.program import Operand
from ..formulas import quaternion_powers
from ..formulas.linear import Vec
from ..formulas.operands import scalar, vector
from ..formulas.quaternion import Quat, angular_velocity, quaternion_rate
from .options import Frame, Invalid, QuaternionOrder


class QuaternionAlgebra:
    """Hamilton's algebra on arrays (..., 4) in one order: see `ch.wxyz` and `ch.xyzw`.

    Nothing is normalised unless asked for.

    >>> ch.wxyz.multiply([0, 1, 0, 0], [0, 0, 2, 0])
    array([0., 0., 0., 2.])
    """

    def __init__(self, order: QuaternionOrder) -> None:
        self._order = order
        q = Operand("the quaternion", (4,), lambda x: Quat.from_order(Vec(*x), order))

        def kernel(name: str, formula: Callable[..., Any], *more: Operand) -> Kernel:
            return Kernel(f"{order}.{name}", lambda *x: formula(*x).in_order(order), q, *more)

        self._multiply = kernel("multiply", Quat.__matmul__, q)
        self._conjugate = kernel("conjugate", Quat.conjugate)
        self._inverse = kernel("inverse", Quat.inverse)
        self._normalize = kernel("normalize", Quat.normalized)
        self._exp = kernel("exp", quaternion_powers.exp)
        self._log = kernel("log", quaternion_powers.log)
        self._power = kernel("power", quaternion_powers.power, scalar("the exponent"))
        self._rate = kernel("rate", quaternion_rate, vector("the angular velocity", 3))
        self._angular_velocity = Kernel(
            f"{order}.angular_velocity", angular_velocity, q, q._replace(name="the rate")
        )
        self._norm = Kernel(f"{order}.norm", lambda q: q.vec.norm(), q)

    def __repr__(self) -> str:
        return f"chasles.{self._order}"

    def multiply(self, p: Array, q: Array) -> Array:
        """Return the product pq, in which ij = k."""
        return self._multiply(p, q)

    def conjugate(self, q: Array) -> Array:
        """Negate the vector part."""
        return self._conjugate(q)

    def norm(self, q: Array) -> Array:
        """Return the length (...), without overflow or underflow on the way."""
        return self._norm(q)

    def inverse(self, q: Array, *, invalid: Invalid = "raise") -> Array:
        """Return 1/q, for nonzero q."""
        return self._inverse(q, invalid=invalid)

    def normalize(self, q: Array, *, invalid: Invalid = "raise") -> Array:
        """Divide nonzero quaternions by their length."""
        return self._normalize(q, invalid=invalid)

    def exp(self, q: Array, *, invalid: Invalid = "raise") -> Array:
        """Return the exponential. That of (0, v) is a turn by 2|v|."""
        return self._exp(q, invalid=invalid)

    def log(self, q: Array, *, invalid: Invalid = "raise") -> Array:
        """Return the principal logarithm of nonzero q. That of -1 is πi."""
        return self._log(q, invalid=invalid)

    def power(self, q: Array, t: Array, *, invalid: Invalid = "raise") -> Array:
        """Return exp(t log q), for nonzero q and exponents (...). Here q and -q differ.

        >>> ch.wxyz.power([-4, 0, 0, 0], 0.5).round(9) + 0
        array([0., 2., 0., 0.])
        """
        return self._power(q, t, invalid=invalid)

    def rate(self, q: Array, omega: Array, *, frame: Frame) -> Array:
        """Return dq/dt for angular velocities (..., 3): ½ q (0, ω) in the body frame."""
        return self._rate(q, omega, options=(frame,))

    def angular_velocity(
        self, q: Array, rate: Array, *, frame: Frame, invalid: Invalid = "raise"
    ) -> Array:
        """Undo `rate`, for nonzero q. A change in its length is ignored."""
        return self._angular_velocity(q, rate, options=(frame,), invalid=invalid)


wxyz = QuaternionAlgebra("wxyz")
xyzw = QuaternionAlgebra("xyzw")
