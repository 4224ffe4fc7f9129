import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import chasles as ch
from chasles import SO3
from tests.support.backends import as_numpy
from tests.support.imu import BIAS, FIELD, by_hand, onset, reaching, sensed, waving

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


@both
@pytest.mark.parametrize("every", [1, 4])
def test_a_magnetometer_that_freezes_counts_as_absent(causal, every):
    log = by_hand()
    log.mag[1200:] = log.mag[1200]
    log.mag[np.arange(4000) % every > 0] = np.nan
    frozen = ch.imu.orientation(*log.samples, causal=causal).rotations
    log.mag[1201:] = np.nan
    assert frozen.isclose(ch.imu.orientation(*log.samples, causal=causal).rotations).all()
    assert log.errors(frozen)[0][500:].max() < 1.5


def test_a_negated_sensor_is_a_true_reading_in_the_other_hemisphere():
    """So no check can find it, and the field's dip is its only trace."""
    log, upside_down = by_hand(duration=10), SO3.about_y(np.pi)
    south = sensed(
        log.seconds,
        lambda t: upside_down @ waving(t),
        lambda t: -upside_down.apply(reaching(t)),
        upside_down.apply(FIELD),
    )
    assert_allclose([south.gyro, south.accel, south.mag], [log.gyro, -log.accel, log.mag], atol=0.4)
    result = ch.imu.orientation(log.seconds, log.gyro, -log.accel, log.mag)
    assert result.rotations.apply(log.mag)[:, 2].mean() == pytest.approx(-FIELD[2], abs=1)


def test_a_field_s_gradient_is_not_taken_for_an_offset():
    """An arm swings about the shoulder, so its place follows from its attitude."""

    def arm(t):
        return SO3.exp(np.sin(np.outer(t, [1.1, 1.9, 2.6])) * 0.4 * onset(t))

    def hand(t):
        return arm(t).apply([0, 0.8, 0]) - [0, 0.8, 0]

    t, gradient = np.arange(4000) / 100, np.array([[-2, 4, 0], [4, 5, 1], [0, 1, -3]])
    log = sensed(t, arm, hand, FIELD + hand(t) @ gradient)
    for offset in ([0, 0, 0], [3, 0, -2]):
        assert rms(errors(log._replace(mag=log.mag + offset), False)[0]) < 1


@pytest.mark.parametrize("vibration", [0.05, 0.2])
def test_a_still_sensor_s_field_is_not_taken_for_an_offset(rng, vibration):
    log = sensed(np.arange(2000) / 100, lambda t: waving(0 * t))
    log = log._replace(gyro=log.gyro + rng.normal(0, vibration, (2000, 3)))
    assert rms(errors(log, False)[0]) < 30 * vibration


def test_an_offset_far_larger_than_the_field_is_removed():
    """As in a phone's raw readings."""
    log = by_hand()
    assert rms(errors(log._replace(mag=log.mag + np.array([65, -50, 410])), False)[0]) < 1.5


def test_an_offset_is_removed_only_while_it_is_there():
    log = by_hand(duration=60)
    log.mag[2000:5000] += [6, -8, 5]
    assert errors(log, False, after=0)[0].max() < 1.5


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


def clipped_flip(seconds):
    def flipped(t):
        return waving(t) @ SO3.about_x(3 * onset((t - 15) / seconds, 0)[:, 0])

    log = sensed(np.arange(6000) / 200, flipped)
    return log._replace(gyro=log.gyro.clip(-8.7, 8.7))


@both
def test_it_recovers_from_a_gyro_that_clipped(causal):
    assert errors(clipped_flip(0.05), causal, after=25)[1].max() < 2


@both
def test_the_uncertainty_covers_a_flip_at_three_times_the_gyro_s_range(causal):
    log = clipped_flip(0.1)
    result = ch.imu.orientation(*log.samples, causal=causal)
    assert np.mean(result.uncertainty.mahalanobis(log.truth) < 3.5) > 0.99


def shaken(t):
    return waving(t) @ SO3.exp(np.sin(np.outer(t, [17, 13, 11])) * [0.3, 0.2, 0.1] * onset(t))


@both
@pytest.mark.parametrize("crosstalk", [0, 0.01])
def test_the_uncertainty_covers_the_peaks_that_a_gyro_clips(rng, crosstalk, causal):
    log = sensed(np.arange(4000) / 200, shaken, reaching)
    calibration = np.eye(3) + crosstalk * rng.uniform(-1, 1, (3, 3))
    log.gyro[:] = (log.gyro @ np.linalg.inv(calibration)).clip(-7, 7) @ calibration
    result = ch.imu.orientation(*log.samples, causal=causal)
    assert np.mean(result.uncertainty.mahalanobis(log.truth) < 3.5) > 0.9


@both
def test_a_motor_at_its_top_speed_gains_no_turn(causal):
    t = np.arange(2000) / 100
    gyro = np.c_[np.sin(3 * t), 0.7 * np.sin(2.3 * t), np.clip(6 * np.sin(1.5 * t), -3, 3)]
    gyro *= np.clip(t - 3, 0, 1)[:, None]
    truth = ch.integrate(t, np.roll(gyro, -1, axis=0), frame="body", method="hold")
    result = ch.imu.orientation(t, gyro, truth.inv().apply([0, 0, 9.81]), causal=causal)
    assert rms((result.rotations @ truth.inv()).angle(degrees=True)) < 1


@both
def test_a_rate_that_is_truly_constant_is_not_taken_for_clipping(causal):
    t = np.arange(1000) / 100
    for rate in (np.where(t > 4, 5.0, 0), 5 * np.clip(t - 4, 0, 1)):
        gyro, accel = np.outer(rate, [0, 0, 1]), [[0, 0, 9.81]] * 1000
        result = ch.imu.orientation(t, gyro, accel, causal=causal)
        assert result.rotations.isclose(SO3.about_z(rate.cumsum() / 100), atol=1e-3).all()


def test_a_tracker_finds_the_same_clipping_however_it_is_fed(rng):
    log = sensed(np.arange(500, 800) / 100, shaken, lambda t: reaching(3 * t))
    log = log._replace(gyro=log.gyro.clip(-4.4, 4.4), accel=log.accel.clip(-19.6, 19.6))
    whole, tracker = ch.imu.orientation(*log.samples, causal=True), ch.imu.Tracker()
    for rows in [*range(150), *np.split(np.arange(150, 300), np.sort(rng.choice(150, 30)))]:
        now = tracker.update(*log.rows(rows).samples)
        assert_allclose(now.rotations.as_wxyz(), whole.rotations[rows].as_wxyz(), atol=1e-9)
        assert_allclose(now._covariance(), whole._covariance()[rows], atol=1e-9)
        tracker = pickle.loads(pickle.dumps(tracker)) if rng.random() < 0.1 else tracker


@both
def test_without_a_magnetometer_the_heading_is_relative_and_grows_doubtful(causal):
    log = by_hand()
    result = ch.imu.orientation(*log.samples[:3], causal=causal)
    assert rms(log.errors(result.rotations)[1][500:]) < 0.2
    assert abs(result.rotations[0].log()[2]) < 0.01
    variances = result.uncertainty.covariance(frame="space")[:, 2, 2]
    assert variances[-1] > 2 * variances[0]


def test_a_joint_between_sensors_without_a_common_north_is_refused():
    samples = by_hand(duration=6).samples
    with_north, without = (ch.imu.orientation(*samples[:n]) for n in (4, 3))
    without = pickle.loads(pickle.dumps(without)).trajectory.lowpass(6)
    with pytest.raises(ValueError, match="child's uncertainty says that its heading is unknown"):
        ch.joint_angles(with_north.trajectory, without, "zxy", axes="intrinsic", neutral=1)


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


def test_a_tracker_follows_a_held_field_and_a_large_bias_sample_by_sample():
    log = by_hand(rate=50, duration=14).rows(slice(300, None))
    log = log._replace(gyro=log.gyro + 0.3, mag=log.mag[np.arange(400) // 12 * 12])
    log.mag[np.arange(400) % 4 > 0] = np.nan
    whole, tracker = ch.imu.orientation(*log.samples, causal=True), ch.imu.Tracker()
    buffers, results = np.empty((3, 3)), []
    for t, *readings in zip(*log.samples, strict=True):
        buffers[:] = readings
        results.append(tracker.update(t, *buffers))
    assert_allclose([x.rotations.as_wxyz() for x in results], whole.rotations.as_wxyz(), atol=1e-9)
    assert_allclose([x._covariance() for x in results[::7]], whole._covariance()[::7], atol=1e-9)
    assert_allclose(results[-1].gyro_bias, BIAS + 0.3, atol=0.03)


def test_a_tracker_from_the_last_release_goes_on():
    stored = Path(__file__).parents[1] / "storage/files/0977846/numpy.pkl"
    tracker = pickle.loads(stored.read_bytes())["Tracker"]
    log = by_hand(duration=20)
    result = tracker.update(log.seconds + tracker._latest_ns[0] / 1e9 + 1, *log.samples[1:])
    assert log.errors(result.rotations)[0][1000:].max() < 2


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_results_are_in_the_readings_library_and_type(backend, dtype):
    log = by_hand(duration=6)
    readings = [backend(x, dtype) for x in log.samples[1:]]
    result = ch.imu.orientation(log.seconds, *readings)
    live = ch.imu.Tracker().update(0, *(x[0] for x in readings))
    covariances = result.trajectory.uncertainty.covariance(frame="space")
    for x in (result.rotations.as_wxyz(), result.gyro_bias, covariances, live.gyro_bias):
        assert isinstance(x, backend.array_type)
        assert as_numpy(x).dtype == dtype
    expected = ch.imu.orientation(*log.samples).rotations.as_matrix()
    assert_allclose(as_numpy(result.rotations.as_matrix()), expected, atol=1e-5)


def test_a_tracker_survives_an_error():
    log, tracker = by_hand(duration=1), ch.imu.Tracker()
    with pytest.raises(ValueError, match="if it is in g"):
        tracker.update(0, log.gyro[0], log.accel[0] / 9.81)
    tracker.update(*log.rows(slice(50)).samples)
    with pytest.raises(ValueError, match="must increase"):
        tracker.update(*log.rows(49).samples)
    with pytest.raises(ValueError, match="mag at index 2 is inf"):
        tracker.update(0.5, [0, 0, 0], [0, 0, 9.8], [np.nan, 0, np.inf])
    last = tracker.update(*log.rows(slice(50, None)).samples).rotations[-1]
    assert last.isclose(ch.imu.orientation(*log.samples, causal=True).rotations[-1])


@both
@pytest.mark.parametrize("has_hole", [False, True])
def test_a_batch_equals_its_sensors(causal, has_hole):
    logs = [by_hand(duration=8, seed=i) for i in range(6)]
    logs[4].gyro[:] = logs[4].gyro.clip(-2.2, 2.2)
    logs[4].gyro[:] += 0.2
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
        (lambda x: x._replace(mag=x.mag[[0] * 1000]), "magnetometer is frozen"),
        (lambda x: x._replace(seconds=arrivals(x.seconds, 2)), "times of arrival"),
        (lambda x: x._replace(seconds=arrivals(x.seconds, 20)), "times of arrival"),
        (lambda x: x._replace(gyro=x.gyro.T), r"\(\.\.\., 3\)"),
        (lambda x: x._replace(gyro=x.gyro * np.inf), "gyro at index 0 is"),
        (lambda x: x._replace(gyro=x.gyro * np.nan), "no sample has both"),
        (lambda x: x.rows(slice(0)), "a series of samples"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(ValueError, match=message):
        ch.imu.orientation(*change(by_hand(duration=10)).samples)


def arrivals(seconds, packet):
    number, place = np.divmod(np.arange(len(seconds)), packet)
    return seconds[number * packet + packet - 1] + place * 1e-6


def test_a_tracker_refuses_times_of_arrival_and_wrong_axes():
    log = by_hand(duration=16)
    for wrong, message in [
        (log._replace(seconds=arrivals(log.seconds, 5)), "times of arrival"),
        (log._replace(mag=log.mag[:, [1, 0, 2]]), "mag does not turn"),
    ]:
        tracker = ch.imu.Tracker()
        with pytest.raises(ValueError, match=message):
            [tracker.update(*wrong.rows(slice(i, i + 50)).samples) for i in range(0, 1600, 50)]


def test_samples_that_are_truly_taken_in_bursts_pass():
    log = by_hand(rate=200, duration=20).rows(np.arange(4000) % 10 < 4)
    assert rms(errors(log, False)[0]) < 1.5


def test_an_accelerometer_that_clips_is_not_blamed_on_the_gyro():
    """A runner's hand swings as the body bounces, and the landings are beyond 2 g."""

    def swing(t):
        return SO3.about_x(0.5 * np.sin(9 * t))

    def bounce(t):
        return swing(t).apply([0, 0, -0.2]) + np.outer(np.cos(18 * t), [0, 0, -0.06])

    log = sensed(np.arange(3000) / 200, swing, bounce)
    log = log._replace(accel=log.accel.clip(-19.6, 19.6))
    assert rms(errors(log, False)[1]) < 3
    with pytest.raises(ValueError, match="degrees per second"):
        errors(log._replace(gyro=np.degrees(log.gyro)), False)


def test_an_estimate_that_is_upside_down_recovers_although_gravity_is_short():
    log = sensed(np.arange(3000) / 100, lambda t: SO3.identity(len(t)))
    log.gyro[1000:1020, 0] += 5 * np.pi
    result = ch.imu.orientation(log.seconds, log.gyro, 0.7 * log.accel, causal=True)
    assert log.errors(result.rotations)[1][-500:].max() < 10


@pytest.mark.parametrize("before", [1200, 1201, 1202])
def test_a_tracker_goes_on_after_a_pause_at_any_sample(before):
    log = by_hand(duration=17).rows(np.r_[:before, 1650:1700])
    tracker = ch.imu.Tracker()
    tracker.update(*log.rows(slice(1199)).samples)
    for i in range(1199, len(log.seconds)):
        now = tracker.update(*log.rows(i).samples)
    assert now.rotations.isclose(ch.imu.orientation(*log.samples, causal=True).rotations[-1])


def test_a_nominal_ten_hertz_may_be_slower():
    assert rms(errors(sensed(np.arange(200) * 0.104, waving, reaching), False)[0]) < 1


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


@both
@pytest.mark.parametrize(("sensor", "limit", "most"), [("accel", 19.6, 1.5), ("gyro", 8.7, 3)])
def test_a_real_trial_that_clips_stays_within_its_uncertainty(data, sensor, limit, most, causal):
    x = dict(np.load(data / "broad/18_undisturbed_fast_translation_with_breaks_B.npz"))
    x[sensor] = x[sensor].clip(-limit, limit)
    t = np.arange(len(x["gyro"])) / float(x["rate"])
    counts = (x["moving"] > 0) & np.isfinite(x["truth_wxyz"]).all(axis=1)
    found = ch.imu.orientation(t, x["gyro"], x["accel"], x["mag"], causal).uncertainty[counts]
    truth = SO3.from_wxyz(x["truth_wxyz"][counts].astype(float))
    assert np.degrees(rms((found.mean @ truth.inv()).angle())) < most
    assert np.mean(found.mahalanobis(truth) ** 2 < 7.815) > 0.95


def test_a_magnet_on_the_sensor_is_not_taken_for_wrong_axes():
    for offset in 70 * np.r_[np.eye(3), -np.eye(3)]:
        log = by_hand(duration=16).rows(slice(400, None))
        assert rms(errors(log._replace(mag=log.mag + offset), False)[0]) < 1.5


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


@both
@pytest.mark.parametrize("sensors", [2, 3])
@pytest.mark.parametrize("bias", [0.2, 0.3])
def test_a_large_bias_is_found_without_rest(bias, sensors, causal):
    log = by_hand(duration=40).rows(slice(600, None))
    samples = log._replace(gyro=log.gyro + bias).samples[: 1 + sensors]
    result = ch.imu.orientation(*samples, causal=causal)
    assert rms(log.errors(result.rotations)[3 - sensors][1500 * causal :]) < 1
    assert_allclose(result.gyro_bias[-1], BIAS + bias, atol=2e-3)


@pytest.mark.parametrize("bias", [0.1, 0.125, 0.15])
def test_a_bias_between_the_two_priors_is_within_the_uncertainty_until_it_is_found(bias):
    log = by_hand(duration=36).rows(slice(600, None))
    log.gyro[:] += [bias, 0, -bias]
    result = ch.imu.orientation(*log.samples[:3], causal=True)
    tilt, covariance = log.errors(result.rotations)[1], result._covariance()
    assert (tilt < 3 * np.degrees(np.sqrt(covariance[:, 0, 0] + covariance[:, 1, 1]))).all()
    assert rms(tilt[2000:]) < (3 if bias == 0.1 else 1)


def test_a_large_bias_about_the_vertical_is_found_at_rest_by_the_field():
    log = sensed(np.arange(1000) / 100, lambda t: SO3.identity(len(t)))
    log.gyro[:, 2] += 0.13
    result = ch.imu.orientation(*log.samples, causal=True)
    assert log.errors(result.rotations)[0][300:].max() < 1


@pytest.mark.parametrize("offset", [[0, -15, 10], [65, -50, 410]])
def test_a_magnetometer_s_offset_is_not_taken_for_a_large_bias(offset):
    def walker(t):
        return SO3.about_z(0.3 * t + np.sin(t / 2)) @ SO3.exp(
            np.sin(np.outer(t, [6, 12, 6.1])) / 25
        )

    log = sensed(np.arange(2000) / 100, walker, lambda t: reaching(t + 9))
    result = ch.imu.orientation(*log._replace(mag=log.mag + offset).samples, causal=True)
    assert_allclose(result.gyro_bias[-1], BIAS, atol=0.06)
