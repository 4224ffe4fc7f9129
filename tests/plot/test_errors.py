import numpy as np
import pytest

import chasles as ch
from chasles import SE3
from chasles.trajectories.positions import Positions

X = np.arange(101.0)
TRUTH = ch.Trajectory(SE3.from_translation(np.c_[X, 0 * X, 1e6 + 0.75 * X]), seconds=X)
LONG = ch.Trajectory(SE3.from_translation(1.02 * TRUTH.positions), seconds=X)


def test_the_figures_hold_the_errors():
    found = ch.compare(LONG, TRUTH, align="first")
    paths, absolute, ordered, relative = ch.plot.errors({"long": found}, distances=[10, 50])
    assert paths.layout.title.text.endswith("seen from −y")
    assert paths.layout.xaxis.title.text == "x (input units)"
    assert paths.layout.yaxis.title.text == "z − 1000000 (input units)"
    assert absolute.data[0].y == pytest.approx(0.025 * X, abs=1e-9)
    assert ordered.data[0].y[100] == pytest.approx(1.25)
    assert relative.data[0].x == ("10", "50")
    assert relative.data[0].median == pytest.approx([2, 2])


def test_figures_that_the_data_cannot_fill_are_left_out():
    points = Positions(TRUTH.times_ns, TRUTH.positions)
    assert len(ch.plot.errors(ch.compare(LONG, points))) == 3
    assert len(ch.plot.errors(ch.compare(LONG[:1], TRUTH))) == 3
    assert len(ch.plot.errors(ch.compare(LONG[::100], TRUTH))) == 3
    assert len(ch.plot.errors(ch.compare(ch.Trajectory(LONG.rotations), TRUTH))) == 2


def test_what_was_asked_for_is_not():
    with pytest.raises(ValueError, match="no two of"):
        ch.plot.errors(ch.compare(LONG, TRUTH), distances=[500])
    with pytest.raises(ValueError, match="consecutive"):
        ch.plot.errors(ch.compare(LONG, TRUTH), pairs="some")
    with pytest.raises(TypeError, match="not Trajectory"):
        ch.plot.errors(LONG)
