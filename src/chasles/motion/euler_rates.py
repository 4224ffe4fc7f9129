"""Between the rates of Euler angles and angular velocity."""

from __future__ import annotations

from ..engine.arrays import Array
from ..engine.kernel import Kernel
from ..formulas import euler_rates
from ..formulas.operands import vector
from ..groups.options import Axes, Frame, Invalid

_angles = vector("the angles", 3)
_matrix = Kernel("euler_rate_matrix", euler_rates.rate_matrix, _angles)
_inverse = Kernel("euler_rate_matrix_inv", euler_rates.inverse_rate_matrix, _angles)
_condition = Kernel("euler_rate_condition", euler_rates.rate_condition, _angles)


def euler_rate_matrix(
    angles: Array,
    sequence: str,
    *,
    axes: Axes,
    frame: Frame,
    degrees: bool = False,
    invalid: Invalid = "raise",
) -> Array:
    """Return the matrices E (..., 3, 3) that take the rates of Euler angles to angular velocity.

    The angles (..., 3) are as in `SO3.from_euler`, and their rates are in the same order. The
    angular velocity is in the body or space `frame`, and has the same unit as the rates.

    >>> ch.euler_rate_matrix([0, 0, 0], "zyx", axes="intrinsic", frame="space") + 0
    array([[0., 0., 1.],
           [0., 1., 0.],
           [1., 0., 0.]])
    """
    return _matrix(angles, options=(sequence, axes, frame, degrees), invalid=invalid)


def euler_rate_matrix_inv(
    angles: Array,
    sequence: str,
    *,
    axes: Axes,
    frame: Frame,
    degrees: bool = False,
    invalid: Invalid = "raise",
) -> Array:
    """Return the matrices (..., 3, 3) that take angular velocity to the rates of Euler angles.

    The arguments are those of `euler_rate_matrix`. At gimbal lock, this is an error.

    >>> inverse = ch.euler_rate_matrix_inv([0, np.pi / 3, 0], "zyx", axes="intrinsic", frame="body")
    >>> (inverse @ [0, 0, 1]).round(3) + 0
    array([2.   , 0.   , 1.732])
    """
    return _inverse(angles, options=(sequence, axes, frame, degrees), invalid=invalid)


def euler_rate_condition(
    angles: Array, sequence: str, *, axes: Axes, degrees: bool = False, invalid: Invalid = "raise"
) -> Array:
    """Return the condition number (...) of `euler_rate_matrix`, which is infinite at gimbal lock.

    >>> print(ch.euler_rate_condition([0, 89, 0], "zyx", axes="intrinsic", degrees=True).round(2))
    114.59
    """
    return _condition(angles, options=(sequence, axes, degrees), invalid=invalid)
