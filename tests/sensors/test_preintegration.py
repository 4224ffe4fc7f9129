import gtsam
import jax
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import chasles as ch
from chasles import SE3, SO3
from chasles.imu import preintegrate
from tests.support.backends import as_numpy
from tests.support.imu import by_hand, sensed

NOISE = {"gyro_noise": 1e-3, "accel_noise": 2e-2}
methods = pytest.mark.parametrize("method", ["hold", "midpoint"])


@pytest.fixture
def samples(rng):
    t = np.cumsum(rng.uniform(0.005, 0.015, 60))
    return t, rng.normal(size=(60, 3)) + 2, rng.normal(size=(60, 3)) + np.array([0, 0, 9])


def difference(a, b):
    turn = a.rotation.minus(b.rotation, frame="body")
    return np.concatenate([turn, a.velocity - b.velocity, a.position - b.position], -1)


def test_it_agrees_with_gtsam(samples):
    t, gyro, accel = samples
    settings = gtsam.PreintegrationParams.MakeSharedU(9.80665)
    settings.setGyroscopeCovariance(np.eye(3) * 1e-3**2)
    settings.setAccelerometerCovariance(np.eye(3) * 2e-2**2)
    settings.setIntegrationCovariance(np.zeros((3, 3)))
    biases, change = np.array([[0.1, 0.2, -0.1], [0.01, 0.03, -0.02]]), np.full(3, 0.01)
    theirs = gtsam.PreintegratedImuMeasurementsManifold(
        settings, gtsam.imuBias.ConstantBias(*biases)
    )
    for a, w, dt in zip(accel, gyro, np.diff(t), strict=False):
        theirs.integrateMeasurement(a, w, dt)
    ours = preintegrate(*samples, accel_bias=biases[0], gyro_bias=biases[1], method="hold", **NOISE)
    assert_allclose(ours.rotation.as_matrix(), theirs.deltaRij().matrix(), atol=1e-13)
    assert_allclose(
        [ours.velocity, ours.position], [theirs.deltaVij(), theirs.deltaPij()], atol=1e-13
    )
    # GTSAM puts the position before the velocity, and both along the axes at the end.
    convert = np.eye(9)[[0, 1, 2, 6, 7, 8, 3, 4, 5]]
    convert[3:6, 6:] = convert[6:, 3:6] = ours.rotation.as_matrix().T
    assert_allclose(convert @ ours.covariance @ convert.T, theirs.preintMeasCov(), atol=1e-17)

    pose, velocity = SE3.exp([0.3, 1, -1, 4, 5, 6]), np.array([1.0, -2, 3])
    state = gtsam.NavState(gtsam.Pose3(pose.as_matrix()), velocity)
    expected = theirs.predict(state, gtsam.imuBias.ConstantBias(*biases + change))
    pose, velocity = ours.corrected(change, change).predict(pose, velocity)
    assert_allclose(pose.as_matrix(), expected.pose().matrix(), atol=1e-12)
    assert_allclose(velocity, expected.velocity(), atol=1e-12)


@methods
def test_the_bias_jacobian_equals_differences(samples, method):
    h = np.eye(6) * 1e-6
    up, down = (
        preintegrate(*samples, gyro_bias=x[:, :3], accel_bias=x[:, 3:], method=method)
        for x in (h, -h)
    )
    result = preintegrate(*samples, method=method)
    assert_allclose(result.bias_jacobian, difference(up, down).T / 2e-6, atol=1e-8)
    assert result.covariance is None


@methods
def test_the_covariance_is_that_of_noisy_runs(rng, samples, method):
    t, (_, gyro, accel) = np.arange(60) / 100, samples
    noise = rng.normal(size=(2, 60, 3000, 3)) * 10
    noisy = preintegrate(
        t, gyro[:, None] + noise[0] * 1e-3, accel[:, None] + noise[1] * 2e-2, method=method
    )
    clean = preintegrate(t, gyro, accel, method=method, **NOISE)
    white = np.linalg.solve(np.linalg.cholesky(clean.covariance), difference(noisy, clean).T)
    assert_allclose(np.cov(white), np.eye(9), atol=0.1)


def test_midpoint_is_of_second_order():
    def miss(count):
        t = np.linspace(0, 1, count)
        circle = preintegrate(t, [[0, 0, 2]] * count, [[-4, 0, 0]] * count)
        return np.linalg.norm(circle.position - [np.cos(2) - 1, np.sin(2) - 2, 0])

    assert 3.9 < miss(51) / miss(101) < 4.1


@methods
def test_keyframes_split_the_motion_without_loss(samples, method):
    t = samples[0]
    parts = preintegrate(*samples, keyframes=t[[0, 7, 8, 59]], method=method, **NOISE)
    for i, rows in enumerate([slice(8), slice(7, 9), slice(8, 60)]):
        alone = preintegrate(*(x[rows] for x in samples), method=method, **NOISE)
        assert_allclose(difference(parts, alone)[i], 0, atol=1e-7)
        assert_allclose(parts.covariance[i], alone.covariance, atol=1e-11)


def test_keyframes_between_samples_and_on_a_log_s_own_clock():
    log = ch.imu.ImuLog(
        1_700_000_000 * 10**9 + np.arange(101) * 10**7,
        np.tile([0, 0, 1.0], (101, 1)),
        np.tile([0, 0, 2.0], (101, 1)),
    )
    result = preintegrate(log, keyframes=1.7e9 + np.array([0.125, 0.126953125, 1]))
    assert_allclose(result.duration, [0.001953125, 0.873046875])
    assert_allclose(result.rotation.angle(), result.duration)
    assert_allclose(result.position[:, 2], result.duration**2)


def test_each_series_may_have_its_own_times(samples):
    t, gyro, accel = samples
    both = preintegrate(np.stack([t, 2 * t], 1), *(np.stack([x, x], 1) for x in (gyro, accel)))
    assert_allclose(difference(both, preintegrate(2 * t, gyro, accel))[1], 0, atol=1e-13)


def loss(t, gyro, accel, noise, **more):
    x = preintegrate(t, gyro, accel, gyro_noise=noise, accel_noise=1.0, **more)
    return x.position.sum() + x.rotation.log().sum() + x.covariance.sum() + x.bias_jacobian.sum()


def test_gradients_on_torch_and_under_jit(samples, rng):
    t, gyro, accel = (x[:12] for x in samples)
    way, keys = rng.normal(size=gyro.shape), {"keyframes": t[[0, 4, 11]]}

    def along(s, like, **more):
        return loss(t, like(gyro) + s * like(way), like(accel) * (1 + s), 0.5 + s, **more)

    expected = (along(1e-6, np.array, **keys) - along(-1e-6, np.array, **keys)) / 2e-6
    s = torch.zeros((), dtype=torch.float64, requires_grad=True)
    along(s, torch.tensor, **keys).backward()
    assert_allclose(s.grad, expected, rtol=1e-6)
    assert_allclose(
        jax.jit(jax.grad(lambda s: along(s, jax.numpy.array, **keys)))(0.0), expected, rtol=1e-6
    )
    assert_allclose(jax.jit(loss)(t, gyro, accel, 0.5), loss(t, gyro, accel, 0.5))


def test_float32_keeps_its_type_and_the_steps_of_a_date(backend, samples):
    t, gyro, accel = samples
    result = preintegrate(t + 1.7e9, backend(gyro, np.float32), backend(accel, np.float32))
    assert as_numpy(result.velocity).dtype == np.float32
    assert_allclose(as_numpy(result.velocity), preintegrate(*samples).velocity, atol=1e-4)
    pose, _ = result.predict(SE3.identity(), [0, 0, 0])
    assert isinstance(pose.rotation, SO3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x._replace(accel=x.accel / 9.81), "as gravity is in g"),
        (lambda x: x._replace(accel=x.accel * 102), "is it in mg"),
        (lambda x: x._replace(gyro=np.degrees(x.gyro)).rows(slice(10)), "degrees per second"),
        (lambda x: x._replace(seconds=x.seconds * 1000), "are the times in seconds"),
    ],
)
def test_other_units_are_refused_unless_vouched_for(backend, change, message):
    t, gyro, accel = change(by_hand(duration=8).rows(slice(600, None))).samples[:3]
    with pytest.raises(ValueError, match=f"{message}.*check_units=False"):
        preintegrate(t, backend(gyro), backend(accel))
    assert preintegrate(t, gyro, accel, check_units=False).duration == pytest.approx(np.ptp(t))


def test_a_short_window_is_in_g_only_if_it_rests_there():
    t, still, up = np.arange(10) / 200, np.zeros((10, 3)), np.tile([0, 0, 1.0], (10, 1))
    with pytest.raises(ValueError, match="as gravity is in g"):
        preintegrate(t, still, up)
    # The top of a stride: nearly in free fall, and turning.
    assert preintegrate(t, up, up).velocity == pytest.approx([0, 0, 0.045])
    assert preintegrate(t, still, up * (0.8 + 8 * t[:, None])).duration == pytest.approx(0.045)
    batch = np.repeat(up[:, None], 50, axis=1)
    with pytest.raises(ValueError, match="as gravity is in g"):
        preintegrate(t, batch, batch)


@pytest.mark.parametrize("steps", [[0.104] * 20, [0.2] * 20, [1e-6], [0.5], [0.5, 0.01]])
def test_slow_sensors_packets_and_dropouts_are_not_taken_for_milliseconds(steps):
    t = np.cumsum([0, *steps])
    result = preintegrate(t, np.zeros((len(t), 3)), np.tile([0, 0, 9.8], (len(t), 1)), max_gap=1)
    assert result.velocity == pytest.approx([0, 0, 9.8 * t[-1]])


def test_slow_degrees_are_told_by_gravity_but_a_fast_wheel_and_free_fall_pass():
    def turning(rate):
        return sensed(np.arange(1000) / 500, lambda t: SO3.about_x(rate * t)).samples[:3]

    t, gyro, accel = turning(0.3)
    with pytest.raises(ValueError, match="degrees per second"):
        preintegrate(t, np.degrees(gyro), accel)
    assert np.linalg.norm(preintegrate(*turning(17)).velocity) == pytest.approx(19.6, abs=0.2)
    assert_allclose(preintegrate(t, gyro, 0 * accel).position, 0)


def test_no_second_of_violent_real_motion_is_taken_for_degrees(data):
    x = np.load(data / "broad/18_undisturbed_fast_translation_with_breaks_B.npz")
    t, gyro, accel = np.arange(200) / float(x["rate"]), x["gyro"], x["accel"]
    for i in range(0, len(gyro) - 200, 40):
        assert preintegrate(t, gyro[i : i + 200], accel[i : i + 200]).duration > 0


def test_refusals(samples):
    t, gyro, accel = samples
    broken = t + (t > 0.3)
    with pytest.raises(ValueError, match=r"max_gap=1\.0"):
        preintegrate(broken, gyro, accel)
    assert preintegrate(broken, gyro, accel, max_gap=2).duration > 1
    assert preintegrate(broken, gyro, accel, keyframes=[0.1, 0.2]).duration == pytest.approx(0.1)
    with pytest.raises(ValueError, match="go back"):
        preintegrate(-t, gyro, accel)
    with pytest.raises(ValueError, match="the keyframes span"):
        preintegrate(*samples, keyframes=[0.1, 9])
    with pytest.raises(ValueError, match="one shape"):
        preintegrate(t, gyro[1:], accel)
    with pytest.raises(TypeError, match="or neither"):
        preintegrate(*samples, gyro_noise=1)
    with pytest.raises(ValueError, match="negative"):
        preintegrate(*samples, gyro_noise=1, accel_noise=-1)
    gyro[30] = np.nan
    with pytest.raises(ValueError, match="at index 29: NaN in the reading"):
        preintegrate(*samples)
