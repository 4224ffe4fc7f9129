"""What the figures hold, against values worked out separately."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import Delaunay

import chasles as ch
from chasles import SE2, SE3, SO3
from chasles.io import Gyro
from chasles.kinematics import Clip
from chasles.plot.thinning import thinned

BODY = {"frame": "body", "order": "rotation-first"}
ZYX = {"sequence": "zyx", "axes": "intrinsic"}


def points(trace):
    """Return a trace's points, with NaN where its line breaks."""
    return np.column_stack([trace[axis] for axis in "xyz" if axis in trace]).astype(float)


def solid(trace):
    return points(trace)[~np.isnan(points(trace)).any(1)]


def named(figure, name):
    return next(figure.select_traces({"name": name}))


def helix(count=200):
    t = np.linspace(0, 5, count)
    return ch.Trajectory(SE3.exp(np.outer(t, [0, 0, 1, 1, 0, 0.2])), seconds=100 + t)


def test_frames_show_the_columns_of_the_matrix(backend):
    pose = SE3.exp(backend(np.array([0.1, 0.2, 0.3, 1, 2, 3])))
    matrix = np.asarray(pose.as_matrix())
    figure = ch.plot.frames(pose, size=2)
    for i, axis in enumerate("xyz"):
        expected = [matrix[:3, 3], matrix[:3, 3] + 2 * matrix[:3, i]]
        np.testing.assert_allclose(solid(named(figure, f"body {axis}")), expected, atol=1e-12)


def test_every_group_and_batch_shape_is_drawn(group):
    g = group.random((2, 3), rng=0)
    tips = solid(named(ch.plot.frames(g, size=1), "body x"))[1::2]
    expected = g.apply(np.eye(2 if "2" in group.__name__ else 3)[0]).reshape(6, -1)
    np.testing.assert_allclose(tips[:, : expected.shape[1]], expected, atol=1e-12)


def test_tensors_with_gradients_are_drawn():
    import torch

    r = SO3.exp(torch.tensor([[0, 0, np.pi / 2]], requires_grad=True))
    np.testing.assert_allclose(solid(named(ch.plot.sphere(r), "body x")), [[0, 1, 0]], atol=1e-6)


@pytest.mark.parametrize("up", ["x", "y", "z", "-x", "-y", "-z"])
def test_a_scene_has_one_scale_and_is_never_mirrored(up):
    figure = ch.plot.frames(SE3.from_translation([[0, 0, 0], [4, 1, 2]]), size=1, up=up)
    scene = figure.layout.scene
    spans = np.array([np.diff(scene[f"{axis}axis"].range)[0] for axis in "xyz"])
    scales = abs(spans) / [scene.aspectratio[axis] for axis in "xyz"]
    np.testing.assert_allclose(scales, scales[0])
    shown = np.array([solid(named(figure, f"body {axis}"))[1] for axis in "xyz"]) * np.sign(spans)
    assert np.linalg.det(shown) == pytest.approx(1)
    assert shown["xyz".index(up[-1]), 2] == (-1 if "-" in up else 1)
    assert scene.zaxis.title.text == f"{up[-1]} (input units)"


def test_map_coordinates_lose_an_offset_that_the_axis_names():
    poses = SE3.from_translation([[5429001, 0, 0], [5429003.5, 1, 0]])
    path, series = ch.plot.trajectory(poses), ch.plot.positions(poses)
    label = "x − 5429000 (input units)"
    assert path.layout.scene.xaxis.title.text == series.layout.yaxis.title.text == label
    assert list(path.data[0].x) == list(series.data[0].y) == [1, 3.5]


def test_angles_rates_and_positions_of_a_helix():
    t = np.linspace(0, 5, 200)
    yaw = ch.plot.angles(helix(), **ZYX).data[0]
    np.testing.assert_allclose(points(yaw), np.column_stack([t, np.degrees(t)]), atol=1e-6)
    assert np.nanmax(ch.plot.angles(helix(), **ZYX, unwrap=False).data[0].y) <= 180
    np.testing.assert_allclose(ch.plot.positions(helix()).data[0].y, np.sin(t), atol=1e-12)
    figure = ch.plot.rates(helix(), frame="space")
    np.testing.assert_allclose(figure.data[2].y, np.degrees(1), rtol=1e-6)
    assert figure.layout.xaxis.title.text.startswith("seconds since 100")


def test_series_that_agree_show_equal_angles():
    late = ch.plot.angles({"whole": helix(), "late": helix()[150:]}, **ZYX)
    np.testing.assert_allclose(late.data[1].y, late.data[0].y[150:])


def test_compared_angles_do_not_jump_where_they_linger():
    yaw = np.array([1, -1, 1, 90, 179, 181, 179.0])
    turns = SO3.about_z(yaw, degrees=True)
    np.testing.assert_allclose(ch.plot.angles({"a": turns, "b": turns}, **ZYX).data[0].y, yaw)


def test_rounding_errors_do_not_fill_a_panel():
    figure = ch.plot.rates(helix(), frame="space")
    low, high = figure.layout.yaxis3.range
    assert high - low > 1000 * np.ptp(figure.data[2].y) > 0
    assert ch.plot.positions(helix()).layout.yaxis3.range is None


def test_recordings_on_unrelated_clocks_each_start_at_zero():
    for shift, start in [(1.7e9, 0), (6, 6)]:
        figure = ch.plot.positions({"a": helix(), "b": helix().shifted(shift)})
        assert figure.data[1].x[[0, -1]] == pytest.approx([start, start + 5])
        assert ("another clock" in figure.data[1].name) == (shift > 6)


def test_a_sample_between_two_holes_gets_a_dot():
    where = np.arange(100.0)[:, None] * [1, 0, 0]
    where[[0, 40, 42]] = np.nan
    poses = SE3.from_translation(where, invalid="nan")
    for figure in (ch.plot.trajectory(poses), ch.plot.positions(poses)):
        assert "markers" in figure.data[0].mode
        assert list(np.flatnonzero(figure.data[0].marker.size)) == [41]
    assert points(named(ch.plot.trajectory(poses), "start")).tolist() == [[1, 0, 0]]


def test_frames_at_one_origin_are_named_at_their_tips():
    labels = ch.plot.frames({"a": SO3.identity(), "b": SO3.about_z(np.pi)}).data[-1]
    assert labels.text == tuple("aaabbb")
    np.testing.assert_allclose(points(labels)[3:], np.diag([-1, -1, 1]), atol=0.15)


def test_a_notebook_is_shown_each_figure_of_a_list(monkeypatch):
    shown = []
    monkeypatch.setattr("plotly.io.show", lambda figure, config: shown.append(figure))
    for figures in (ch.plot.overview(helix(), **ZYX), ch.plot.before_and_after(helix(), helix())):
        figures._ipython_display_()
    assert len(shown) == 5 + 3


def test_rates_without_times_with_repeats_and_of_a_gyro():
    figure = ch.plot.rates(SO3.about_x([0, 2, 4], degrees=True), frame="body")
    np.testing.assert_allclose(figure.data[0].y, 2)
    assert figure.layout.yaxis.title.text == "about x (°/sample)"
    repeats = ch.Trajectory(SO3.about_x([0, 2, 2, 4], degrees=True), seconds=[0, 1, 1, 2])
    np.testing.assert_allclose(ch.plot.rates(repeats, frame="body").data[0].y, [2, 2, 2])
    gyro = Gyro(np.array([0, 10**8]), np.array([[np.pi, 0, 0]] * 2))
    np.testing.assert_allclose(ch.plot.rates(gyro, frame="body").data[0].y, 180)
    with pytest.raises(ValueError, match="body frame"):
        ch.plot.rates(gyro, frame="space")


def test_no_line_crosses_a_gap_even_when_thinned():
    path = helix(50_000)[np.r_[:20_000, 30_000:50_000]]
    for trace in (ch.plot.trajectory(path).data[0], ch.plot.positions(path).data[2]):
        (hole,) = np.flatnonzero(np.isnan(points(trace)).any(1))
        heights = points(trace)[[hole - 1, hole + 1], -1]
        np.testing.assert_allclose(heights, path.positions[[19_999, 20_000], 2])


@given(st.integers(1, 3000), st.integers(0, 10**6), st.sampled_from([-1, 1]))
def test_thinning_keeps_the_ends_and_a_spike_that_is_no_extreme(count, where, sign):
    values = np.arange(count)[:, None] * [1.0, -1.0]
    values[where % count, 1] += 0.3 * sign
    kept = thinned(values, 100)
    assert {0, count - 1, where % count} <= set(kept)
    assert len(kept) <= 102
    assert (np.diff(kept) > 0).all()


def test_a_thinned_cloud_keeps_its_outlier():
    angles = np.random.default_rng(0).normal(0, 0.01, 50_000)
    angles[12_345] = np.pi
    drawn = solid(named(ch.plot.sphere(SO3.about_z(angles), "x"), "body x"))
    assert len(drawn) <= 4000
    assert drawn[:, 0].min() == pytest.approx(-1)


def test_an_ellipsoid_lies_at_the_given_mahalanobis_distance(rng):
    root = rng.normal(size=(6, 6))
    x = ch.Gaussian(SE3.random(rng=1), root @ root.T, frame="aligned", order="translation-first")
    offsets = solid(ch.plot.ellipsoids(x, 3).data[0]) - x.mean.translation
    precision = np.linalg.inv((root @ root.T)[:3, :3])
    np.testing.assert_allclose(np.einsum("ni,ij,nj->n", offsets, precision, offsets), 9)


def test_a_turn_about_z_moves_the_other_two_axes():
    x = ch.Gaussian(SO3.identity(), np.diag([0, 0, 0.01]), frame="body")
    loops = solid(named(ch.plot.ellipsoids({"x": x}), "x")).reshape(3, -1, 3)
    np.testing.assert_allclose(
        np.ptp(loops, axis=1), [[0, 0.4, 0], [0.4, 0, 0], [0] * 3], atol=1e-7
    )


def winding_numbers(loops, where):
    a, b = ((loops[part] - where[:, None]) @ [1, 1j] for part in (np.s_[:-1], np.s_[1:]))
    return np.nansum(np.angle(b * a.conj()), 1) / (2 * np.pi)


def test_the_banana_covers_the_poses_within_its_sigmas_and_bends():
    x = ch.Gaussian(SE2.identity(), np.diag([0.3, 0.01, 0.01]), **BODY)
    x = x @ SE2.from_translation([5, 0])
    loops = points(named(ch.plot.banana(x), "Gaussian on SE2"))
    samples = x.sample(500, rng=0)
    inside = samples.translation[x.mahalanobis(samples) < 1.95]
    assert abs(winding_numbers(loops, inside)).min() > 0.99
    # In the hollow: within the convex hull, yet far from every sample.
    hollow = np.array([[3.5, 0]])
    assert Delaunay(inside).find_simplex(hollow) >= 0
    assert winding_numbers(loops, hollow) == pytest.approx(0, abs=1e-9)


def test_a_banana_in_space_shows_the_samples_given():
    samples = SE3.random(5, rng=0)
    figure = ch.plot.banana(ch.Gaussian(SE3.identity(), np.eye(6), **BODY), samples)
    np.testing.assert_allclose(solid(named(figure, "samples")), samples.translation)


def test_a_robot_at_rest_and_moving():
    arm = ch.Chain.example_arm()
    np.testing.assert_allclose(solid(ch.plot.robot(arm).data[1])[-1], [0, 0, 1.2])
    frames = ch.plot.robot(arm, np.outer([0, np.pi / 2], np.eye(6)[1])).frames
    np.testing.assert_allclose(solid(frames[1].data[1])[-1], [0.9, 0, 0.3], atol=1e-12)


def test_a_long_clip_is_thinned_but_keeps_its_glitch():
    angles = np.linspace(0, 1, 2000)
    angles[777] = np.pi / 2
    poses = SE3.from_rotation(SO3.about_z(angles[:, None]))
    clip = Clip(["hip"], [-1], np.zeros((1, 3)), 0.001, [(0, [2, 0, 0])], poses)
    frames = {frame.name: frame for frame in ch.plot.skeleton(clip).frames}
    assert len(frames) < 70
    # The clip's y is the scene's vertical.
    np.testing.assert_allclose(solid(frames["777"].data[1])[1], [0, 0, 2], atol=1e-12)


def test_before_and_after_are_aligned_to_the_reference():
    truth = helix()
    after = ch.Trajectory(SE3.random(rng=3) @ truth.poses, times_ns=truth.times_ns)
    _, path, _, _, angles, _, speed, _ = ch.plot.before_and_after(after.inv(), after, truth)
    np.testing.assert_allclose(solid(named(path, "after")), truth.positions[:, :2], atol=1e-9)
    assert np.nanmax(abs(named(angles, "before").y[:99] - named(angles, "reference").y[:99])) > 30
    np.testing.assert_allclose(solid(named(speed, "before"))[:, 1], np.degrees(1), rtol=1e-6)


def test_one_sample_or_another_length_is_drawn():
    assert len(ch.plot.overview(helix()[:1], **ZYX)) == 5
    assert len(ch.plot.before_and_after(helix(), helix()[:1])) == 6


@pytest.mark.parametrize(
    ("draw", "error", "message"),
    [
        (lambda: ch.plot.frames(np.eye(3)), TypeError, "not ndarray"),
        (lambda: ch.plot.frames({}), ValueError, "nothing to draw"),
        (lambda: ch.plot.frames(SO3.identity(0)), ValueError, "nothing to draw"),
        (lambda: ch.plot.frames(SO3.identity(), up="w"), ValueError, "up must be one of"),
        (lambda: ch.plot.frames(SO3.identity(), size=0), ValueError, "size must be positive"),
        (lambda: ch.plot.frames(SE3.exp([np.nan] * 6, invalid="nan")), ValueError, "is NaN"),
        (lambda: ch.plot.trajectory(SO3.identity(3)), ValueError, "no positions"),
        (lambda: ch.plot.trajectory(SE3.identity((2, 2))), ValueError, "one batch axis"),
        (lambda: ch.plot.sphere(SO3.identity(), "xw"), ValueError, "each axis"),
        (lambda: ch.plot.html_page([]), ValueError, "no figures"),
        (lambda: ch.plot.html_page([[]]), TypeError, "list of figures, not list"),
        (lambda: ch.plot.positions({"imu": SO3.identity(3)}), ValueError, "imu has no positions"),
        (lambda: ch.plot.robot("arm.urdf"), TypeError, "expected a Chain"),
        (lambda: ch.plot.robot(ch.Chain.example_arm(), np.zeros((0, 6))), ValueError, "no frames"),
        (lambda: ch.plot.skeleton("walk.bvh"), TypeError, "expected a Clip"),
        (lambda: ch.plot.banana(SE2.identity()), TypeError, "Gaussian on SE2 or SE3"),
        (lambda: ch.plot.ellipsoids(None, -1), ValueError, "sigmas must be positive"),
        (lambda: ch.plot.robot(ch.Chain.example_arm(), [[[0] * 6]]), ValueError, "q must have"),
    ],
)
def test_bad_input_is_named(draw, error, message):
    with pytest.raises(error, match=message):
        draw()


def test_saving_embeds_the_script_once_and_keeps_an_existing_file(tmp_path):
    figure, path = ch.plot.frames(SO3.identity()), tmp_path / "a.html"
    path.write_text("mine")
    with pytest.raises(FileExistsError, match="force"):
        ch.plot.save(figure, path)
    assert path.read_text() == "mine"
    ch.plot.save([figure] * 3, path, force=True)
    assert path.stat().st_size < 1.1 * len(ch.plot.html_fragment(figure))
    assert path.read_text(encoding="utf-8").count('class="plotly-graph-div"') == 3
    with pytest.raises(ValueError, match=r"end in \.html"):
        ch.plot.save(figure, tmp_path / "a.png")


def test_a_missing_extra_says_how_to_install_it():
    code = "import sys, chasles; sys.modules['plotly'] = None; chasles.plot"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install ".[plot]"' in done.stderr


@pytest.mark.parametrize("old", [{}, {"a.html": "mine"}])
def test_a_failed_write_leaves_the_folder_as_it_was(tmp_path, old):
    for name, text in old.items():
        (tmp_path / name).write_text(text)
    code = """
import resource, chasles as ch
figure = ch.plot.frames(ch.SO3.identity())
resource.setrlimit(resource.RLIMIT_FSIZE, (10**5, 10**5))
ch.plot.save(figure, "a.html", force=True)
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert b"File too large" in done.stderr
    assert {path.name: path.read_text()[:9] for path in tmp_path.iterdir()} == old


def test_a_large_batch_of_gaussians_shows_an_even_share():
    origins = np.arange(1000.0).reshape(20, 50, 1) * [1, 0]
    x = ch.Gaussian(SE2.from_translation(origins), 0.01 * np.eye(3), **BODY)
    shown = points(ch.plot.ellipsoids(x).data[-1])[:, 0]
    assert (len(shown), shown[0], shown[-1]) == (100, 0, 999)
    assert np.ptp(np.diff(shown)) <= 1
    with pytest.raises(ValueError, match="one Gaussian, not 1000"):
        ch.plot.banana(x)
