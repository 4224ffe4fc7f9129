"""The figures of one page share their zero of time, their unit and their colours."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import chasles as ch
from chasles import SE3, SO3
from chasles.plot.scales import Scales
from chasles.trajectories.positions import Positions
from tests.plot.samples import EPOCH, LATE, ZYX, by_title, columns, estimate, gyro, truth


def test_all_figures_share_one_zero_and_only_a_far_clock_has_its_own():
    data = {"truth": truth(), "far": truth().shifted(-1e9), "late": estimate(), "gyro": gyro()}
    starts = {"gyro": 0, "truth": 1, "late": 1 + LATE, "far": 0}
    flat = [x for x in ch.plot.overview(data) if x.data[0].type == "scatter"]
    assert len(flat) == 4
    for figure in flat:
        assert figure.layout.xaxis.title.text == f"seconds since {EPOCH - 1}"
        for trace in figure.data:
            assert trace.x[0] == pytest.approx(starts[trace.name.split()[0]], abs=1e-6)
    assert f"far (another clock, since {EPOCH - 10**9} s)" in [x.name for x in flat[0].data]
    assert {"gyro", "truth"} < {trace.name for trace in flat[-1].data}


@given(
    st.lists(st.tuples(st.integers(-(10**4), 10**4), st.integers(0, 99)), min_size=1, max_size=6)
)
def test_recordings_that_overlap_always_share_a_zero(spans):
    times = [np.array([start, start + length]) for start, length in spans]
    scales = Scales.of({str(i): ch.io.Gyro(x, None) for i, x in enumerate(times)})
    for a in times:
        assert all(scales.zero_of(a) == scales.zero_of(b) for b in times if a[0] <= b[0] <= a[1])


def test_a_clock_that_starts_near_zero_keeps_its_numbers():
    figure = ch.plot.positions(truth().shifted(ns=-EPOCH * 10**9 - 90_000))
    assert (figure.layout.xaxis.title.text, figure.data[0].x[0]) == ("seconds", -9e-5)


def test_a_file_keeps_its_colour_in_every_figure():
    data = {"turns": truth().rotations, "points": Positions(None, truth().positions)}
    data |= {"a": truth(), "b": truth()}
    traces = [trace for figure in ch.plot.overview(data) for trace in figure.data]
    pairs = {(trace.name, trace.line.color) for trace in traces if trace.name in data}
    assert len(pairs) == len({colour for _, colour in pairs}) == 4


def test_metres_are_claimed_only_if_all_state_them():
    unknown = ch.Trajectory(truth().poses, times_ns=truth().times_ns)
    for other, unit in [(estimate(), "m"), (unknown, "input units")]:
        path, position, difference, *_ = ch.plot.overview({"a": truth(), "b": other, "g": gyro()})
        assert (
            path.layout.scene.xaxis.title.text == position.layout.yaxis.title.text == f"x ({unit})"
        )
        assert difference.layout.yaxis.title.text == f"position ({unit})"
        plan, errors, *_ = ch.plot.errors(ch.compare(truth(), other))
        assert all(f"({unit})" in x.layout.yaxis.title.text for x in (plan, errors))
    assert ch.plot.frames(truth()).layout.scene.xaxis.title.text == "x (m)"
    assert ch.plot.frames(SO3.identity()).layout.scene.xaxis.title.text == "x"
    x = ch.Gaussian(ch.SE2.identity(), np.eye(3), frame="body", order="rotation-first")
    assert ch.plot.ellipsoids(x, unit="mm").layout.yaxis.title.text == "y (mm)"


def test_the_difference_is_taken_at_the_sparser_times_without_alignment():
    moved = SE3.from_translation([0, 3, 4]) @ truth()[::50] @ SE3.from_rotation(SO3.about_x(0.1))
    for data in ({"a": truth(), "b": moved}, {"a": moved, "b": truth()}):
        seconds, values = columns(by_title(ch.plot.overview(data))["Difference from a"], "b")
        np.testing.assert_allclose(seconds, np.arange(30), atol=1e-6)
        np.testing.assert_allclose(values, [[5, np.degrees(0.1)]] * 30)
    assert len(ch.plot.overview({"a": truth(), "far": truth().shifted(1e6)})) == 5


def test_positions_alone_get_no_rotations():
    points = Positions(truth().times_ns, truth().positions + np.array([0, 0, 2]), "m")
    path, _ = ch.plot.overview(points)
    assert [trace.name for trace in path.data] == ["", "start"]
    assert len(ch.plot.trajectory(points).data) == 2
    figures = by_title(ch.plot.overview({"truth": truth(), "gps": points}))
    np.testing.assert_allclose(columns(figures["Difference from truth"], "gps")[1], [[2]] * 1500)
    drawn = [title for title, x in figures.items() if any(t.name == "gps" for t in x.data)]
    assert drawn == ["Path", "Position", "Difference from truth"]
    places = {k: Positions(None, np.eye(3), "m", (47, x, 0)) for k, x in [("a", 8), ("b", 9)]}
    with pytest.raises(ValueError, match="same origin="):
        ch.plot.trajectory(places)


def test_the_angles_keep_clear_of_lock_or_say_that_they_do_not():
    drive = SO3.about_y(np.linspace(0, 6, 200))
    for up, sequence in [("-y", "yxz"), ("z", "zxy")]:
        figure = by_title(ch.plot.overview(drive, up=up))[f"Euler angles, intrinsic {sequence}"]
        np.testing.assert_allclose(figure.data[sequence.index("y")].y[-1], np.degrees(6))
        assert "lock" not in figure.layout.meta["caption"]
    assert "gimbal lock" in ch.plot.overview(drive, **ZYX)[1].layout.meta["caption"]
    with pytest.raises(ValueError, match="both a sequence and its axes"):
        ch.plot.overview(drive, "zyx")


def test_a_wrap_is_not_drawn_as_a_jump():
    turns = SO3.about_z(np.arange(0, 700, 10), degrees=True)
    assert np.nanmax(abs(np.diff(ch.plot.angles({"a": turns, "b": turns}, **ZYX).data[0].y))) < 11


@pytest.mark.parametrize("up", ["x", "y", "z", "-x", "-y", "-z"])
def test_up_turns_the_sphere(up):
    figure = ch.plot.overview(ch.Trajectory(SO3.identity(2)), up=up)[0]
    low, high = figure.layout.scene.zaxis.range
    (tip,) = figure.select_traces({"name": f"body {up[-1]}"})
    assert tip.z[0] * np.sign(high - low) == (-1 if "-" in up else 1)
    # The first parallel of the globe is level.
    assert np.ptp(figure.data[0].z[:49]) < 1e-12


def test_a_long_recording_makes_a_small_page():
    t = np.arange(300_000) / 1000
    long = ch.Trajectory(SE3.exp(np.sin(np.outer(t, [1, 2, 3, 4, 5, 6]) / 9)), seconds=t)
    figures = ch.plot.overview({"a": long, "b": long[::2]})
    assert max(len(trace.x) for figure in figures for trace in figure.data) < 4200


def test_the_difference_of_two_models_is_between_the_same_images():
    poses = ch.SE3.random(8, rng=0)
    a, b = (ch.Trajectory(poses[x], names=x) for x in ([0, 1, 2, 4, 5, 7], [0, 2, 3, 4, 6, 7]))
    figures = [*ch.plot.overview({"a": a, "b": b}), *ch.plot.before_and_after(a, a, b)]
    errors = [x for x in figures if x.layout.title.text.startswith(("Difference", "Errors"))]
    assert len(errors) == 2
    for figure in errors:
        assert max(np.nanmax(np.array(trace.y, float)) for trace in figure.data) < 1e-6


def test_a_far_world_does_not_flatten_the_difference_in_angle():
    near = truth()
    turned = near.rotations @ SO3.about_z(np.linspace(0, 0.3, len(near)), degrees=True)
    far = ch.Trajectory(SE3.from_parts(turned, near.positions + 5e6), times_ns=near.times_ns)
    figure = by_title(ch.plot.overview({"near": near, "far": far}))["Difference from near"]
    assert figure.data[1].y.max() == pytest.approx(0.3)
    assert figure.layout.yaxis2.range is None


def test_a_single_sample_has_a_difference_too():
    moved = SE3.from_translation([0, 0, 2]) @ truth()[7:8]
    figure = by_title(ch.plot.overview({"all": truth(), "one": moved}))["Difference from all"]
    assert figure.data[0].y == pytest.approx([2])
