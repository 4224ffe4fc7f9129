"""The causal orientation filter, fed live."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..engine.arrays import Array
from ..engine.kernel import Kernel
from ..formulas import strapdown
from ..formulas.attitude_model import GYRO, GYRO_BIAS
from ..formulas.operands import scalar, vector
from ..trajectories.clock import NS_PER_SECOND
from . import checks, clipping, filtering
from .agreement import FEWEST_WINDOWS, WINDOW_NS
from .blocks import BLOCK_NS, GYRO_ERRORS, ROTATION, Blocks, Readings, latest_readings
from .filtering import Filters, Result
from .orientation import Orientation, as_orientation, with_lost_samples, with_unobservable_errors

_propagate = Kernel(
    "orientation",
    strapdown.propagated_by_reading,
    ROTATION,
    GYRO_ERRORS,
    *(scalar("the step"), vector("gyro", 3), vector("the variances", 2)),
    *(scalar("the last step"), vector("the last gyro", 3)),
)


class _Latest(NamedTuple):
    """The last sample's estimate. Within its block, the next follows by the gyro alone."""

    time_ns: int
    step: Array
    gyro: Array
    wxyz: Array
    covariances: Callable[[], Array]  # whose last row, plus the drift, is this sample's
    drift_variance: float


class Tracker:
    """The causal orientation of one sensor, fed a sample or a block at a time, in constant memory.

    The results are those of `orientation(..., causal=True)`, however the samples are split.

    >>> tracker = ch.imu.Tracker()
    >>> for i in range(3):
    ...     now = tracker.update(i / 100, [0, 0, 1], [0, 0, 9.81])
    >>> now.rotations.log().round(6) + 0
    array([0.  , 0.  , 0.02])
    """

    def __init__(self) -> None:
        self._filters = filtering.priors(1)
        self._origin_ns: int | None = None
        self._latest_ns = np.zeros(0, np.int64)
        self._has_mag = False
        # The samples of the open block, after `_known` ones of the block before.
        self._open: list[Readings] = []
        self._known = 0
        self._recent: list[Readings] = []  # for the checks of units and axes
        self._history: clipping.History | None = None
        self._latest: _Latest | None = None

    def update(
        self, seconds: Any, gyro: Array = None, accel: Array = None, mag: Array = None
    ) -> Orientation:
        """Take one sample (3,) or several (N, 3), and return their `Orientation`, () or (N,).

        The arguments and their units are those of `orientation`. After an error, the tracker is as
        it was before the call.

        >>> ch.imu.Tracker().update([0, 0.01], [[0, 0, 0]] * 2, [[0, 0, 9.81]] * 2)
        <Orientation of shape (2,)>
        """
        if (new := checks.as_plain_sample(seconds, gyro, accel, mag, self._latest_ns)) is not None:
            result, self._latest_ns = self._advanced(new, mag is not None), new.times_ns
            return as_orientation(new.times_ns.reshape(()), result, (), None, self._has_mag)
        times, gyro, accel, mag, like = checks.as_arrays(seconds, gyro, accel, mag)
        if gyro.ndim != times.ndim + 1:
            raise ValueError(f"a Tracker follows one sensor, but gyro has the shape {gyro.shape}")
        new = Readings.of(times.reshape(-1), gyro, accel, mag)
        recent = np.concatenate([self._latest_ns, new.times_ns])
        checks.require_increasing(recent)
        if (kept := new.are_complete()).any():
            result = self._advanced(new.rows(kept), mag is not None)
        else:
            result = Result(
                np.zeros((0, 1, 4)), np.zeros((0, 1, 3)), partial(np.zeros, (0, 1, 3, 3))
            )
        self._latest_ns = recent[-1:]
        return as_orientation(
            times, with_lost_samples(result, kept), times.shape, like, self._has_mag
        )

    def _advanced(self, new: Readings, has_mag: bool) -> Result:
        origin = int(new.times_ns[0]) if self._origin_ns is None else self._origin_ns
        new = Readings(new.times_ns - origin, *new[1:])
        new, history = clipping.with_variances(new, self._history)
        self._check(new)
        self._history = history
        self._origin_ns, self._has_mag = origin, self._has_mag or has_mag
        latest, time = self._latest, int(new.times_ns[-1])
        if latest and len(new.times_ns) == 1 and latest.time_ns // BLOCK_NS == time // BLOCK_NS:
            result = self._propagated(new, latest)
        else:
            result = self._filtered(new)
        return with_unobservable_errors(result, new.gyro, self._has_mag)

    def _check(self, new: Readings) -> None:
        """Check the first samples, and those of the last few windows whenever one is full."""
        last = int(self._open[-1].times_ns[-1]) if self._open else -1
        if int(new.times_ns[-1]) // WINDOW_NS == last // WINDOW_NS:
            self._recent.append(new)
            return
        checks.require_plausible(readings := Readings.chained([*self._recent, new]))
        is_enough = readings.times_ns[-1] - readings.times_ns[0] >= FEWEST_WINDOWS * WINDOW_NS
        # Three samples show the rate, even if a pause follows.
        self._recent = [readings.rows(np.arange(len(readings.times_ns))[-3 if is_enough else 0 :])]

    def _filtered(self, new: Readings) -> Result:
        readings = Readings.chained([*self._open, new])
        blocks = Blocks(readings, self._known)
        (wxyz, biases, covariances), self._filters = filtering.causal(
            blocks, self._filters, self._has_mag
        )
        start = self._known + int(blocks.firsts[-1])
        self._known = min(start, 2)
        kept = np.arange(start - self._known, len(readings.times_ns))
        self._open = [readings.rows(kept)]
        self._open[0].mag[: self._known] = latest_readings(readings.mag)[kept[: self._known]]
        times = readings.times_ns
        step = np.array((times[-1] - times[-2]) / NS_PER_SECOND if len(times) > 1 else np.inf)
        self._latest = _Latest(int(times[-1]), step, new.gyro[-1], wxyz[-1].copy(), covariances, 0)
        rows = slice(-len(new.times_ns), None)
        return Result(wxyz[rows], biases[rows], lambda: covariances()[rows])

    def _propagated(self, new: Readings, last: _Latest) -> Result:
        time, values = int(new.times_ns[0]), self._filters.current.values
        step, gyro = np.array((time - last.time_ns) / NS_PER_SECOND), new.gyro[0]
        wxyz, drift = _propagate(
            last.wxyz, values[:, GYRO], step, gyro, new.clipping_variances[0], last.step, last.gyro
        )
        drift = last.drift_variance + drift.item()
        self._open.append(new)
        self._latest = _Latest(time, step, gyro, wxyz, last.covariances, drift)
        return Result(
            wxyz[None].copy(),
            values[None, :, GYRO_BIAS].copy(),
            lambda: last.covariances()[-1:] + drift * np.eye(3),
        )

    def __getstate__(self) -> dict[str, Any]:
        current, wide, test = self._filters
        return {
            "filter": current._asdict(),
            "wide_filter": wide and wide._asdict(),
            "test_filter": test and test._asdict(),
            "origin_ns": self._origin_ns,
            "latest_ns": self._latest_ns,
            "has_mag": self._has_mag,
            "open": [[*x] for x in self._open],
            "known": self._known,
            "unchecked": [[*x] for x in self._recent],
            "clipping": self._history
            and [[[*x] for x in self._history.recent], self._history.plateaus],
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        wide, test = (state[x] and _restored(state[x]) for x in ("wide_filter", "test_filter"))
        self._filters = Filters(_restored(state["filter"]), wide, test)
        self._origin_ns, self._latest_ns = state["origin_ns"], state["latest_ns"]
        self._has_mag, self._known = bool(state["has_mag"]), int(state["known"])
        self._open = [Readings.of(*x) for x in state["open"]]
        self._recent = [Readings.of(*x) for x in state["unchecked"]]
        history = state["clipping"]
        self._history = history and clipping.History(
            [Readings.of(*x) for x in history[0]], history[1]
        )
        self._latest = None


def _restored(fields: dict[str, Array]) -> Any:
    fresh = filtering.prior(1)
    estimate = fresh._replace(**fields)
    if [x.shape for x in estimate] != [x.shape for x in fresh]:
        raise ValueError("the tracker's filter has other states than this one")
    return estimate
