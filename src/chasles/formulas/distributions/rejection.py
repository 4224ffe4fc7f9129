"""Rejection sampling inside a formula, in float64.

No item knows how many numbers it will need, so each runs a generator of its own: MRG32k3a, from
L'Ecuyer, "Good parameters and implementations for combined multiple recursive random number
generators" (1999). Its arithmetic is exact in doubles.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from ...engine.graph import Condition, Scalar
from ...engine.repetition import repeat
from ...engine.scalars import cos, log, nearest_integer, select, sin, sqrt
from ..linear import Vec
from ..so3 import Rotation3

SEEDS = 6
_MODULI = 4294967087.0, 4294944443.0
# At the lowest rate of acceptance, a sixth, all of these fail once in 10³⁰ draws.
_MOST_TRIES = 400.0


class _Attempt(NamedTuple):
    generator: Vec
    rotation: Rotation3


def _remainder(x: Scalar, modulus: float) -> Scalar:
    rest = x - modulus * nearest_integer(x * (1 / modulus))
    return select(rest < 0, rest + modulus, rest)


def uniforms(generator: Vec, count: int) -> tuple[Vec, list[Scalar]]:
    """Return the generator's next state, and numbers strictly between 0 and 1."""
    numbers = []
    for _ in range(count):
        a, b, c, x, y, z = generator
        first = _remainder(1403580 * b - 810728 * a, _MODULI[0])
        second = _remainder(527612 * z - 1370589 * x, _MODULI[1])
        generator = Vec(b, c, first, y, z, second)
        difference = select(first > second, first - second, first - second + _MODULI[0])
        numbers.append(difference * (1 / (_MODULI[0] + 1)))
    return generator, numbers


def _normal_pair(u: Scalar, v: Scalar) -> Vec:
    """Box and Muller's transform."""
    return Vec(cos(2 * math.pi * v), sin(2 * math.pi * v)) * sqrt(-2 * log(u))


def draw(seeds: Vec, propose: Callable[[Vec], tuple[Rotation3, Scalar]]) -> Rotation3:
    """Try until a proposal is accepted. The `SEEDS` seeds are standard normal numbers.

    `propose` turns four more such numbers into a rotation, and its log acceptance probability.
    """

    def attempt(last: _Attempt) -> tuple[_Attempt, Condition]:
        generator, (a, b, c, d, uniform) = uniforms(last.generator, 5)
        rotation, log_acceptance = propose(Vec(*_normal_pair(a, b), *_normal_pair(c, d)))
        return _Attempt(generator, rotation), log(uniform) > log_acceptance

    start = Vec.rebuilt(1 + nearest_integer(abs(x) * 2.0**28) for x in seeds)
    return repeat(attempt, _Attempt(start, Rotation3.identity()), _MOST_TRIES).rotation
