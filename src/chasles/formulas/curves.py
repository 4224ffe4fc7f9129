"""Cubic splines in exponential coordinates.

They follow Kang and Park, "Cubic spline algorithms for orientation interpolation" (1999). A segment
is its first key times the exp of a polynomial in s, from 0 to 1. Its chord is the log from that key
to the next, h its duration, and a and b the body velocities at its ends.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..engine.graph import Scalar
from ..engine.scalars import maximum, select
from .element import Element
from .linear import Vec
from .rates import body_velocity, rate_of
from .records import flat

# Beyond this turn per segment, the curvature term is damped, or the iteration might diverge.
_MAX_UNDAMPED_TURN = 5.0


def _end_slope(kind: type[Element], chord: Vec, velocity: Vec, h: Scalar) -> Vec:
    """Return the polynomial's derivative at s = 1 that gives this body velocity."""
    return kind.left_jacobian_inverse(-chord) @ (velocity * h)


def _acceleration_at_start(kind: type[Element], chord: Vec, a: Vec, b: Vec, h: Scalar) -> Vec:
    return (chord * 6 - a * (4 * h) - _end_slope(kind, chord, b, h) * 2) * (1 / (h * h))


def _acceleration_at_end(
    kind: type[Element], chord: Vec, a: Vec, b: Vec, h: Scalar, *, damped: bool = False
) -> Vec:
    slope = _end_slope(kind, chord, b, h)
    curvature = rate_of(lambda s: kind.left_jacobian(-(chord + slope * s)) @ slope, 0.0)
    if damped:
        turn = slope[: kind.angular_size()].squared_norm()
        curvature = curvature * (_MAX_UNDAMPED_TURN**2 / maximum(turn, _MAX_UNDAMPED_TURN**2))
    linear = kind.left_jacobian(-chord) @ (a * (2 * h)) - chord * 6 + b * (4 * h)
    return (linear + curvature) * (1 / (h * h))


def jacobi_velocity(
    kind: type[Element], velocities: Sequence[Vec], chords: Sequence[Vec], steps: Sequence[Scalar]
) -> Vec:
    """Improve the middle one of three keys' velocities, towards equal acceleration on both sides.

    This is Jacobi's iteration on the spline's tridiagonal system. It halves the error each time.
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


class Segment(NamedTuple):
    """A row of a curve's table. Only a cubic one has entries in the last three fields."""

    duration: Scalar
    key: Element
    chord: Vec
    start_slope: Vec = Vec()
    end_slope: Vec = Vec()
    quintic: Vec = Vec()

    @classmethod
    def example(cls, kind: type[Element], method: str) -> Segment:
        tangents = [Vec.zero(kind.tangent_size)] * (4 if method == "cubic" else 1)
        return cls(0.0, kind.identity(), *tangents)


def cubic_row(
    key: Element,
    velocities: Sequence[Vec],
    chords: Sequence[Vec],
    steps: Sequence[Scalar],
    has_next: Scalar,
) -> Vec:
    """Make a `Segment`. A quintic term removes any jump left to the next one's acceleration."""
    kind, (a, b, c), chord, h = type(key), velocities, chords[0], steps[0]
    wanted = _acceleration_at_start(kind, chords[1], b, c, steps[1])
    jump = (wanted - _acceleration_at_end(kind, chord, a, b, h)) * (has_next * h * h / 2)
    jump = select(chords[1].is_finite(), jump, Vec.zero(len(jump)))
    quintic = kind.left_jacobian_inverse(-chord) @ jump
    return flat(Segment(h, key, chord, a * h, _end_slope(kind, chord, b, h), quintic))


def straight_row(a: Element, b: Element, h: Scalar, method: str) -> Vec:
    step = a.between(b)
    return flat(Segment(h, a, step.log() if method == "geodesic" else step.decoupled_log()))


@dataclass(frozen=True)
class Curve:
    """The motion along one segment. Its functions take the time since the segment's first key."""

    segment: Segment
    method: str
    outside: str

    def value(self, elapsed: Scalar) -> Element:
        return self.segment.key @ self._from_key(elapsed)

    def velocity(self, elapsed: Scalar, frame: str) -> Vec:
        return self.value(elapsed).to_frame(frame) @ body_velocity(self._from_key, elapsed)

    def acceleration(self, elapsed: Scalar, frame: str) -> Vec:
        return rate_of(lambda t: self.velocity(t, frame), elapsed)

    def _from_key(self, elapsed: Scalar) -> Element:
        s, path = elapsed / self.segment.duration, self._path
        inside = select(s < 0, 0.0, select(s > 1, 1.0, s))
        if self.outside != "extrapolate":
            return path(inside)
        if self.method == "cubic":
            # The polynomial would soon diverge, so the motion goes on at its last velocity.
            return path(inside) @ self.segment.key.exp(body_velocity(path, inside) * (s - inside))
        return path(s)

    def _path(self, s: Scalar) -> Element:
        _, key, chord, start_slope, end_slope, quintic = self.segment
        if self.method != "cubic":
            return (key.exp if self.method == "geodesic" else key.decoupled_exp)(chord * s)
        # Hermite's polynomial, written as a departure from the straight line.
        r = 1 - s
        departure = (start_slope - chord) * r - (end_slope - chord) * s + quintic * (s * s * r)
        return key.exp((chord + departure * r) * s)
