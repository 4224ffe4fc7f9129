"""Rotations and poses that best align two sets of vectors or points (Kabsch, Umeyama)."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from ..engine.arrays import (
    Array,
    backend_of,
    detached,
    is_free_to_read,
    move_axis,
    take_along,
    unify,
)
from ..engine.errors import InvalidItemError, batch_shape
from ..engine.kernel import Kernel
from ..engine.loops import total
from ..engine.program import Operand
from ..formulas import alignment
from ..formulas.element import Element
from ..formulas.linear import Mat, Vec
from ..formulas.operands import element, scalar, vector
from ..formulas.records import record
from ..formulas.so2 import Rotation2
from ..formulas.so3 import Rotation3


def _plain_or_not(terms: Callable[..., Any], *operands: Operand) -> dict[bool, Kernel]:
    return {
        plain: Kernel("align", partial(terms, plain=plain), *operands) for plain in (False, True)
    }


class _Kernels:
    def __init__(self, kind: type[Element]) -> None:
        d, exact_count = kind.dimension, scalar("the number of exact pairs")
        pair = vector("source", d), vector("target", d), scalar("weights")
        point, n = Vec.zero(d), kind.tangent_size
        pivots = record("the centres", alignment.Pair(point, point))
        centroids = record("the centres", alignment.CentroidSums(point, point, 0.0))
        moments = record("the correlation", alignment.MomentSums(Mat.zero(d, d), 0.0))
        error_sums = record("the sums", alignment.ErrorSums(0.0, 0.0, point, Mat.zero(n, n)))
        self.pair = Kernel("align", alignment.checked_pair, *pair)
        self.centroids = _plain_or_not(alignment.centroid_terms, *pair, pivots, exact_count)
        self.moments = _plain_or_not(alignment.moment_terms, *pair, pivots, centroids)
        self.best = Kernel("align", alignment.best_fit, moments, pivots, centroids)
        self.best_rotation = Kernel("align", alignment.best_rotation, moments, pivots, exact_count)
        self.error_terms = Kernel(
            "align", alignment.error_terms, *pair, element("the rotation", kind)
        )
        self.errors = Kernel("align", alignment.errors, error_sums, scalar("the count"))


_KERNELS = {2: _Kernels(Rotation2), 3: _Kernels(Rotation3)}
_WEIGHT_SUMS = record("the sum of the weights", alignment.WeightSums())
_weight_terms = Kernel("align", alignment.weight_terms, scalar("weights"))
_divisor = Kernel("align", alignment.weight_divisor, _WEIGHT_SUMS)
_normalized = Kernel("align", alignment.normalized_weight, scalar("weights"), _WEIGHT_SUMS)


class Fit(NamedTuple):
    """The stored numbers of the best rotation, and the rest of a similarity."""

    rotation: Array
    translation: Array
    scale: Array


def fit(
    source: Array,
    target: Array,
    weights: Array,
    dimension: int,
    *,
    centre: bool,
    scaled: bool = False,
    invalid: str,
) -> Fit:
    _, (source, target) = unify([source, target])
    if source.ndim < 2 or target.ndim < 2 or source.shape[-2] != target.shape[-2]:
        raise ValueError(
            f"align: source and target must both have shape (..., N, {dimension}), "
            f"not {tuple(source.shape)} and {tuple(target.shape)}"
        )
    if source.shape[-2] == 0:
        raise ValueError("align: there are no points")
    even, kernels = 1 / source.shape[-2], _KERNELS[dimension]
    _, (*given, zeros) = unify(
        [source, target, even if weights is None else weights, [0.0] * (2 * dimension + 1)]
    )
    source, target, fractions = _points_first(given, dimension)
    try:
        centroids, pivots, exact_count, is_plain = zeros, zeros[:-1], zeros[-1], True
        if weights is not None:
            weight_sums = total(_weight_terms, [fractions])
            counts = weight_sums[..., 1:]  # of the exact pairs, and of those of weight zero
            exact_count = counts[..., 0]
            fractions = _normalized(fractions, weight_sums, invalid=invalid)
            is_plain = is_free_to_read(fractions) and not counts.any()
        samples = source, target, fractions
        if centre:
            heaviest = _heaviest_pair(source, target, None if weights is None else fractions)
            pivots = detached(heaviest)
            centroids = total(kernels.centroids[is_plain], samples, pivots, exact_count)
        sums = total(kernels.moments[is_plain], samples, pivots, centroids)
        if not (is_plain or centre):
            pair = _heaviest_pair(source, target, fractions)
            return Fit(kernels.best_rotation(sums, pair, exact_count, invalid=invalid), None, None)
        return Fit(*kernels.best(sums, pivots, centroids, options=(scaled,), invalid=invalid))
    except InvalidItemError:
        # These name the point or the set, rather than the sums that hold it.
        kernels.pair(*given)
        _divisor(total(_weight_terms, _points_first(given, dimension)[2:]))
        raise


def fit_errors(
    rotation: Array, source: Array, target: Array, weights: Array, dimension: int
) -> tuple[Array, Array]:
    """Return the residual and sensitivity of a fit. A second pass keeps a small residual exact."""
    _, (*given, rotation) = unify([source, target, 1.0 if weights is None else weights, rotation])
    samples, kernels = _points_first(given, dimension), _KERNELS[dimension]
    sums = total(kernels.error_terms, samples, rotation)
    return kernels.errors(sums, float(len(samples[0])), invalid="nan")


def _heaviest_pair(source: Array, target: Array, fractions: Array) -> Array:
    """Return one pair of each set, side by side: without weights, the first."""
    if fractions is not None:
        place = fractions.argmax(0)[None, ..., None]
        source, target = take_along(source, place, 0), take_along(target, place, 0)
    return backend_of(source).xp.concatenate([source[0], target[0]], -1)


def _points_first(given: list[Array], dimension: int) -> list[Array]:
    """Broadcast the two sets of points and the weights, and put their axis N first."""
    batch = batch_shape(_KERNELS[dimension].pair, [x.shape for x in given])
    shapes = [(*batch, dimension), (*batch, dimension), batch]
    broadcast = backend_of(given[0]).xp.broadcast_to
    return [
        move_axis(x if x.shape == shape else broadcast(x, shape), len(batch) - 1, 0)
        for x, shape in zip(given, shapes, strict=True)
    ]
