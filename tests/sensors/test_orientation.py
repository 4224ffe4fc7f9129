import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import chasles as ch
from chasles import SO3
from tests.support.imu import BIAS, FIELD, by_hand, onset, sensed, waving

both = pytest.mark.parametrize("causal", [False, True])


def rms(x):
    return np.sqrt(np.mean(x**2))


def errors(log, causal, after=5):
    result = ch.imu.orientation(*log.samples, causal=causal)
    return [x[log.seconds > after] for x in log.errors(result.rotations)]


@both
@pytest.mark.parametrize("rate", [50, 200, 2000])
def test_one_set_of_defaults_serves_every_rate(rate, causal):
    log = by_hand(rate)
    result = ch.imu.orientation(*log.samples, causal=causal)
    total, tilt = log.errors(result.rotations)
    assert rms(total[5 * rate :]) < 0.6
    assert rms(tilt[5 * rate :]) < 0.2
    assert_allclose(result.gyro_bias[-1], BIAS, atol=1e-3)


@both
def test_uneven_times(rng, causal):
    t = np.cumsum(rng.uniform(0.006, 0.014, 4000))
    assert rms(errors(sensed(t + 1.7e9, lambda x: waving(x - 1.7e9)), causal)[0]) < 0.7


@both
@pytest.mark.parametrize("lost", [3, 30, 300])
def test_it_recovers_from_a_dropout_and_admits_its_doubt(lost, causal):
    log = by_hand(duration=50).rows(np.r_[:2000, 2000 + lost : 5000])
    result = ch.imu.orientation(*log.samples, causal=causal)
    total, _ = log.errors(result.rotations)
    assert total[500:2000].max() < 1.5
    assert total[-1000:].max() < 2
    assert result.uncertainty.mahalanobis(log.truth)[500:].max() < 5


@both
def test_a_lost_reading_is_nan_and_spoils_nothing_else(causal):
    log = by_hand()
    log.gyro[[0, 1500], 1] = log.accel[1600] = np.nan
    log.mag[np.arange(4000) % 7 > 0] = np.nan
    result = ch.imu.orientation(*log.samples, causal=causal)
    total, _ = log.errors(result.rotations)
    assert np.flatnonzero(np.isnan(total)).tolist() == [0, 1500, 1600]
    assert np.nanmax(total[500:]) < 1.5
    assert np.isnan(result.uncertainty.covariance(frame="space")).any((1, 2)).sum() == 3


@both
def test_a_magnet_turns_nothing(causal):
    log = by_hand()
    log.mag[1500:2500] += log.truth[1500:2500].inv().apply([25, 10, 5])
    assert errors(log, causal)[0].max() < 1.5


def test_a_start_in_a_disturbed_field_is_put_right():
    log = by_hand(duration=60)
    log.mag[:400] += log.truth[:400].inv().apply([25, 10, 5])
    assert errors(log, False, after=0)[0].max() < 2
    assert errors(log, True, after=40)[0].max() < 2


def test_a_magnetometer_s_offset_is_found_in_a_whole_recording():
    log = by_hand()
    assert rms(errors(log._replace(mag=log.mag + np.array([6, -8, 5])), False)[0]) < 1


@both
def test_a_late_magnetometer_and_a_gyro_off_by_a_percent(causal):
    log = by_hand(duration=60)
    late = waving(log.seconds - 0.03).inv().apply(FIELD)
    assert rms(errors(log._replace(mag=late, gyro=log.gyro * 1.01), causal, 20)[0]) < 1.2


@pytest.mark.parametrize(("causal", "most"), [(False, 1), (True, 3)])
def test_a_car_that_speeds_up_is_not_tilted(causal, most):
    def road(t):
        # Up to 23 m/s in ten seconds, at a peak that leans the force by 20°, and then steady.
        x = np.clip((t - 10) / 10, 0, 1)
        return np.outer(230 * (x**3 - x**4 / 2) + 23 * np.maximum(t - 20, 0), [1, 0, 0])

    log = sensed(np.arange(6000) / 100, lambda t: SO3.identity(len(t)), road)
    assert errors(log, causal)[1].max() < most


def test_a_steady_turn_is_not_taken_for_a_bias():
    def turntable(t):
        return SO3.about_z(0.03 * np.maximum(t - 5, 0))

    log = sensed(np.arange(4000) / 100, turntable)
    result = ch.imu.orientation(*log.samples[:3])
    assert log.errors(result.rotations)[0].max() < 2


def test_a_start_in_violent_motion():
    log = sensed(np.arange(4000) / 100 + 6, waving, lambda t: np.sin(np.outer(t, [9, 8, 7])) * 0.4)
    assert errors(log, False, after=0)[1].max() < 2
    assert errors(log, True, after=26)[1].max() < 2


@both
def test_it_recovers_from_a_gyro_that_clipped(causal):
    def flipped(t):
        return waving(t) @ SO3.about_x(3 * onset(20 * (t - 15), 0)[:, 0])

    log = sensed(np.arange(14_000) / 200, flipped)
    assert errors(log._replace(gyro=log.gyro.clip(-8.7, 8.7)), causal, after=55)[1].max() < 2


@both
def test_without_a_magnetometer_the_heading_is_relative_and_grows_doubtful(causal):
    log = by_hand()
    result = ch.imu.orientation(*log.samples[:3], causal=causal)
    assert rms(log.errors(result.rotations)[1][500:]) < 0.2
    assert abs(result.rotations[0].log()[2]) < 0.01
    variances = result.uncertainty.covariance(frame="space")[:, 2, 2]
    assert variances[-1] > 2 * variances[0]


def test_the_whole_recording_is_surer_than_its_past():
    log = by_hand()
    smooth, live = (ch.imu.orientation(*log.samples, causal=c).uncertainty for c in (False, True))
    sizes = [np.trace(x.covariance(frame="space"), axis1=1, axis2=2) for x in (smooth, live)]
    assert (sizes[0] < sizes[1])[:-500].all()
    assert np.degrees(np.sqrt(sizes[0])).max() < 2


def test_no_causal_estimate_depends_on_later_samples():
    log = by_hand(duration=10)
    whole = ch.imu.orientation(*log.samples, causal=True).rotations
    part = ch.imu.orientation(*log.rows(slice(613)).samples, causal=True).rotations
    assert whole[:613].isclose(part, atol=1e-12).all()


def test_a_tracker_gives_the_same_however_it_is_fed(rng):
    log = by_hand(duration=12).rows(np.r_[:500, 510:800, 900:1200])
    log.gyro[40] = np.nan
    whole, tracker = ch.imu.orientation(*log.samples, causal=True), ch.imu.Tracker()
    for rows in [*range(45), *np.split(np.arange(45, 1090), np.sort(rng.choice(1045, 60)))]:
        now = tracker.update(*log.rows(rows).samples)
        assert_allclose(now.rotations.as_wxyz(), whole.rotations[rows].as_wxyz(), atol=1e-10)
        assert_allclose(now.gyro_bias, whole.gyro_bias[rows], atol=1e-10)
        assert_allclose(now._covariance(), whole._covariance()[rows], atol=1e-10)
        tracker = pickle.loads(pickle.dumps(tracker))


def test_a_tracker_survives_an_error():
    log, tracker = by_hand(duration=1), ch.imu.Tracker()
    with pytest.raises(ValueError, match="if it is in g"):
        tracker.update(0, log.gyro[0], log.accel[0] / 9.81)
    tracker.update(*log.rows(slice(50)).samples)
    with pytest.raises(ValueError, match="must increase"):
        tracker.update(*log.rows(49).samples)
    last = tracker.update(*log.rows(slice(50, None)).samples).rotations[-1]
    assert last.isclose(ch.imu.orientation(*log.samples, causal=True).rotations[-1])


@both
@pytest.mark.parametrize("has_hole", [False, True])
def test_a_batch_equals_its_sensors(causal, has_hole):
    logs = [by_hand(duration=8, seed=i) for i in range(6)]
    logs[1].accel[100, 0] *= np.nan if has_hole else 1
    stacked = [np.stack([x[i] for x in logs], 1).reshape(-1, 2, 3, 3) for i in (1, 2, 3)]
    batch = ch.imu.orientation(logs[0].seconds, *stacked, causal=causal)
    alone = ch.imu.orientation(*logs[4].samples, causal=causal)
    assert batch.rotations[:, 1, 1].isclose(alone.rotations, atol=1e-10).all()
    assert_allclose(batch._covariance()[:, 1, 1], alone._covariance(), atol=1e-10)


def test_the_result_is_stored_whole_and_ignores_later_changes_to_the_input():
    log = by_hand(duration=6)
    first, second = (ch.imu.orientation(*log.samples) for _ in range(2))
    stored = pickle.loads(pickle.dumps(first)).trajectory
    log.gyro[:] = 99
    assert_allclose(stored._covariances, second.trajectory._covariances)
    assert_allclose(stored.seconds, log.seconds)


@pytest.mark.parametrize("up", [[0, 0, 1], [0, 0, -1], [1, 0, 0], [1e-9, 0, -1]])
@both
def test_a_single_sample_is_levelled(up, causal):
    result = ch.imu.orientation([5], [[0, 0, 0]], np.array([up]) * 9.8, [[0, 3, 0]], causal)
    assert_allclose(result.rotations[0].apply([up, [0, 1, 0]]), np.eye(3)[[2, 1]], atol=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x._replace(accel=x.accel / 9.81), "if it is in g"),
        (lambda x: x._replace(accel=x.accel * 102), "is it in mg"),
        (lambda x: x._replace(gyro=np.degrees(x.gyro)), "degrees per second"),
        (lambda x: x._replace(gyro=np.degrees(x.gyro)).rows(slice(250)), "degrees per second"),
        (lambda x: x._replace(gyro=-x.gyro), r"gyro .* as \(-x, -y, -z\)"),
        (lambda x: x._replace(gyro=x.gyro[:, [1, 2, 0]]), r"gyro .* as \(z, x, y\)"),
        (lambda x: x._replace(gyro=x.gyro * 2), "at 0.5 times its size"),
        (lambda x: x._replace(mag=x.mag[:, [1, 0, 2]] * [1, 1, -1]), r"mag .* as \(y, x, -z\)"),
        (lambda x: x._replace(seconds=x.seconds * 1e9), "for nanoseconds"),
        (lambda x: x._replace(seconds=x.seconds * 1000), "are the times in seconds"),
        (lambda x: x._replace(seconds=x.seconds.round(1)), "repeated='first'"),
        (lambda x: x._replace(seconds=-x.seconds), "must increase"),
        (lambda x: x._replace(mag=x.mag[1:]), "one shape"),
        (lambda x: x._replace(gyro=x.gyro.T), r"\(\.\.\., 3\)"),
        (lambda x: x._replace(gyro=x.gyro * np.inf), "gyro at index 0 is"),
        (lambda x: x._replace(gyro=x.gyro * np.nan), "no sample has both"),
        (lambda x: x.rows(slice(0)), "a series of samples"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(ValueError, match=message):
        ch.imu.orientation(*change(by_hand(duration=10)).samples)


def test_a_fast_wheel_is_not_taken_for_degrees():
    def wheel(t):
        return SO3.about_x(40 * t)

    log = sensed(np.arange(10_000) / 1000, wheel, lambda t: wheel(t).apply([0, 0.01, 0]))
    assert errors(log, False)[1].max() < 3


@pytest.mark.parametrize(
    ("trial", "most"),
    [("10_undisturbed_slow_translation_A", 0.4), ("34_disturbed_attached_magnet_3cm", 1.1)],
)
def test_broad(data, trial, most):
    x = np.load(data / "broad" / f"{trial}.npz")
    t, counts = np.arange(len(x["gyro"])) / float(x["rate"]), x["moving"] > 0
    result = ch.imu.orientation(t, x["gyro"], x["accel"], x["mag"])
    error = result.rotations @ SO3.from_wxyz(x["truth_wxyz"], invalid="nan").inv()
    assert np.degrees(np.sqrt(np.nanmean(error.angle()[counts] ** 2))) < most
    with pytest.raises(ValueError, match="degrees per second"):
        ch.imu.orientation(t, np.degrees(x["gyro"]), x["accel"])


def test_euroc_s_large_bias_is_found(data):
    result = ch.imu.orientation(ch.read_imu(data / "imu/euroc_v1_02_imu0.csv"))
    truth = np.loadtxt(data / "imu/euroc_v1_02_groundtruth_40hz.csv", delimiter=",")
    assert_allclose(result.gyro_bias[200], truth[0, 11:14], atol=3e-3)


def in_a_bend(speed, rate, start):
    """Drive along a circle for 80 s from `start`, and straight before and after."""
    t = np.arange(6000) / 50
    yaw = np.cumsum(rate * (onset(t, start) - onset(t, start + 80))[:, 0]) / 50
    velocity = speed * SO3.about_z(yaw).apply([1, 0, 0])
    log = sensed(t, lambda x: SO3.about_z(np.interp(x, t, yaw)))
    pull = log.truth.inv().apply(np.gradient(velocity, t, axis=0))
    return log._replace(accel=log.accel + pull).rows(slice(2, -2))


@pytest.mark.parametrize("sensors", [2, 3])
@pytest.mark.parametrize(
    ("speed", "rate", "start"), [(25, 0.03, 20), (20, 0.06, 20), (15, 0.2, -5), (0, 0.3, 20)]
)
def test_a_long_bend_is_no_tilt_beyond_the_uncertainty(speed, rate, start, sensors):
    log = in_a_bend(speed, rate, start)
    for causal in (True, False):
        result = ch.imu.orientation(*log.samples[: 1 + sensors], causal=causal)
        tilt, covariance = log.errors(result.rotations)[1], result._covariance()
        assert (tilt < 3 * np.degrees(np.sqrt(covariance[:, 0, 0] + covariance[:, 1, 1]))).all()
    # With neither a straight start nor a field, the bend and the gyro's bias are hard to part.
    assert tilt.max() < (6 if start < 0 and sensors == 2 else 2)


@both
def test_rows_of_zeros_are_lost_samples(causal):
    log = by_hand()
    results = []
    for filler in (0, np.nan):
        log.gyro[1000:1020] = log.accel[1000:1020] = filler
        results.append(ch.imu.orientation(*log.samples, causal=causal).rotations.as_wxyz())
    assert_allclose(*results)


def test_a_large_bias_is_found_without_rest():
    log = by_hand(duration=30).rows(slice(600, None))
    assert rms(errors(log._replace(gyro=log.gyro + 0.1), False)[0]) < 1
