"""The errors of a series, measured at each scale of time.

A tracker's errors are part jitter and part drift. Their Haar wavelet coefficients are nearly
independent (Wornell, 1996), so weighing each scale by its own measured size whitens any mixture.
Errors have the shape (samples, channels, 3), with a channel for turns and one for positions.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from ..engine.arrays import Array

# A sample is a glitch if it is this many usual distances from its neighbours, or from all the rest.
GLITCH = 5.0
_NEIGHBOURS = 4
# A scale with fewer coefficients than this is too much absorbed by a fit to be measured alone.
_FEWEST_COEFFICIENTS = 8
# The geometric mean of χ² with three degrees of freedom.
_CHI2_GEOMETRIC_MEAN = 2.074


def lengths(vectors: Array) -> Array:
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))


def median(x: Array, axis: int = 0) -> Array:
    """Return the upper median, several times sooner than `np.median` on short arrays."""
    return np.partition(x, x.shape[axis] // 2, axis).take(x.shape[axis] // 2, axis)


def running_median(x: Array, reach: int) -> Array:
    """Return the median of the samples within `reach`. At the ends, the window stops moving."""
    size = min(2 * reach + 1, len(x))
    firsts = np.clip(np.arange(len(x)) - reach, 0, len(x) - size)
    return median(x[firsts[:, None] + np.arange(size)], 1)


def trimmed_rms(errors: Array) -> Array:
    """Return the root mean square along the last axis, less the worst fifth."""
    kept = errors.shape[-1] - errors.shape[-1] // 5
    return np.sqrt(np.partition(errors**2, kept - 1, axis=-1)[..., :kept].mean(-1))


class Haar:
    """The orthonormal Haar transform of any number of samples: their sum, then ever finer steps."""

    def __init__(self, count: int) -> None:
        levels, start, stop = [], np.array([0]), np.array([count])
        while len(start):
            middle = (start + stop) // 2
            levels.append(np.stack([start, middle, stop]))
            start, stop = np.append(start, middle), np.append(middle, stop)
            start, stop = start[stop - start > 1], stop[stop - start > 1]
        counts = [1, *(level.shape[1] for level in levels)]
        if counts[-1] < counts[-2]:
            counts[-2:] = [sum(counts[-2:])]
        self.counts = np.array(counts)
        self.level = np.repeat(np.arange(len(counts)), counts)
        self._borders = np.concatenate([np.array([[0], [count], [count]]), *levels], axis=1)
        # When each coefficient happens, from 0 to 1, and how much each level says of the errors.
        self.moments = self._borders[1] / (count + 1)
        self.shares = np.minimum(np.append(0, counts[1:]), _FEWEST_COEFFICIENTS)
        self.shares = self.shares / self.shares.sum()
        left, right = np.diff(self._borders, axis=0)[:, 1:]
        norm = np.sqrt(left * right / (left + right))
        self._left, self._right = np.append(count**-0.5, norm / left), np.append(0, norm / right)

    def __call__(self, x: Array) -> Array:
        sums = np.zeros((len(x) + 1, x[0].size))
        np.cumsum(x.reshape(len(x), -1), axis=0, out=sums[1:])
        start, middle, stop = sums[self._borders]
        steps = (middle - start) * self._left[:, None] - (stop - middle) * self._right[:, None]
        return steps.reshape(x.shape)

    def means(self, x: Array) -> Array:
        """Average over the coefficients of each level."""
        return (np.add.reduceat(x, np.cumsum(self.counts) - self.counts).T / self.counts).T

    def sizes(self, coefficients: Array, floors: Array) -> Array:
        """Return a robust standard deviation (levels, channels), from the geometric mean."""
        squares = lengths(coefficients) ** 2 + floors**2
        return np.sqrt(np.exp(self.means(np.log(squares))) / _CHI2_GEOMETRIC_MEAN)


haar = lru_cache(maxsize=32)(Haar)


class Noise:
    """A noise model measured from one set of errors. Nothing below `floors` (channels,) counts.

    With `drifts`, the errors may go on growing at scales too slow to measure.
    """

    def __init__(self, errors: Array, floors: Array, drifts: bool = True) -> None:
        self._floors, self._most_growth = floors, 2 if drifts else 1
        smooth = running_median(errors, _NEIGHBOURS)
        jitter = median(lengths(np.diff(errors, axis=0))) + floors
        is_brief = lengths(errors - smooth) > GLITCH * jitter
        self._despiked = np.where(is_brief[..., None], smooth, errors)
        far = lengths(errors - median(errors))
        self.kept = ~(is_brief | (far > GLITCH * (median(far) + floors))).any(-1)
        if 2 * self.kept.sum() < len(errors):
            self.kept[:] = True
        self._haar = transform = haar(int(self.kept.sum()))
        coefficients = transform(errors[self.kept])
        sizes = self._extrapolated(transform.sizes(coefficients, floors))
        self._sizes = sizes[transform.level, :, None, None]
        self._decorrelation = self._inverse_root(coefficients / self._sizes[..., 0])
        # A tracker's filter distorts quick motion without adding to the errors there. So the
        # weights go only a third of the way from plain least squares to whitening, in the exponent.
        self.level_weights = (self._sizes / sizes[min(2, len(sizes) - 1), :, None, None]) ** (4 / 3)
        self.moments = transform.moments

    def whitened(self, x: Array) -> Array:
        """Turn errors or their Jacobians (samples, channels, 3, n) into independent unit ones."""
        unit = self._haar(x[self.kept]) / self._sizes
        return (self._decorrelation @ unit.reshape(len(unit), -1, x.shape[-1])).reshape(unit.shape)

    def misfit(self) -> Array:
        """Return the log of each channel's error, averaged over the scales of time."""
        transform = haar(len(self._despiked))
        logs = np.log(transform.sizes(transform(self._despiked), self._floors))
        return transform.shares @ logs

    def _extrapolated(self, sizes: Array) -> Array:
        """From one level to the next coarser, jitter stays as it is, and a random walk doubles."""
        for i in reversed(range(len(sizes) - 1)):
            finer = sizes[i + 1 : i + 4]
            growth = (finer[0] / finer[-1]) ** (1 / max(len(finer) - 1, 1))
            growth = np.minimum(growth, self._most_growth)
            is_few = self._haar.counts[i] < _FEWEST_COEFFICIENTS
            sizes[i] = np.maximum(sizes[i], finer[0] * (growth if is_few else 1))
        return sizes

    def _inverse_root(self, unit: Array) -> Array:
        """Decorrelate the axes and channels, by their covariance shrunk towards the identity."""
        unit = (unit / np.maximum(lengths(unit) / GLITCH, 1)[..., None]).reshape(len(unit), -1)
        transform, sample_weight = self._haar, 0.9 * len(unit) / (len(unit) + unit.shape[1] ** 2)
        shape = (unit.T * (transform.shares / transform.counts)[transform.level]) @ unit
        shape = sample_weight * shape + (1 - sample_weight) * np.eye(len(shape))
        return np.linalg.inv(np.linalg.cholesky(shape))
