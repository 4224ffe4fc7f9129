"""One segment of a curve: its first key times the exp of a polynomial in s, from 0 to 1."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..engine.graph import Scalar
from ..engine.scalars import maximum, select
from .element import Element
from .linear import Vec
from .rates import body_velocity, rate_of

# Beyond this turn per segment, the curvature term is damped, or the iteration might run away.
_WILDEST_TURN = 5.0


def _end_slope(kind: type[Element], chord: Vec, velocity: Vec, h: Scalar) -> Vec:
    return kind.left_jacobian_inverse(-chord) @ (velocity * h)


def _acceleration_at_start(kind: type[Element], chord: Vec, a: Vec, b: Vec, h: Scalar) -> Vec:
    """Of the cubic with velocities a and b at its ends."""
    return (chord * 6 - a * (4 * h) - _end_slope(kind, chord, b, h) * 2) * (1 / (h * h))


def _acceleration_at_end(
    kind: type[Element], chord: Vec, a: Vec, b: Vec, h: Scalar, *, damped: bool = False
) -> Vec:
    slope = _end_slope(kind, chord, b, h)
    curvature = rate_of(lambda s: kind.left_jacobian(-(chord + slope * s)) @ slope, 0.0)
    if damped:
        turn = slope[: kind.turning_size()].squared_norm()
        curvature = curvature * (_WILDEST_TURN**2 / maximum(turn, _WILDEST_TURN**2))
    linear = kind.left_jacobian(-chord) @ (a * (2 * h)) - chord * 6 + b * (4 * h)
    return (linear + curvature) * (1 / (h * h))


def relaxed_velocity(
    kind: type[Element], velocities: Sequence[Vec], chords: Sequence[Vec], steps: Sequence[Scalar]
) -> Vec:
    """Improve the middle one of three keys' velocities, towards equal acceleration on both sides.

    This is Jacobi's iteration, which here halves the error each time.
    """
    before, own, after = velocities
    left = _acceleration_at_end(kind, chords[0], before, own, steps[0], damped=True)
    right = _acceleration_at_start(kind, chords[1], own, after, steps[1])
    relaxed = own + (right - left) * (steps[0] * steps[1] / (4 * (steps[0] + steps[1])))
    # Beside a missing key, the curve ends as it does at the first and the last.
    at_end = Vec.zero(len(own))
    for chord, step in zip(chords, steps, strict=True):
        at_end = select(chord.is_finite(), chord * (1 / step), at_end)
    return select(Vec(*chords[0], *chords[1]).is_finite(), relaxed, at_end)


def cubic_row(
    key: Element,
    velocities: Sequence[Vec],
    chords: Sequence[Vec],
    steps: Sequence[Scalar],
    joined: Scalar,
) -> Vec:
    """Pack a segment. A quintic term closes any gap left to the next one's acceleration."""
    kind, (a, b, c), chord, h = type(key), velocities, chords[0], steps[0]
    wanted = _acceleration_at_start(kind, chords[1], b, c, steps[1])
    gap = (wanted - _acceleration_at_end(kind, chord, a, b, h)) * (joined * h * h / 2)
    gap = select(chords[1].is_finite(), gap, Vec.zero(len(gap)))
    closing = kind.left_jacobian_inverse(-chord) @ gap
    return Vec(h, *key, *chord, *(a * h), *_end_slope(kind, chord, b, h), *closing)


def straight_row(a: Element, b: Element, h: Scalar, method: str) -> Vec:
    between = a.between(b)
    return Vec(h, *a, *(between.log() if method == "geodesic" else between.decoupled_log()))


def row_size(kind: type[Element], method: str) -> int:
    return 1 + kind.size + kind.tangent_size * (4 if method == "cubic" else 1)


@dataclass(frozen=True)
class Segment:
    """A row of a curve's table. Its functions take the time since the segment's first key."""

    kind: type[Element]
    row: Vec
    method: str
    outside: str

    def value(self, elapsed: Scalar) -> Element:
        return self.kind.rebuilt(self.row[1 : 1 + self.kind.size]) @ self._from_key(elapsed)

    def velocity(self, elapsed: Scalar, frame: str) -> Vec:
        return self.value(elapsed).to_frame(frame) @ body_velocity(self._from_key, elapsed)

    def acceleration(self, elapsed: Scalar, frame: str) -> Vec:
        return rate_of(lambda t: self.velocity(t, frame), elapsed)

    def _from_key(self, elapsed: Scalar) -> Element:
        s, path = elapsed / self.row[0], self._path()
        inside = select(s < 0, 0.0, select(s > 1, 1.0, s))
        if self.outside != "extrapolate":
            return path(inside)
        if self.method == "cubic":
            # The polynomial would soon run wild, so the motion goes on at its last velocity.
            return path(inside) @ self.kind.exp(body_velocity(path, inside) * (s - inside))
        return path(s)

    def _path(self) -> Callable[[Scalar], Element]:
        n, numbers = self.kind.tangent_size, self.row[1 + self.kind.size :]
        if self.method != "cubic":
            exp = self.kind.exp if self.method == "geodesic" else self.kind.decoupled_exp
            return lambda s: exp(numbers * s)
        chord, start, end, closing = (numbers[i * n : (i + 1) * n] for i in range(4))

        def hermite(s: Scalar) -> Element:
            r = 1 - s
            bulge = (start - chord) * r - (end - chord) * s + closing * (s * s * r)
            return self.kind.exp((chord + bulge * r) * s)

        return hermite
