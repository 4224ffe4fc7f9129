"""Rotations and poses that best align two sets of vectors or points (Kabsch, Umeyama)."""

from __future__ import annotations

from typing import NamedTuple

from ..engine.arrays import Array, backend_of, detached, move_axis, take_along, unify
from ..engine.errors import InvalidItemError, batch_shape
from ..engine.kernel import Kernel
from ..engine.loops import total
from ..formulas import alignment
from ..formulas.operands import scalar, vector


class _Kernels:
    def __init__(self, d: int) -> None:
        pair = vector("source", d), vector("target", d), scalar("weights")
        both, sums = vector("the centres", 2 * d), vector("the correlation", d * d + 1)
        self.pair = Kernel("align", alignment.checked_pair, *pair)
        self.offsets = Kernel("align", alignment.offset_terms, *pair, both)
        self.moments = Kernel("align", alignment.moment_terms, *pair, both, both)
        self.best = Kernel("align", alignment.best_fit, sums, both, both)


_KERNELS = {d: _Kernels(d) for d in (2, 3)}
_total = Kernel("align", alignment.checked_total, scalar("the sum of the weights"))
_share = Kernel("align", alignment.share, scalar("weights"), *_total.operands)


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
    backend, (*given, pivots) = unify(
        [source, target, even if weights is None else weights, [0.0] * 2 * dimension]
    )
    source, target, shares = _points_first(given, dimension)
    try:
        if weights is not None:
            shares = _share(shares, backend.sum_rows(shares), invalid=invalid)
        samples, offsets = (source, target, shares), pivots
        if centre:
            # Measuring from the heaviest pair first, a distant origin costs no accuracy.
            if weights is not None:
                heaviest = shares.argmax(0)[None, ..., None]
                source, target = take_along(source, heaviest, 0), take_along(target, heaviest, 0)
            pivots = detached(backend.xp.concatenate([source[0], target[0]], -1))
            offsets = total(kernels.offsets, samples, pivots)
        sums = total(kernels.moments, samples, pivots, offsets)
        return Fit(*kernels.best(sums, pivots, offsets, options=(scaled,), invalid=invalid))
    except InvalidItemError:
        # These name the point or the set, rather than the sums that hold it.
        _total(kernels.pair(*given)[2].sum(-1))
        raise


def _points_first(given: list[Array], dimension: int) -> list[Array]:
    """Broadcast the two sets of points and the weights, and put their axis N first."""
    batch = batch_shape(_KERNELS[dimension].pair, [x.shape for x in given])
    shapes = [(*batch, dimension), (*batch, dimension), batch]
    broadcast = backend_of(given[0]).xp.broadcast_to
    return [
        move_axis(x if x.shape == shape else broadcast(x, shape), len(batch) - 1, 0)
        for x, shape in zip(given, shapes, strict=True)
    ]
