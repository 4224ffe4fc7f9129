"""The filter and the smoother against one dense least-squares solution, on plain floats."""

import numpy as np
from numpy.testing import assert_allclose

from chasles.formulas import kalman
from chasles.formulas.linear import Mat, Vec


def array(m):
    return np.array([[*row] for row in m])


def test_the_smoother_equals_least_squares(rng):
    n, steps = 4, 5
    moves = rng.normal(size=(steps, n, n)) * (rng.random((steps, n, n)) < 0.6)
    looks, readings = rng.normal(size=(steps, n)), rng.normal(size=steps)
    sparse = [[{j: x for j, x in enumerate(row) if x} for row in move] for move in moves]
    x, p, forward = Vec.zero(n), Mat.identity(n), []
    for rows, look, reading in zip(sparse, looks, readings, strict=True):
        x = Vec(*(kalman.dot(row, x) for row in rows))
        p = kalman.propagate(rows, p, dict.fromkeys(range(n), 1.0))
        x, p, update = kalman.update(x, p, dict(enumerate(look)), reading, 1.0)
        forward.append((np.array([*x]), array(p), update))

    design = np.eye(n * (steps + 1) + steps, n * (steps + 1))
    for k in range(steps):
        design[n * (k + 1) : n * (k + 2), n * k : n * (k + 1)] = -moves[k]
        design[n * (steps + 1) + k, n * (k + 1) : n * (k + 2)] = looks[k]
    covariance = np.linalg.inv(design.T @ design)
    mean = covariance @ design[-steps:].T @ readings

    adjoint, information = Vec.zero(n), Mat.zero(n, n)
    for k in reversed(range(steps)):
        (x, p, update), own = forward[k], slice(n * (k + 1), n * (k + 2))
        assert_allclose(x + p @ [*adjoint], mean[own], atol=1e-10)
        assert_allclose(p - p @ array(information) @ p, covariance[own, own], atol=1e-10)
        back, look = kalman.transposed(sparse[k]), dict(enumerate(looks[k]))
        adjoint = kalman.adjoint_before(adjoint, look, update)
        adjoint = Vec(*(kalman.dot(row, adjoint) for row in back))
        information = kalman.propagate(
            back, kalman.information_before(information, look, update), {}
        )
