import numpy as np
import pytest

import chasles as ch
from chasles import SO3


def dots(figure):
    (trace,) = (trace for trace in figure.data if trace.mode == "markers")
    return np.stack([trace.x, trace.y, trace.marker.color], 1)


def test_a_dot_is_placed_by_the_axis_and_coloured_by_the_twist():
    r = SO3.about_z([0, 90], degrees=True) @ SO3.about_x(40, degrees=True)
    expected = [[0, 0, 40], [np.sqrt(2 / (1 + np.sqrt(0.5))), 0, 40]]
    np.testing.assert_allclose(dots(ch.plot.density(r, "x")), expected, atol=1e-9)


def test_uniform_rotations_fill_the_ellipse_evenly():
    x, y, _ = dots(ch.plot.density(ch.MatrixFisher(np.zeros((3, 3))))).T
    areas = np.sort(x**2 / 4 + y**2)
    np.testing.assert_allclose(areas, np.linspace(0, 1, len(x)), atol=0.03)


def test_a_function_shows_as_its_distribution_does():
    bottle = ch.MatrixFisher(20 * np.outer([1, 0, 0], [0, 0, 1]))
    spreads = [dots(ch.plot.density(x)).std(0) for x in (bottle, bottle.log_prob)]
    np.testing.assert_allclose(*spreads, rtol=0.06)


def test_bad_arguments():
    with pytest.raises(ValueError, match="index the batch"):
        ch.plot.density(ch.MatrixFisher(np.zeros((2, 3, 3))))
    with pytest.raises(ValueError, match="a log density"):
        ch.plot.density(lambda r: r.log())
