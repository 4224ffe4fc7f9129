"""Means and medians along a batch axis. `formulas/averaging.py` has the methods."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, Literal, TypeAlias

from ..engine.arrays import (
    Array,
    backend_of,
    detached,
    may_be_differentiated,
    move_axis,
    take_along,
    unify,
)
from ..engine.errors import one_of
from ..engine.kernel import Kernel
from ..engine.loops import iterate, total
from ..formulas import averaging
from ..formulas.alignment import checked_total, checked_weight
from ..formulas.operands import scalar
from ..groups.generic import G, PerGroup, checked_group, fields, group_kernel, number, value
from ..groups.options import batch_axis

Axis: TypeAlias = int | tuple[int, ...] | None

_MOST_NEWTON_STEPS = 30
_MOST_MEDIAN_STEPS = 100

_sample, _weight, _extent = value("the samples"), number("the weights"), number("the extent")
_checked_weights = Kernel("mean", checked_weight, scalar("the weights"))
_checked_total = Kernel("mean", checked_total, scalar("the sum of the weights"))
_chordal_terms = group_kernel("mean", averaging.chordal_terms, _sample, _weight)
_chordal_sums = fields("the samples", averaging.ChordalSums.zero)
_chordal_mean = PerGroup(
    lambda kind: Kernel("mean", partial(averaging.chordal_mean, kind), _chordal_sums(kind))
)
_karcher_terms = group_kernel("mean", averaging.karcher_terms, _sample, _weight, value())
_karcher_sums = fields("the sums", averaging.KarcherSums.zero)
_karcher_step = group_kernel("mean", averaging.karcher_step, value(), _karcher_sums, _extent)
_median_cost = group_kernel("median", averaging.median_cost_term, _sample, _weight, value())
_distances = group_kernel("median", averaging.distance_if_weighted, _sample, _weight, value())
_median_terms = group_kernel("median", averaging.median_terms, _sample, _weight, value(), _extent)
_median_sums = fields("the sums", averaging.MedianSums.zero)
_median_steps = group_kernel("median", averaging.median_steps, value(), _median_sums, _extent)
_converged = {
    name: group_kernel(name, averaging.require_converged, value(), number("the last step"))
    for name in ("mean", "median")
}


def weighted_samples(g: Any, weights: Array, axis: Axis) -> tuple[Array, Array]:
    """Return the samples along one first axis, and weights beside them that sum to one."""
    axes = _batch_axes(axis, checked_group(g).ndim)
    data = _merged_first(g._data, axes)
    count, column = data.shape[0], (data.shape[0], *(1,) * (data.ndim - 2))
    if not count:
        raise ValueError("there is no mean of no samples")
    backend, (data, fractions) = unify([data, 1 / count if weights is None else weights])
    if weights is None:
        return data, backend.xp.broadcast_to(fractions, column)
    shape, along = tuple(fractions.shape), tuple([g.shape[i] for i in axes])
    fits = len(shape) == g.ndim and all([a in (1, b) for a, b in zip(shape, g.shape, strict=True)])
    if not fits and shape != along:
        shapes = f"{along} or {g.shape}" if g.ndim > len(axes) else along
        raise ValueError(f"weights must have shape {shapes}, not {shape}")
    fractions = _checked_weights(fractions)
    if shape == along:
        fractions = fractions.reshape(column)
    else:
        fractions = _merged_first(backend.xp.broadcast_to(fractions, g.shape), axes)
    return data, fractions / _checked_total(backend.sum_rows(fractions))


def _batch_axes(axis: Axis, ndim: int) -> list[int]:
    listed = range(ndim) if axis is None else axis if isinstance(axis, (tuple, list)) else [axis]
    axes = sorted([batch_axis(i, ndim) for i in listed])
    if len(set(axes)) < len(axes):
        raise ValueError(f"an axis is repeated in {axis}")
    return axes


def _merged_first(x: Array, axes: list[int]) -> Array:
    for place, axis in enumerate(axes):
        x = move_axis(x, axis, place)
    n = len(axes)
    return x if n == 1 else x.reshape((math.prod(x.shape[:n]), *x.shape[n:]))


def _chordal(g: Any, samples: tuple[Array, Array]) -> tuple[Array, Array]:
    return _chordal_mean[g](total(_chordal_terms[g], samples))


def _solved(
    g: Any, samples: Any, search_step: Any, newton_step: Any, limit: int, what: str
) -> Array:
    """Iterate from the chordal mean, without derivatives.

    Two Newton steps at the answer then carry the exact ones, by the implicit function theorem.
    """
    fixed = detached(samples[0]), detached(samples[1])
    start, extent = _chordal(g, fixed)
    result = iterate(partial(search_step, g, fixed, extent), start, limit)
    for _ in range(2 if may_be_differentiated(result) else 1):
        result, is_unconverged = newton_step(g, samples, extent, result)
    return _converged[what][g](result, is_unconverged)


def _mean_step(g: Any, samples: Any, extent: Array, mean: Array) -> tuple[Array, Array]:
    return _karcher_step[g](mean, total(_karcher_terms[g], samples, mean), extent)


def karcher_mean(g: Any, samples: tuple[Array, Array]) -> Array:
    return _solved(g, samples, _mean_step, _mean_step, _MOST_NEWTON_STEPS, "mean")


def mean(
    g: G, weights: Array = None, axis: Axis = 0, method: Literal["karcher", "chordal"] = "karcher"
) -> G:
    """Average along a batch axis, a tuple of them, or all of them for `axis=None`.

    `weights` has the shape of those axes, or that of `g`, in which any length may be 1.

    - `karcher` is the value from which the samples' weighted logs sum to zero. For rotations it
      has the least sum of squared angles, and is unique if they lie within π/2 of some rotation.
    - `chordal` is nearest to the mean matrix: quicker, and much the same for close samples. A
      scale is averaged apart, by its log.

    It is an error if there is no single mean, or if the search for it does not converge. A sample
    with weight zero may be NaN.

    >>> ch.mean(SO2.from_angle([160, -170], degrees=True)).as_angle(degrees=True).round(9)
    np.float64(175.0)
    """
    one_of("method", method, ("karcher", "chordal"))
    samples = weighted_samples(g, weights, axis)
    return g._wrap(karcher_mean(g, samples) if method == "karcher" else _chordal(g, samples)[0])


def _median_candidates(g: Any, samples: Any, extent: Array, centre: Array) -> tuple[Array, Array]:
    return _median_steps[g](centre, total(_median_terms[g], samples, centre, extent), extent)


def _pick(items: Array, index: Array) -> Array:
    """Take items[index[...], ..., :], one for each place in the batch."""
    return take_along(items, index[None, ..., None], 0)[0]


def _median_search_step(g: Any, samples: Any, extent: Array, centre: Array) -> tuple[Array, Array]:
    """Try several steps and the nearest sample, where the cost has a corner, and keep the best."""
    xp, (data, fractions) = backend_of(centre).xp, samples
    steps, is_unconverged = _median_candidates(g, samples, extent, centre)
    nearest = _pick(data, _distances[g](data, fractions, centre).argmin(0))
    candidates = xp.concatenate([move_axis(steps, -2, 0), nearest[None]])
    costs = xp.stack([total(_median_cost[g], samples, candidate) for candidate in candidates])
    # Close to the answer the costs tie in rounding, and only Newton's step still makes progress.
    slack = 32 * xp.finfo(costs.dtype).eps * (costs[:1] + extent)
    costs = xp.concatenate([costs[:1] - slack, costs[1:]])
    best = _pick(candidates, xp.where(costs == costs, costs, xp.inf).argmin(0))
    return xp.where(is_unconverged[..., None] > 0, best, centre), is_unconverged


def _median_newton_step(g: Any, samples: Any, extent: Array, centre: Array) -> tuple[Array, Array]:
    steps, is_unconverged = _median_candidates(g, samples, extent, centre)
    return steps[..., 0, :], is_unconverged


def _median(g: Any, weights: Array, axis: Axis) -> Any:
    samples = weighted_samples(g, weights, axis)
    return g._wrap(
        _solved(g, samples, _median_search_step, _median_newton_step, _MOST_MEDIAN_STEPS, "median")
    )


def median(g: G, weights: Array = None, axis: Axis = 0) -> G:
    """Return the rotation with the least weighted sum of angles to the samples.

    Outliers hardly move it. For poses, the position has the least sum of distances, found apart
    so that the unit of length does not matter, and so is a scale. The arguments and errors are
    those of `mean`.

    >>> ch.median(SO2.from_angle([0.1, 0.2, 0.3, 0.25, 3]))
    SO2.from_angle(0.25)
    """
    return checked_group(g)._from_factors([_median(x, weights, axis) for x in g._factors()])
