"""Choosing which samples of a long series to draw, by min-max decimation."""

from __future__ import annotations

import numpy as np

from ..engine.arrays import Array

MOST_POINTS = 4000


def peaks(score: Array, count: int) -> Array:
    """Split the samples into at most `count` runs, and return where each run's score is highest."""
    length = -(-len(score) // count)
    runs = -(-len(score) // length)
    padded = np.full(runs * length, -np.inf)
    np.fmax(score, -np.inf, out=padded[: len(score)])
    return padded.reshape(runs, length).argmax(1) + np.arange(runs) * length


def second_differences(values: Array) -> Array:
    """Return the squared norm (N,) of each row's second difference, which is large at a spike."""
    bend = np.diff(values, 2, axis=0)
    return np.pad(np.einsum("ij,ij->i", bend, bend), 1)[: len(values)]


def thinned(values: Array, most: int = MOST_POINTS) -> Array:
    """Return the indices of at most about `most` rows (N, k), apart from the edges of holes.

    Each short run keeps every column's extremes and its sharpest kink, so a spike survives.
    """
    if len(values) <= most:
        return np.arange(len(values))
    scores = [*values.T, *-values.T, second_differences(values)]
    edges = np.flatnonzero(np.diff(np.isnan(values).any(1)))
    edges = edges[evenly(len(edges), most)]
    kept = [peaks(score, most // len(scores)) for score in scores]
    return np.unique(np.concatenate([[0, len(values) - 1], edges, edges + 1, *kept]))


def evenly(length: int, most: int) -> Array:
    """Return at most `most` indices, from the first to the last."""
    return np.linspace(0, length - 1, min(length, most)).round().astype(int)
