import numpy as np
import pytest

import chasles as ch
from chasles import SE2, SE3, SO2, SO3
from tests.support.backends import as_numpy, assert_close
from tests.support.sweeps import EULER

FRAMES = ["body", "space", "aligned"]


def coning(group, t, frame):
    """Return exp(ta) exp(tb) and its exact velocity."""
    a, b = np.random.default_rng(5).normal(size=(2, group.identity().log().size))
    g, last = group.exp(t[:, None] * a) @ group.exp(t[:, None] * b), group.exp(t[:, None] * b)
    return g, ch.change_frame(last.inv().adjoint() @ a + b, g, source="body", target=frame)


def test_body_and_space_rates(backend):
    t = np.linspace(0, 1, 5)
    r = SO3.about_z(backend(t)) @ SO3.about_x(np.pi / 2)
    assert_close(ch.velocity(t, r, frame="space"), [[0, 0, 1]] * 5)
    assert_close(ch.velocity(t, r, frame="body"), [[0, 1, 0]] * 5)
    q = r.as_wxyz()
    rate = ch.wxyz.rate(q, [0, 0, 1], frame="space")
    assert_close(rate, ch.wxyz.multiply([0, 0, 0, 0.5], q))
    assert_close(rate, ch.wxyz.rate(q, [0, 1, 0], frame="body"))
    assert_close(ch.wxyz.angular_velocity(3 * q, 3 * rate + q, frame="body"), [[0, 1, 0]] * 5)


def test_aligned_twist_holds_the_origin_s_velocity():
    t = np.linspace(0, 1, 1001)
    g = SE3.from_parts(SO3.about_z(t), t[:, None] * [1, 2, 3] + 5)
    assert_close(ch.velocity(t, g, frame="aligned"), [[0, 0, 1, 1, 2, 3]] * 1001, 1e-6)


@pytest.mark.parametrize("window", [None, 7])
@pytest.mark.parametrize("frame", FRAMES)
def test_velocity_is_second_order_at_uneven_times(backend, frame, window):
    errors = []
    for count in (100, 200):
        t = np.linspace(1, 2, count) ** 2 / 2
        g, exact = coning(SE3, t, frame)
        found = ch.velocity(backend(t), backend.group(g), frame=frame, window=window)
        errors.append(abs(as_numpy(found) - exact).max())
    assert 3.5 < errors[0] / errors[1] < 4.5


def test_window_smooths(rng):
    t = np.linspace(0, 2, 1000)
    g, exact = coning(SO3, t, "body")
    noisy = g.plus(1e-3 * rng.normal(size=(1000, 3)), frame="body")
    plain, smooth = (ch.velocity(t, noisy, frame="body", window=w) - exact for w in (None, 51))
    assert smooth.std() < plain.std() / 20
    with pytest.raises(ValueError, match="odd number of samples"):
        ch.velocity(t, g, frame="body", window=0.1)


@pytest.mark.parametrize(("method", "order"), [("hold", 1), ("midpoint", 2), ("magnus", 4)])
@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("G", [SO3, SE2, SE3])
def test_order_of_integration_on_a_coning_motion(G, frame, method, order):
    errors = []
    for count in (101, 201):
        t = np.linspace(1, 2, count) ** 2
        g, rates = coning(G, t, frame)
        errors.append(
            ch.integrate(t, rates, frame=frame, start=g[0], method=method).distance(g).max()
        )
    assert abs(np.log2(errors[0] / errors[1]) - order) < 0.2


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5, 18])
def test_short_series_and_batches(backend, count, rng):
    t, start, xi = np.arange(count), SE3.random((2, 1), rng), rng.normal(size=(3, 6)) / 5
    g = ch.integrate(t, backend([xi] * count), frame="body", start=start, method="magnus")
    assert_close(g, start @ SE3.exp(t[:, None, None, None] * xi), 1e-13)
    if count > 1:
        assert_close(ch.velocity(t, g, frame="body"), np.broadcast_to(xi, (count, 2, 3, 6)), 1e-13)


def test_a_bad_rate_is_named():
    rates = np.zeros((9, 3))
    rates[6, 1] = np.nan
    with pytest.raises(ValueError, match="index 6: NaN in the rates"):
        ch.integrate(range(9), rates, frame="body", method="magnus")


def test_euroc_gyro(data):
    def read(name):
        path = data / "imu" / name
        return np.loadtxt(path, np.int64, delimiter=",", usecols=0), np.loadtxt(path, delimiter=",")

    (ns, imu), (truth_ns, truth) = (
        read("euroc_v1_02_imu0.csv"),
        read("euroc_v1_02_groundtruth_40hz.csv"),
    )
    first = 1403715524922140000
    used = (ns >= first) & (ns <= first + 30 * 10**9)
    start, end = (truth[truth_ns == t][0] for t in ns[used][[0, -1]])
    for bias, method, degrees, atol in [
        (start[11:14], "hold", 0.477, 5e-4),
        (start[11:14], "midpoint", 0.522, 5e-4),
        (0, "midpoint", 103, 0.5),
    ]:
        seconds, rates = (ns[used] - first) / 1e9, imu[used, 1:4] - bias
        r = ch.integrate(
            seconds, rates, frame="body", start=SO3.from_wxyz(start[4:8]), method=method
        )
        assert_close(r[-1].angle_to(SO3.from_wxyz(end[4:8]), degrees=True), degrees, atol)


@pytest.mark.parametrize(("sequence", "axes"), EULER)
def test_euler_rate_matrices(sequence, axes, rng):
    angles, names = rng.uniform(-3, 3, (5, 3)), {"sequence": sequence, "axes": axes}
    ahead, behind = (
        SO3.from_euler(angles[:, None] + h * np.eye(3), **names) for h in (1e-6, -1e-6)
    )
    for frame in ("body", "space"):
        e = ch.euler_rate_matrix(angles, **names, frame=frame)
        assert_close(e, ahead.minus(behind, frame=frame).mT / 2e-6, 3e-6)
    assert_close(ch.euler_rate_matrix_inv(angles, **names, frame="space"), np.linalg.inv(e), 1e-11)
    assert_close(ch.euler_rate_condition(angles, **names) / np.linalg.cond(e), 1, 1e-12)


def test_rate_matrix_of_yaw_pitch_roll(backend):
    names = {"sequence": "zyx", "axes": "intrinsic", "degrees": True}
    e = as_numpy(
        ch.euler_rate_matrix(backend([[20, 35, 50], [20, 90, 50]]), **names, frame="space")
    )
    rz, ry = SO3.about_z(20, degrees=True), SO3.about_y(35, degrees=True)
    assert_close(e[0].T, [[0, 0, 1], rz.apply([0, 1, 0]), (rz @ ry).apply([1, 0, 0])])
    assert_close(abs(np.linalg.det(e[0])), np.cos(np.radians(35)))
    assert np.linalg.matrix_rank(e[1]) == 2
    conditions = as_numpy(ch.euler_rate_condition(backend([[0, 89, 0], [0, 90, 0]]), **names))
    assert conditions.round(2).tolist() == [114.59, np.inf]
    with pytest.raises(ValueError, match="gimbal lock"):
        ch.euler_rate_matrix_inv(backend([0, np.pi, 0]), "zxz", axes="extrinsic", frame="body")


def test_speed_of_nlerp():
    t, a, b, arc = np.linspace(0, 1, 2001), SO3.identity(), SO3.about_x(2.0), 1.0
    speed = ch.velocity(t, ch.interpolate(a, b, t, "nlerp"), frame="body")[:, 0] / 2
    blend = np.outer(1 - t, a.as_wxyz()) + np.outer(t, b.as_wxyz())
    assert_close(speed, np.sin(arc) / (blend**2).sum(1), 1e-6)
    assert speed.argmax() == 1000


def test_times_do_not_set_the_float_type(backend):
    rates = np.zeros((3, 3), np.float32)
    r = ch.integrate(backend([0, 1, 2]), rates, frame="body").log()
    assert isinstance(r, backend.array_type)
    assert as_numpy(r).dtype == np.float32


@pytest.mark.parametrize("window", [3, 13, 15, 27, 41])
def test_a_window_is_a_weighted_quadratic_fit(window, backend, rng):
    t, angles = np.cumsum(rng.uniform(0.5, 1.5, 41)), np.cumsum(rng.normal(0, 0.3, 41))
    slopes = []
    for i, first in enumerate(np.clip(np.arange(41) - window // 2, 0, 41 - window)):
        offsets = t[first : first + window] - t[i]
        weights = 1 - (offsets / (abs(offsets).max() * (1 + 2 / window))) ** 2
        slopes.append(np.polyfit(offsets, angles[first : first + window], 2, w=weights)[1])
    g = backend.group(SO2.from_angle(angles))
    assert_close(ch.velocity(backend(t), g, frame="body", window=window)[:, 0], slopes, 1e-10)


@pytest.mark.parametrize("gap", [10.0, 1e3, 1e5])
@pytest.mark.parametrize("window", [5, 21])
def test_a_window_in_float32_is_accurate_beside_a_gap(gap, window):
    t = 0.01 * (np.arange(60) + gap * (np.arange(60) >= 30))
    g = SO2.from_angle(np.sin(0.05 * np.arange(60, dtype=np.float32)))
    single, double = (ch.velocity(t, x, frame="body", window=window) for x in (g, g.like(t)))
    # Seen from across the gap, float32 rounds the times by this share of a step.
    assert_close(single, double, 1e-5 + gap * np.finfo(np.float32).eps)
