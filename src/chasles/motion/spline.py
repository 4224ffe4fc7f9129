"""Curves through rotations and poses."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, Generic, Literal, Self, TypeAlias

import numpy as np

from ..engine.arrays import (
    Array,
    backend_of,
    beside,
    following,
    is_free_to_read,
    take_rows,
    to_numpy,
    unify,
)
from ..engine.errors import one_of
from ..engine.graph import FLOAT32
from ..engine.kernel import Kernel
from ..engine.loops import in_chunks, iterate
from ..engine.pytrees import may_change_in_place, register_pytree
from ..engine.times import Intervals, as_times
from ..formulas import curves
from ..formulas.element import checked_tangent
from ..formulas.operands import element, scalar, vector
from ..formulas.records import record
from ..groups.generic import G, PerGroup, axis_first, group_kernel, number, tangent, value
from ..groups.options import Frame
from .smoothing import smooth
from .times import along_first_axis, steps_between

Method: TypeAlias = Literal["cubic", "geodesic", "decoupled"]
Outside: TypeAlias = Literal["error", "hold", "extrapolate"]
_METHODS = ("cubic", "geodesic", "decoupled")
_FURTHEST = 1e19


def _neighbours(kind: Any) -> list[Any]:
    """Three keys' velocities, then the logs and the durations of the two segments between."""
    return [vector("the velocities", kind.tangent_size)] * 5 + [scalar("the step")] * 2


def _evaluator(method: str, kind: Any) -> Kernel:
    def formula(row: Any, elapsed: Any, outside: str, what: str, *frame: str) -> Any:
        return getattr(curves.Curve(row, method, outside), what)(elapsed, *frame)

    segment = record("the keys", curves.Segment.example(kind, method))
    return Kernel("Spline", formula, segment, scalar("t"))


_straight_rows = group_kernel("Spline", curves.straight_row, value(), value(), number("the step"))
_finite = group_kernel("Spline", checked_tangent, tangent("the end velocity"))
_jacobi_step = PerGroup(
    lambda kind: Kernel(
        "Spline",
        lambda *x: curves.jacobi_velocity(kind, x[:3], x[3:5], x[5:]),
        *_neighbours(kind),
    )
)
_cubic_rows = PerGroup(
    lambda kind: Kernel(
        "Spline",
        lambda key, *x: curves.cubic_row(key, x[:3], x[3:5], x[5:7], x[7]),
        element("the keys", kind),
        *_neighbours(kind),
        scalar("whether a segment follows"),
    )
)
_evaluators = {method: PerGroup(partial(_evaluator, method)) for method in _METHODS}


def _key_velocities(keys: Any, steps: Array, end_velocities: Any) -> Array:
    """Solve for the velocities that make the acceleration continuous, by Jacobi's iteration."""
    chords = keys[1:].minus(keys[:-1], frame="body")
    backend, (chords, steps, *given) = unify([chords, steps, *(end_velocities or ())])
    xp, slopes = backend.xp, backend.xp.nan_to_num(chords / steps[..., None])
    first, last = slopes[:1], slopes[-1:]
    if given:
        first, last = (xp.broadcast_to(x, first.shape) + 0 * first for x in given)

    def jacobi_sweep(v: Array) -> tuple[Array, Array]:
        around = v[:-2], v[1:-1], v[2:], chords[:-1], chords[1:], steps[:-1], steps[1:]
        return xp.concatenate([first, _jacobi_step[keys](*around), last]), None

    # Each sweep gains one bit.
    return iterate(jacobi_sweep, xp.concatenate([first, slopes[1:], last]), 8 * slopes.itemsize)


def _cubic_table(keys: Any, steps: Array, velocities: Array) -> Array:
    backend, (chords, steps, v) = unify(
        [keys[1:].minus(keys[:-1], frame="body"), steps, velocities]
    )
    xp = backend.xp

    def next_of(x: Array) -> Array:
        return xp.concatenate([x[1:], x[-1:]])

    has_next = xp.concatenate([xp.ones_like(steps[1:]), 0 * steps[:1]])
    around = v[:-1], v[1:], next_of(v[1:]), chords, next_of(chords), steps, next_of(steps)
    return _cubic_rows[keys](keys._data[:-1], *around, has_next)


class Spline(Generic[G]):
    """A curve through keys (keys, ...) of any group, at increasing times (keys,).

    Integer times, such as nanoseconds, stay exact. Rates are per unit of time. Between two keys
    the curve goes the short way, so they must be less than a half turn apart.

    `method`:

    - `cubic` has continuous velocity and acceleration. `end_velocities` are those at the first
      and the last key, in the body frame. By default they are the mean ones of the end segments,
      as in SciPy's `RotationSpline`.
    - `geodesic` and `decoupled` join the keys as `ch.interpolate` does.

    `outside` says what a time beyond the keys gives: an `error`, the end key (`hold`), or the
    motion continued at its last velocity (`extrapolate`).

    >>> s = ch.Spline([0, 1, 3], SO3.about_z([0, 0.2, 0.6]))
    >>> s([0.5, 2]).angle().round(9)
    array([0.1, 0.4])
    >>> s.velocity(2, frame="body").round(9) + 0
    array([0. , 0. , 0.2])
    """

    def __init__(
        self,
        times: Array,
        keys: G,
        method: Method = "cubic",
        *,
        outside: Outside = "error",
        end_velocities: tuple[Array, Array] | None = None,
    ) -> None:
        one_of("method", method, _METHODS)
        one_of("outside", outside, ("error", "hold", "extrapolate"))
        if end_velocities is not None:
            end_velocities = _checked_ends(end_velocities, keys, method)
        self._intervals, self._keys = Intervals(as_times(times) + 0), keys
        self._method, self._outside, steps = method, outside, self._steps()
        is_cubic = method == "cubic"
        self._velocities = _key_velocities(keys, steps, end_velocities) if is_cubic else None
        self._table = self._new_table(steps)

    def _steps(self) -> Array:
        data = axis_first(self._keys, 0)
        steps = steps_between(self._intervals.times, len(data), "Spline")
        return along_first_axis(beside(steps, data), data)

    def _new_table(self, steps: Array) -> Array:
        """Pack each segment into a row."""
        keys, data = self._keys, self._keys._data
        if self._method == "cubic":
            return _cubic_table(keys, steps, self._velocities)
        return _straight_rows[keys](data[:-1], data[1:], steps, options=(self._method,))

    @classmethod
    def fit(cls, times: Array, samples: G, window: int, *, outside: Outside = "error") -> Self:
        """Make a cubic spline that passes near noisy samples (samples, ...) at times (samples,).

        Each key is a local quadratic fit to `window` samples, an odd number. A wider window removes
        more noise, and more of any motion that is quicker than it.

        >>> noisy = SO3.about_z([0.01, 0.09, 0.22, 0.29, 0.41])
        >>> ch.Spline.fit(np.arange(5), noisy, window=5).keys.angle().round(1)
        array([0. , 0.1, 0.2, 0.3, 0.4])
        """
        times = as_times(times)
        steps_between(times, len(axis_first(samples, 0)), "Spline.fit")
        keys, rates = smooth(times, samples, window, "body")
        first, last = (backend_of(rates).xp.nan_to_num(rates[i]) for i in (0, -1))
        return cls(times, samples._wrap(keys), outside=outside, end_velocities=(first, last))

    @property
    def times(self) -> Array:
        """The times (keys,) of the keys, as a new array."""
        return self._intervals.times + 0

    @property
    def keys(self) -> G:
        """The rotations or poses (keys, ...) that the curve passes through."""
        return self._keys

    def __call__(self, t: Array) -> G:
        """Return the values, of shape `t.shape + keys.shape[1:]`."""
        return self._keys._wrap(self._evaluate(t, "value"))

    def velocity(self, t: Array, *, frame: Frame) -> Array:
        """Return the angular velocities or twists (..., n) at times `t`, in this frame.

        Their batch shape is `t.shape + keys.shape[1:]`. They are in radians, and lengths, per unit
        of time.

        >>> ch.Spline([0, 2], SO3.about_z([0, 1])).velocity(0.5, frame="body").round(9) + 0
        array([0. , 0. , 0.5])
        """
        return self._evaluate(t, "velocity", frame)

    def acceleration(self, t: Array, *, frame: Frame) -> Array:
        """Return the time derivative (..., n) of `velocity` in the same frame.

        In the aligned frame, its linear part is the acceleration of the body's origin.

        >>> s = ch.Spline([0, 1, 2], SO3.about_z([0, 0, 1]))
        >>> s.acceleration(1, frame="body").round(9) + 0
        array([0., 0., 2.])
        """
        return self._evaluate(t, "acceleration", frame)

    def apply(self, t: Array, points: Array) -> Array:
        """Carry a cloud of points (N, d) along the curve, giving (..., N, d) for times (...).

        For points that each have their own time, as in a lidar sweep, use `s(t).apply(points)`.

        >>> s = ch.Spline([0, 2], SO3.about_z([0, 1]))
        >>> s.apply([0, 0.5, 1, 2], np.ones((100, 3))).shape
        (4, 100, 3)
        """
        return self(t)[..., None].apply(points)

    def _evaluate(self, t: Array, *options: str) -> Array:
        times, t = self._intervals.common(as_times(t))
        kernel = _evaluators[self._method][self._keys]
        table = following(self._new_table(self._steps()) if self._table is None else self._table, t)
        allowed = self._allowed(times, t)
        self._intervals.prepare_for(t)

        def evaluate(t: Array) -> Array:
            index = self._intervals.locate(times, t)
            elapsed = beside(t - times[index], table)
            if allowed is not None:
                elapsed = backend_of(elapsed).xp.where(allowed, elapsed, math.nan)
            elapsed = elapsed.reshape((*t.shape, *(1,) * (table.ndim - 2)))
            return kernel(take_rows(table, index), elapsed, options=(self._outside, *options))

        return in_chunks(evaluate, t, table)

    def _allowed(self, times: Array, t: Array) -> Array:
        """Refuse times that have no value. If they cannot be read, return where they have one."""
        is_bounded = self._outside == "error"
        low, high = (times[0], times[-1]) if is_bounded else (-_FURTHEST, _FURTHEST)
        if is_bounded and times.itemsize != t.itemsize and "float32" in f"{times.dtype}{t.dtype}":
            # The same end time, written in the other float type, may round to just outside.
            low, high = low - abs(low) * FLOAT32.eps, high + abs(high) * FLOAT32.eps
        if not is_free_to_read(times, t):
            return (t >= low) & (t <= high)
        if math.prod(t.shape) and not (low <= t.min() and t.max() <= high):
            values, low, high = (to_numpy(x) for x in (t, low, high))
            index = np.unravel_index(np.argmin((values >= low) & (values <= high)), values.shape)
            where = f" at index {', '.join(map(str, index))}" if index else ""
            hint = '; pass outside="hold" or "extrapolate"' * bool(np.isfinite(values[index]))
            cause = (
                f"is outside the keys, {low} to {high}{hint}" if is_bounded else "is out of range"
            )
            raise ValueError(f"Spline: the time{where}, {values[index]}, {cause}")
        return None

    def __repr__(self) -> str:
        keys, times = self._keys, self._intervals.times
        what = f"{type(keys).__name__} keys of shape {keys.shape}"
        return f"<{self._method} Spline through {what}, from {times[0]} to {times[-1]}>"

    def __getstate__(self) -> dict[str, Any]:
        curve = {"times": self._intervals.times, "keys": self._keys, "method": self._method}
        return curve | {"outside": self._outside, "velocities": self._velocities}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """The velocities are those at all keys, or else the constructor's `end_velocities`."""
        times, keys, rates = state["times"], state["keys"], state["velocities"]
        method, outside = state["method"], state["outside"]
        if rates is None or isinstance(rates, tuple):
            Spline.__init__(self, times, keys, method, outside=outside, end_velocities=rates)
        else:
            self._intervals, self._keys, self._velocities = Intervals(as_times(times)), keys, rates
            self._method, self._outside = method, outside
            self._table = self._new_table(self._steps())

    def _children(self) -> tuple[Any, ...]:
        return self._intervals.times, self._keys, self._velocities

    @classmethod
    def _from_children(cls, options: Any, times: Array, keys: G, velocities: Array) -> Self:
        """The leaves may have been changed, so the table is made from them when it is used."""
        spline = object.__new__(cls)
        spline._intervals, spline._keys, spline._table = Intervals(times), keys, None
        spline._velocities, (spline._method, spline._outside) = velocities, options
        return spline

    def _on_torch_flatten(self) -> None:
        if may_change_in_place(self._table):
            self._table = None


register_pytree(
    Spline,
    Spline._children,
    Spline._from_children,
    lambda s: (s._method, s._outside),
    on_torch_flatten=Spline._on_torch_flatten,
)


def _checked_ends(ends: Any, keys: Any, method: str) -> tuple[Array, Array]:
    if method != "cubic" or len(ends) != 2:
        raise ValueError("end_velocities must be a pair of tangent vectors, for a cubic spline")
    first, last = (_finite[keys](x) for x in unify([*ends, keys._data])[1][:2])
    return first, last
