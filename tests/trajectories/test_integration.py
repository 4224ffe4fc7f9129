import jax
import numpy as np
import pytest

import chasles as ch
from chasles import SE2, SE3, SO2, SO3
from chasles.io import Gyro
from tests.support.backends import assert_close

TIMES_NS = 1403636579758555392 + np.arange(101) * 10**7
T = np.arange(101) / 100


def about_z(rates):
    return np.outer(rates, [0, 0, 1])


@pytest.mark.parametrize("method", ["hold", "midpoint", "magnus"])
def test_a_gyro_s_log(method, backend):
    gyro = Gyro(TIMES_NS, backend(about_z(0.246 + 0 * T)))
    found = ch.integrate(gyro, start=SO3.about_x(1.0), method=method)
    assert_close(found, SO3.about_x(1.0) @ SO3.about_z(0.246 * T))
    with pytest.raises(ValueError, match=r"more than a half turn.*nanoseconds"):
        ch.integrate(*gyro, frame="body", method=method)


@pytest.mark.parametrize("frame", ["body", "space", "aligned"])
@pytest.mark.parametrize("G", [SO2, SE2, SO3, SE3])
def test_a_half_turn_is_the_longest_step(G, frame, backend):
    rate = np.zeros(G.identity().log().size)
    rate[0], rate[3 if G is SE3 else 1 if G is SE2 else 9 :] = np.pi, 100

    def turn(last):
        return ch.integrate([0, 1, last], backend([rate] * 3), frame=frame, start=G.identity())

    assert_close(turn(2)[1].angle(), np.pi, 1e-12)
    with pytest.raises(ch.InvalidItemError, match="index 1: a step is more than a half turn"):
        turn(2.001)


@pytest.mark.parametrize(
    ("times", "rate", "cause"),
    [(T * 1000, 1, "milliseconds"), (T, 400, "degrees"), (T + (T > 0.5), 4, "50: .*missing")],
)
def test_the_likely_cause_is_named(times, rate, cause):
    with pytest.raises(ValueError, match=cause):
        ch.integrate(times, about_z(rate + 0 * T), frame="body", method="magnus")


def test_under_jit_a_step_too_far_is_nan():
    angles = jax.jit(lambda x: ch.integrate([0, 1, 9], x, frame="body").angle())(about_z([1.0] * 3))
    np.testing.assert_allclose(angles, [0, 1, np.nan])


def test_gaps_in_a_log_are_not_bridged_unasked(backend):
    def log(rates, lost):
        return Gyro(np.delete(TIMES_NS, lost), backend(np.delete(about_z(rates), lost, 0)))

    assert_close(ch.integrate(log(T, range(50, 60)))[-1].angle(), 0.5)
    for gyro in (log(T, range(30, 60)), log(9 * np.sin(9 * T), range(50, 60))):
        with pytest.raises(ValueError, match=r"gap after.*max_gap=0\.[13]1 "):
            ch.integrate(gyro)
    assert_close(ch.integrate(log(T, range(30, 60)), max_gap=0.31)[-1].angle(), 0.5)


def test_a_log_with_a_lost_sample_differentiates():
    def angle(speed):
        return ch.integrate(Gyro(np.delete(TIMES_NS, 50), speed * about_z([1] * 100)))[-1].angle()

    assert_close(jax.grad(angle)(0.5), 1, 1e-12)
    with pytest.raises(ValueError, match="max_gap"):
        jax.jit(angle)(0.5)


def test_bad_calls():
    gyro, masked = Gyro(TIMES_NS, about_z(T)), np.arange(101) == 7
    with pytest.raises(ValueError, match="body frame"):
        ch.integrate(gyro, frame="space")
    with pytest.raises(TypeError, match="frame="):
        ch.integrate(T, gyro.rates)
    with pytest.raises(TypeError, match="max_gap"):
        ch.integrate(T, gyro.rates, frame="body", max_gap=1)
    with pytest.raises(ValueError, match="repeated='first'"):
        ch.integrate(Gyro(TIMES_NS[[0, 1, 1]], gyro.rates[:3]))
    with pytest.raises(ValueError, match="index 7 is masked"):
        ch.integrate(Gyro(np.ma.array(TIMES_NS, mask=masked), gyro.rates))
    with pytest.raises(ValueError, match="index 7"):
        ch.integrate(np.ma.array(T, mask=masked), gyro.rates, frame="body")
    with pytest.raises(ValueError, match="index 7: NaN in the rates"):
        ch.integrate(Gyro(TIMES_NS, np.ma.array(gyro.rates, mask=about_z(masked))))
