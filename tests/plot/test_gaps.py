import numpy as np
import pytest

import chasles as ch
from chasles import SE3, SO3
from chasles.io import Gyro

T = np.arange(100) / 100
LOST = (T > 0.495) & (T < 0.595)
SWING = np.sin(9 * T)[:, None] * [0, 0, 1, 1, 0, 0]


def pieces(trace):
    """Count the runs of points that a line joins."""
    known = np.isfinite(np.array(trace.y, float))
    return int((np.diff(known, prepend=False) & known).sum())


@pytest.mark.parametrize("how", ["missing", "hidden"])
def test_no_line_crosses_a_dropout_in_fast_motion(how, backend):
    xi = np.where(LOST[:, None], np.nan, SWING)
    tr = ch.Trajectory(SE3.exp(backend(xi), invalid="nan"), seconds=T)
    tr = tr[~LOST] if how == "missing" else tr
    moved = ch.Trajectory(SE3.random(rng=0) @ SE3.exp(SWING), seconds=T)
    path, positions, sphere, angles, rates = ch.plot.overview({"it": tr}, "zyx", axes="intrinsic")
    figures = [path, positions, sphere, angles, rates, *ch.plot.before_and_after(tr, tr, moved)]
    for figure in figures:
        lines = [x for x in figure.data if x.name in ("it", "it x", "trajectory")]
        assert {pieces(line) for line in lines} == {2}
    assert np.isfinite(rates.data[2].y).sum() == 90
    aligned, reference = (
        next(figures[5].select_traces({"name": x})) for x in ("trajectory", "reference")
    )
    np.testing.assert_allclose(aligned.x[:50], reference.x[:50], atol=1e-9)


def test_one_lost_frame_of_slow_motion_is_drawn_through():
    tr = ch.Trajectory(SO3.about_z(T), seconds=T)[T != 0.5]
    assert pieces(ch.plot.angles(tr, "zyx", axes="intrinsic").data[0]) == 1


def test_a_gyro_s_masked_or_missing_rates_are_not_drawn():
    times, rates = np.arange(100) * 10**7, 9 * SWING[:, :3]
    masked = np.ma.masked_equal(np.where(LOST[:, None], -9999, rates), -9999)
    for gyro in (Gyro(times, masked), Gyro(times[~LOST], rates[~LOST])):
        assert pieces(ch.plot.rates(gyro, frame="body").data[2]) == 2
