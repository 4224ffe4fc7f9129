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
    """Hamilton's algebra on plain arrays (..., 4) of quaternions of any length.

    `ch.wxyz` takes and gives them with the scalar first, and `ch.xyzw` with the scalar last. Batch
    shapes broadcast. Nothing is normalised unless you ask for it.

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
        """Return the Hamilton product pq (..., 4), in which ij = k.

        >>> ch.wxyz.multiply([1, 2, 0, 0], [0, 0, 1, 0])
        array([0., 0., 1., 2.])
        """
        return self._multiply(p, q)

    def conjugate(self, q: Array) -> Array:
        """Negate the vector part of quaternions (..., 4).

        >>> ch.wxyz.conjugate([1, 2, 3, 4])
        array([ 1., -2., -3., -4.])
        """
        return self._conjugate(q)

    def norm(self, q: Array) -> Array:
        """Return the length (...), without overflow or underflow on the way.

        >>> print(ch.wxyz.norm([1, 1, 1, 1]))
        2.0
        """
        return self._norm(q)

    def inverse(self, q: Array, *, invalid: Invalid = "raise") -> Array:
        """Return 1/q (..., 4), the conjugate over the squared length, for nonzero q.

        >>> ch.wxyz.inverse([0, 2, 0, 0]) + 0
        array([ 0. , -0.5,  0. ,  0. ])
        """
        return self._inverse(q, invalid=invalid)

    def normalize(self, q: Array, *, invalid: Invalid = "raise") -> Array:
        """Divide nonzero quaternions (..., 4) by their length.

        >>> ch.wxyz.normalize([3, 0, 0, 4])
        array([0.6, 0. , 0. , 0.8])
        """
        return self._normalize(q, invalid=invalid)

    def exp(self, q: Array, *, invalid: Invalid = "raise") -> Array:
        """Return the exponential (..., 4). That of (0, v) is a turn by 2|v| radians about v.

        >>> ch.wxyz.exp([0, 0, 0, np.pi / 2]).round(9) + 0
        array([0., 0., 0., 1.])
        """
        return self._exp(q, invalid=invalid)

    def log(self, q: Array, *, invalid: Invalid = "raise") -> Array:
        """Return the principal logarithm (..., 4) of nonzero q. That of -1 is πi.

        >>> ch.wxyz.log([0, 0, 0, 1]).round(4) + 0
        array([0.    , 0.    , 0.    , 1.5708])
        """
        return self._log(q, invalid=invalid)

    def power(self, q: Array, t: Array, *, invalid: Invalid = "raise") -> Array:
        """Return exp(t log q) (..., 4), for nonzero q and exponents (...). Here q and -q differ.

        >>> ch.wxyz.power([-4, 0, 0, 0], 0.5).round(9) + 0
        array([0., 2., 0., 0.])
        """
        return self._power(q, t, invalid=invalid)

    def rate(self, q: Array, omega: Array, *, frame: Frame) -> Array:
        """Return dq/dt (..., 4) for angular velocities (..., 3), in radians per unit of time.

        That is ½ q (0, ω) for ω in the body frame, and ½ (0, ω) q for ω in space.

        >>> ch.wxyz.rate([1, 0, 0, 0], [0, 0, 2], frame="body") + 0
        array([0., 0., 0., 1.])
        """
        return self._rate(q, omega, options=(frame,))

    def angular_velocity(
        self, q: Array, rate: Array, *, frame: Frame, invalid: Invalid = "raise"
    ) -> Array:
        """Return the angular velocity (..., 3) of nonzero q (..., 4), given dq/dt (..., 4).

        This undoes the method `rate`. A change in the length of q is ignored.

        >>> ch.wxyz.angular_velocity([1, 0, 0, 0], [0, 0, 0, 1], frame="body") + 0
        array([0., 0., 2.])
        """
        return self._angular_velocity(q, rate, options=(frame,), invalid=invalid)


wxyz = QuaternionAlgebra("wxyz")
xyzw = QuaternionAlgebra("xyzw")
