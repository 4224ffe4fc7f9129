"""Small vectors and matrices."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self, overload

from ..engine.graph import Condition, Scalar
from ..engine.scalars import (
    guarded,
    maximum,
    not_,
    precision,
    rare,
    require,
    select,
    sqrt,
    variation,
)


@dataclass(frozen=True, init=False)
class Vec:
    entries: tuple[Scalar, ...]

    def __init__(self, *entries: Scalar) -> None:
        object.__setattr__(self, "entries", entries)

    @classmethod
    def rebuilt(cls, entries: Iterable[Scalar]) -> Self:
        return cls(*entries)

    @classmethod
    def zero(cls, size: int) -> Self:
        return cls(*[0.0] * size)

    @classmethod
    def axis(cls, index: int, size: int = 3) -> Self:
        return cls(*(float(i == index) for i in range(size)))

    def __iter__(self) -> Iterator[Scalar]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    @overload
    def __getitem__(self, index: int) -> Scalar: ...
    @overload
    def __getitem__(self, index: slice) -> Vec: ...
    def __getitem__(self, index: int | slice) -> Scalar | Vec:
        return Vec(*self.entries[index]) if isinstance(index, slice) else self.entries[index]

    def __add__(self, other: Vec) -> Vec:
        return Vec(*(a + b for a, b in zip(self, other, strict=True)))

    def __sub__(self, other: Vec) -> Vec:
        return Vec(*(a - b for a, b in zip(self, other, strict=True)))

    def __neg__(self) -> Vec:
        return Vec(*(-a for a in self))

    def __mul__(self, factor: Scalar) -> Vec:
        return Vec(*(a * factor for a in self))

    def __truediv__(self, divisor: Scalar) -> Vec:
        return Vec(*(a / divisor for a in self))

    def dot(self, other: Vec) -> Scalar:
        return sum(a * b for a, b in zip(self, other, strict=True))

    def cross(self, other: Vec) -> Vec:
        (a, b, c), (x, y, z) = self, other
        return Vec(b * z - c * y, c * x - a * z, a * y - b * x)

    def outer(self, other: Vec) -> Mat:
        return Mat(*(other * a for a in self))

    def squared_norm(self) -> Scalar:
        return self.dot(self)

    def largest(self) -> Scalar:
        """Return the largest absolute entry."""
        return maximum(*(abs(a) for a in self))

    def is_finite(self) -> Condition:
        finite: Condition = True
        for a in self:
            finite = finite & (abs(a) <= precision().largest)
        return finite

    def safe_scale(self) -> Scalar:
        """Return a power of two that keeps the squares of the entries in range."""
        limit, factor = precision().pick(float32=(2.0**30, 2.0**88), float64=(2.0**250, 2.0**600))
        largest = self.largest()
        return select(largest < 1 / limit, factor, select(largest > limit, 1 / factor, 1.0))

    def norm(self) -> Scalar:
        """Return the length, free of overflow and underflow. Its slope at zero is zero."""
        scale = self.safe_scale()
        square = (self * scale).squared_norm()
        return guarded(not_(square <= 0), sqrt, square, safe=1.0, otherwise=0.0) / scale

    def normalized(self) -> Vec:
        """Divide by the length, which is known to be moderate."""
        return self * (1 / sqrt(self.squared_norm()))

    def renormalized(self) -> Vec:
        """Remove the rounding error from a unit length, even that of a narrower float type."""
        excess = self.squared_norm() - 1
        return self - self * (excess * (0.5 - 0.375 * excess))

    def as_unit(self) -> Vec:
        """Divide by a length that is seldom off 1. Within rounding error, every bit is kept.

        Zero becomes NaN.
        """

        def divided(v: Vec) -> Vec:
            return (v * v.safe_scale()).normalized()

        square = self.squared_norm()
        is_off = rare(not_(abs(square - 1) <= 16 * precision().eps))
        # The series of 1 / √square has the value 1 here, and takes the radial slope away.
        excess = variation(select(is_off, 1.0, square))
        kept = self * (1 - excess * (0.5 - 0.375 * excess))
        return guarded(is_off, divided, self, safe=Vec.axis(0, len(self)), otherwise=kept)

    def direction(self, name: str) -> Vec:
        """Divide by the length, however large or small, and refuse a zero vector."""
        scaled = self * self.safe_scale()
        square = scaled.squared_norm()
        require((square > 0) & (square <= precision().largest), f"{name} is zero")
        return scaled.normalized()

    def direction_or(self, fallback: Vec) -> Vec:
        scaled = self * self.safe_scale()
        is_nonzero = not_(scaled.squared_norm() <= 0)
        return guarded(is_nonzero, Vec.normalized, scaled, safe=fallback, otherwise=fallback)

    def perpendicular(self) -> Vec:
        """Return some unit vector at right angles to this unit vector in space."""
        x, y, z = self
        return select(abs(x) > abs(z), Vec(-y, x, 0.0), Vec(0.0, -z, y)).normalized()


@dataclass(frozen=True, init=False)
class Mat:
    rows: tuple[Vec, ...]

    def __init__(self, *rows: Iterable[Scalar]) -> None:
        object.__setattr__(self, "rows", tuple(Vec(*row) for row in rows))

    @classmethod
    def rebuilt(cls, rows: Iterable[Iterable[Scalar]]) -> Self:
        return cls(*rows)

    @classmethod
    def square(cls, entries: Sequence[Scalar]) -> Self:
        """Cut a flat list into the rows of a square matrix."""
        size = round(len(entries) ** 0.5)
        return cls(*(entries[i : i + size] for i in range(0, len(entries), size)))

    @classmethod
    def identity(cls, size: int) -> Self:
        return cls(*(Vec.axis(i, size) for i in range(size)))

    @classmethod
    def zero(cls, rows: int, columns: int) -> Self:
        return cls(*[Vec.zero(columns)] * rows)

    @classmethod
    def blocks(cls, *bands: Sequence[Mat]) -> Self:
        return cls(
            *([x for row in rows for x in row] for b in bands for rows in zip(*b, strict=True))
        )

    def __iter__(self) -> Iterator[Vec]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, row: int) -> Vec:
        return self.rows[row]

    def __add__(self, other: Mat) -> Mat:
        return Mat(*(a + b for a, b in zip(self, other, strict=True)))

    def __sub__(self, other: Mat) -> Mat:
        return Mat(*(a - b for a, b in zip(self, other, strict=True)))

    def __mul__(self, factor: Scalar) -> Mat:
        return Mat(*(row * factor for row in self))

    @overload
    def __matmul__(self, other: Vec) -> Vec: ...
    @overload
    def __matmul__(self, other: Mat) -> Mat: ...
    def __matmul__(self, other: Vec | Mat) -> Any:
        if isinstance(other, Vec):
            return Vec(*(row.dot(other) for row in self))
        return Mat(*(other.T @ row for row in self))

    @property
    def T(self) -> Mat:  # noqa: N802
        return Mat(*zip(*self, strict=True))

    def mapped(self, function: Callable[[Scalar], Scalar]) -> Mat:
        return Mat(*(map(function, row) for row in self))

    def flat(self) -> Vec:
        return Vec(*(x for row in self for x in row))

    def corner(self, size: int) -> Mat:
        """Return the top left square."""
        return Mat(*(row[:size] for row in self.rows[:size]))

    def trace(self) -> Scalar:
        return sum(row[i] for i, row in enumerate(self))

    def determinant(self) -> Scalar:
        if len(self) == 2:
            return self[0][0] * self[1][1] - self[0][1] * self[1][0]
        return self[0].dot(self[1].cross(self[2]))
