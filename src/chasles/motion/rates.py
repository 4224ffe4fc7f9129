"""From samples to velocities, and back."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..engine.arrays import Array, backend_of, beside, to_numpy, unify
from ..engine.errors import InvalidItemError, one_of
from ..engine.kernel import Kernel
from ..engine.times import as_times
from ..formulas import rates as formulas
from ..formulas.element import FRAMES, checked_tangent
from ..formulas.operands import scalar
from ..groups.generic import (
    Maker,
    PerGroup,
    axis_first,
    checked_group,
    group_kernel,
    tangent,
    value,
)
from ..groups.group import Group
from ..groups.options import Frame
from ..groups.se3 import SE3
from ..groups.so2 import SO2
from ..groups.so3 import SO3
from .series import PRODUCTS
from .smoothing import smooth
from .times import along_first_axis, steps_between


class _Stencil:
    """A formula of a few neighbouring samples, the steps between them, and a place among them."""

    def __init__(self, name: str, formula: Callable[..., Any], sample: Maker) -> None:
        def kernel(size: int, kind: Any) -> Kernel:
            def unpack(*x: Any) -> Any:
                return formula(kind, x[:size], x[size : 2 * size - 1], *x[2 * size - 1 :])

            return Kernel(name, unpack, *[sample(kind)] * size, *[scalar("the step")] * (size - 1))

        self.kernels = {size: PerGroup(partial(kernel, size)) for size in (2, 3, 4)}

    def along(
        self, group: Any, samples: Array, steps: Array, size: int, places: int, *options: Any
    ) -> list[Array]:
        """Use the middle place in every window, and the others in the first and the last."""
        kernel, windows = self.kernels[size][group], len(samples) - size + 1
        steps, middle = along_first_axis(beside(steps, samples), samples), (places - 1) // 2
        parts = []
        for place in range(places):
            first = windows - 1 if place > middle else 0
            count = windows if place == middle else 1
            operands = [samples[first + i : first + i + count] for i in range(size)]
            operands += [steps[first + i : first + i + count] for i in range(size - 1)]
            parts.append(kernel(*operands, options=(place, *options)))
        return parts


_velocity = _Stencil("velocity", lambda kind, *x: formulas.sample_velocity(*x), value())
_increments = _Stencil(
    "integrate",
    lambda kind, *x: formulas.step_of(kind, formulas.increment(kind, *x), x[-1]),
    tangent("the rates"),
)
_check_rates = group_kernel("integrate", checked_tangent, tangent("the rates"))
_change_frame = group_kernel(
    "change_frame",
    lambda xi, g, source, target: g.to_frame(target) @ (g.from_frame(source) @ xi),
    tangent("the tangent vector"),
    value(),
)


def change_frame(xi: Array, g: Group, *, source: Frame, target: Frame) -> Array:
    """Express velocities, or other tangent vectors (..., n) at `g`, in another frame.

    `source` and `target` are each "body", "space" or "aligned", as in `SE3.plus`.

    >>> r = SO3.about_x(90, degrees=True)
    >>> ch.change_frame([0, 0, 1], r, source="space", target="body") + 0
    array([0., 1., 0.])
    """
    return _change_frame[checked_group(g)](xi, g._data, options=(source, target))


def scaled_turns(rates: Array, angular: int, factor: float) -> Array:
    """Multiply the first `angular` entries of rates (..., n), as between radians and degrees."""
    return backend_of(rates).xp.concatenate(
        [rates[..., :angular] * factor, rates[..., angular:]], -1
    )


def velocity(
    times: Array, g: Group, *, frame: Frame, window: int | None = None, degrees: bool = False
) -> Array:
    """Estimate the angular velocity or twist (samples, ..., n) of a series `g` (samples, ...).

    - `times` (samples,) must increase, and may be uneven. The result is per unit of these times.
    - `frame` is that of the result: "body", "space" or "aligned".
    - `window`, an odd number of samples, smooths by a local quadratic fit, like a Savitzky–Golay
      filter.
    - `degrees` gives the angular part in degrees instead of radians.

    Neighbours must be less than a half turn apart. The finite differences are accurate to second
    order, also at the ends. Without a window, a steady screw motion comes out exact. With one, a
    steady spin with the origin on a straight line does.

    >>> t = np.array([0, 0.1, 0.3, 0.4])
    >>> ch.velocity(t, SO2.from_angle(t**2), frame="body").round(9) + 0
    array([[0. ],
           [0.2],
           [0.6],
           [0.8]])
    """
    if degrees:
        rates = velocity(times, g, frame=frame, window=window)
        return scaled_turns(rates, g._kernels.kind.angular_size(), 180 / np.pi)
    data, times = axis_first(g, 0), as_times(times)
    steps = steps_between(times, len(data), "velocity")
    if window is not None:
        return smooth(times, g, window, frame)[1]
    size = min(3, len(data))
    parts = _velocity.along(g, data, steps, size, size, frame)
    return backend_of(parts[0]).xp.concatenate(parts)


def velocity_in_windows(
    times: Array, g: Group, firsts: Array, size: int, place: int, frame: Frame
) -> Array:
    """Return the velocity at one place in each window of 2 or 3 samples that starts at `firsts`."""
    samples = [g._data[firsts + i] for i in range(size)]
    steps = [beside(times[firsts + i + 1] - times[firsts + i], g._data) for i in range(size - 1)]
    return _velocity.kernels[size][g](*samples, *steps, options=(place, frame))


def integrate_rates(times: Array, rates: Array, frame: Frame, start: Any, method: str) -> Any:
    """Do the work of `ch.integrate` on arrays."""
    one_of("frame", frame, FRAMES)
    one_of("method", method, ("hold", "midpoint", "magnus"))
    times, known = as_times(times), [] if start is None else [checked_group(start)._data]
    _, (rates, *_) = unify([rates, *known])
    # The times may give the library, but only as booleans, which give no float type.
    backend, (rates, _) = unify([rates, times[:0] > 0 if times.ndim else 0])
    if rates.ndim < 2 or (start is None and rates.shape[-1] not in (1, 3, 6)):
        raise ValueError(
            f"integrate: rates must have shape (samples, ..., n), not {tuple(rates.shape)}"
        )
    steps = steps_between(times, len(rates), "integrate", at_least=1)
    groups: dict[int, Any] = {1: SO2, 3: SO3, 6: SE3}
    start = groups[rates.shape[-1]].identity(like=rates) if start is None else start.like(rates)
    # Checking the first rate also finds the batch shape that the rates and the start share.
    batch = start.plus(0 * _check_rates[start](rates[:1])[0], frame="body").shape
    rates = rates.reshape((len(rates), *(1,) * (len(batch) + 2 - rates.ndim), *rates.shape[1:]))
    rates = backend.xp.broadcast_to(rates, (len(rates), *batch, rates.shape[-1]))
    size, parts = min(4 if method == "magnus" else 2, len(rates)), []
    try:
        if size > 1:
            parts = _increments.along(start, rates, steps, size, size - 1, method, frame)
    except InvalidItemError as error:
        _check_rates[start](rates)  # This names the sample, rather than a window that holds it.
        if error.cause != formulas.TOO_FAR:
            raise
        omega = rates[..., : start._kernels.kind.angular_size()]
        omega = omega[:-1] if method == "hold" else (omega[:-1] + omega[1:]) / 2
        raise _too_far(error, steps, omega) from None
    return start._wrap(PRODUCTS[frame][start](start.broadcast_to((1, *batch))._data, parts))


def _too_far(error: InvalidItemError, steps: Array, omega: Array) -> InvalidItemError:
    """Name the first step that turns too far at the mean rates `omega`, and the likely reason."""
    steps, omega = (to_numpy(x).astype(float) for x in (steps, omega))
    turns = np.linalg.norm(omega, axis=-1) * along_first_axis(steps, omega)
    first = np.minimum(turns, np.pi * (1 + 1e-6)).argmax()
    index = tuple(map(int, np.unravel_index(first, turns.shape)))
    step, usual = steps[index[0]], np.median(steps)
    if usual >= 1:
        unit = "nanoseconds" if usual >= 1e5 else "milliseconds, microseconds or sample numbers"
        why = f"are the times in {unit}, and the rates per second?"
    elif step > 5 * usual:
        why = "are samples missing there?"
    else:
        why = "are the rates in degrees?"
    message = (
        f"integrate at index {', '.join(map(str, index))}: {error.cause}, at about "
        f"{turns[index] / step:.3g} rad per unit of time for {step:.6g} units: {why}"
    )
    return InvalidItemError(message, error.cause, index)
