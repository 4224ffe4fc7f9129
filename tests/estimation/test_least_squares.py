from types import SimpleNamespace

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
import scipy.sparse.linalg

from chasles import SE2, SE3, SO2, SO3
from chasles.estimation.least_squares import (
    Cauchy,
    GemanMcClure,
    Huber,
    Loss,
    Residual,
    levenberg_marquardt,
)
from chasles.formulas.operands import element, vector
from chasles.formulas.se2 import Pose2
from chasles.formulas.se3 import Pose3
from chasles.formulas.so2 import Rotation2
from chasles.formulas.so3 import Rotation3

POINT = vector("the point", 3)
MISS = Residual("miss", lambda g, a, b: g.apply(a) - b, [element("g", Pose3)], [POINT, POINT])


@pytest.mark.parametrize(
    ("G", "kind"), [(SO2, Rotation2), (SE2, Pose2), (SO3, Rotation3), (SE3, Pose3)]
)
def test_jacobians_of_a_relative_pose_match_the_closed_form(G, kind):
    g = element("g", kind)
    between = Residual("between", lambda a, b, m: m.between(a.between(b)).log(), [g, g], [g])
    a, b, m = G.random((3, 20), rng=0)
    error, jacobian = between.linearized(a._data, b._data, m._data)
    by_b = G.right_jacobian_inv((m.inv() @ a.inv() @ b).log())
    by_a = -by_b @ (b.inv() @ a).adjoint()
    assert jacobian == pytest.approx(np.concatenate([by_a, by_b], -1), abs=1e-12)
    assert error == pytest.approx(between.values(a._data, b._data, m._data), abs=1e-14)


@pytest.mark.parametrize("loss", [Loss(), Huber(2), Cauchy(2), GemanMcClure(2)])
def test_a_weight_is_the_slope_of_its_loss(loss):
    s = np.array([1e-3, 1, 3.9, 4.1, 100])
    assert loss.weight(s) == pytest.approx((loss(s + 1e-6) - loss(s - 1e-6)) / 2e-6, rel=1e-4)


def registration(a, b, loss, matrix=np.asarray):
    def normal_equations(g):
        r, j = MISS.linearized(g._data, a, b)
        w = loss.weight((r * r).sum(-1))
        return matrix(np.einsum("n,nik,nil->kl", w, j, j)), np.einsum("n,nik,ni->k", w, j, r)

    return SimpleNamespace(
        cost=lambda g: loss((MISS.values(g._data, a, b) ** 2).sum(-1)).sum() / 2,
        normal_equations=normal_equations,
        moved=lambda g, step: g @ SE3.exp(step),
    )


def points(rng):
    a, truth = rng.normal(size=(50, 3)), SE3.exp([1, -2, 0.5, 3, 2, 1])
    return a, truth.apply(a) + rng.normal(0, 0.05, a.shape), truth


def test_a_far_start_reaches_the_closed_form_with_either_solver(rng):
    a, b, _ = points(rng)

    def sparse(h, damping, right_side):
        return scipy.sparse.linalg.spsolve(h + scipy.sparse.diags_array(damping), right_side)

    dense = levenberg_marquardt(registration(a, b, Loss()), SE3.identity())
    problem = registration(a, b, Loss(), scipy.sparse.csc_array)
    other = levenberg_marquardt(problem, SE3.identity(), sparse)
    turn = SO3.nearest((b - b.mean(0)).T @ a)
    assert dense.converged
    assert dense.x.isclose(SE3.from_parts(turn, b.mean(0) - turn.apply(a.mean(0))), atol=1e-6)
    assert other.x.isclose(dense.x, atol=1e-9)


@pytest.mark.parametrize("loss", [Huber(0.2), Cauchy(0.2)])
def test_outliers_give_the_minimum_that_scipy_finds(loss, rng):
    a, b, truth = points(rng)
    b[:10] += rng.normal(0, 5, (10, 3))
    problem = registration(a, b, loss)
    found = levenberg_marquardt(problem, SE3.identity())
    best = scipy.optimize.minimize(lambda xi: problem.cost(truth @ SE3.exp(xi)), np.zeros(6))
    assert found.cost == pytest.approx(best.fun, rel=1e-7)
    assert found.x.distance(truth) < 0.06


def test_a_free_direction_an_early_stop_and_a_bad_start(rng):
    one = registration(np.zeros((1, 3)), np.ones((1, 3)), Loss())
    assert levenberg_marquardt(one, SE3.identity()).x.isclose(SE3.from_translation([1, 1, 1]))
    a, b, _ = points(rng)
    early = levenberg_marquardt(registration(a, b, Loss()), SE3.identity(), max_iterations=1)
    assert (early.converged, early.iterations) == (False, 1)
    with pytest.raises(ValueError, match="not finite at the start"):
        levenberg_marquardt(registration(a, b * np.nan, Loss()), SE3.identity())
