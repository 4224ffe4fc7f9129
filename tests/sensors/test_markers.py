import gzip
import warnings

import c3d
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import chasles as ch
from chasles import SE3
from chasles.trajectories.trajectory import DataWarning

NAMES = ["A", "B b", "C", "D"]
SHAPE = np.array([[0, 0, 0], [0.1, 0, 0], [0, 0.06, 0], [0.02, 0.03, 0.05]]) + 1


def cluster(count=50, noise=0.0):
    t = np.arange(count) / 60
    poses = SE3.exp(np.outer(t, [1, 2, -1, 0.3, 0, 0.1]))
    points = (
        poses[:, None].apply(SHAPE) + np.random.default_rng(0).normal(size=(count, 4, 3)) * noise
    )
    return t, poses, points


def trc(count=6, unit="mm"):
    t, _, points = cluster(count)
    points[2, 1] = points[3, 3] = np.nan
    head = [
        "PathFileType\t4\t(X/Y/Z)\ta.trc",
        "DataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits",
        f"60.00\t60.00\t{count}\t4\t{unit}",
        "Frame#\tTime\t" + "\t\t\t".join(NAMES),
        "\t\t" + "\t".join(f"{axis}{i}" for i in "1234" for axis in "XYZ"),
        "",
    ]
    cells = ["\t".join(f"{x:.6f}" for x in row.ravel() * 1000).replace("nan", "") for row in points]
    return "\n".join(
        head + [f"{i + 1}\t{t[i]:.3f}\t{x}" for i, x in enumerate(cells)]
    ) + "\n", points


def c3d_file(path):
    points, writer = cluster(6)[2], c3d.Writer(point_rate=59.94)
    stored = np.zeros((6, 4, 5), np.float32)
    stored[..., :3], stored[2, 1, 3], points[2, 1] = points * 1000, -1, np.nan
    writer.add_frames([(frame, np.zeros((0, 0))) for frame in stored])
    writer.set_point_labels(NAMES)
    writer.point_group.add_str("ANGLES", "", "D", 1, 1)
    with path.open("wb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        writer.write(file)
    return points


def test_three_markers_suffice_and_fewer_are_a_gap():
    t, poses, points = cluster()
    points[5, 0] = points[9, :2] = np.nan
    markers = ch.Markers(NAMES, points, seconds=t)
    tr, seen = markers.track(NAMES), np.arange(50) != 9
    assert tr.poses[seen].isclose(poses[seen], atol=1e-12).all()
    assert (len(tr.gaps()), tr.length_unit) == (1, "m")
    assert np.isnan(markers.residuals(NAMES)).sum(1)[[4, 5, 9]].tolist() == [0, 1, 4]
    assert markers.track(NAMES, 3).poses[7].isclose(poses[7] @ poses[3].inv())
    on_body = markers.track(NAMES, SHAPE - 1)
    assert on_body.poses[7].isclose(poses[7] @ SE3.from_translation([1, 1, 1]))


def test_the_uncertainty_is_that_of_the_errors():
    t, poses, points = cluster(3000, noise=2e-4)
    points[::2, 3] = np.nan
    tr = ch.Markers(NAMES, points, seconds=t).track(NAMES, SHAPE - 0.9)
    truth = poses @ SE3.from_translation([0.9] * 3)
    assert np.mean(tr.uncertainty.mahalanobis(truth) ** 2) == pytest.approx(6, rel=0.06)


def test_still_frames_average_to_a_better_reference(rng):
    markers = ch.Markers(NAMES, SHAPE + rng.normal(size=(400, 4, 3)) * 1e-3, seconds=np.arange(400))
    assert ch.mean(markers.track(NAMES, slice(400)).rotations).angle() < 1e-3


def test_frames_that_fix_no_pose_are_nan_and_spoil_no_other():
    t, poses, points = cluster(noise=2e-4)
    points[:, 2] += (points[:, 0] + points[:, 1]) / 2 - poses.apply(SHAPE[2])
    clean = ch.Markers(NAMES, points, seconds=t).track(NAMES)
    points[10:15, 3] = np.nan  # The other three are on a line, but for noise.
    points[20, [0, 3]] = points[20, [3, 0]]
    markers = ch.Markers(NAMES, points, seconds=t)
    with pytest.warns(DataWarning, match="6 frames, first in 10"):
        tr = markers.track(NAMES)
    assert np.flatnonzero(np.isnan(tr.rotations.angle())).tolist() == [10, 11, 12, 13, 14, 20]
    assert np.trace(tr._covariances[0]) == pytest.approx(np.trace(clean._covariances[0]), rel=0.2)
    assert markers.residuals(NAMES)[20].max() > 0.01
    with pytest.raises(ValueError, match="on one line"):
        markers.track(NAMES[:3])


@pytest.mark.parametrize("reference", [SHAPE * 1000, SHAPE * [1, 1, -1]])
def test_a_reference_in_millimetres_or_mirrored_is_refused(reference):
    t, _, points = cluster(noise=2e-4)
    with pytest.raises(ValueError, match="mirrored"):
        ch.Markers(NAMES, points, seconds=t).track(NAMES, reference)


def nearly_flat(height):
    shape = np.array([[0, 0, 0], [0.1, 0, 0], [0, 0.08, 0], [0.09, 0.1, height]])
    t, poses, _ = cluster(2000)
    noise = np.random.default_rng(0).normal(size=(2000, 4, 3)) * 2e-4
    return t, shape, poses[:, None].apply(shape) + noise


def test_a_mirrored_cluster_is_refused_even_if_nearly_flat():
    t, shape, points = nearly_flat(0.004)
    points[::3, 3] = np.nan
    with pytest.raises(ValueError, match="mirrored from the reference"):
        ch.Markers(NAMES, points, seconds=t).track(NAMES, shape * [-1, 1, 1])


def test_a_single_mirrored_frame_is_left_out():
    t, shape, points = nearly_flat(0.01)
    points[7] *= -1
    with pytest.warns(DataWarning, match="1 frames, first in 7"):
        track = ch.Markers(NAMES, points, seconds=t).track(NAMES, shape)
    assert np.isnan(track.rotations.angle()).sum() == 1


@pytest.mark.parametrize("height", [0, 3e-4, 0.004])
def test_noise_does_not_pass_for_a_mirror(height):
    t, _, points = nearly_flat(height)
    assert np.isfinite(ch.Markers(NAMES, points, seconds=t).track(NAMES).rotations.angle()).all()


def test_refusals():
    t, _, points = cluster()
    points[0, 1] = np.nan
    markers = ch.Markers(NAMES, points, seconds=t)
    for arguments, message in [
        ((NAMES,), r"hides \['B b'\]: pass reference=1"),
        ((["A", "C", "C"],), "three or more different"),
        ((["A", "C", "E"],), "'E'"),
        ((NAMES, 50), "no frame 50"),
        ((NAMES, np.outer(range(4), [1, 2, 3])), "one line"),
    ]:
        with pytest.raises(ValueError, match=message):
            markers.track(*arguments)


@pytest.mark.parametrize(
    "saved",
    [
        lambda x: x.encode(),
        lambda x: x.replace("\n", "\t\r\n").encode("utf-8-sig"),
        lambda x: x.replace("\t\t\t\n", "\n").encode("utf-16"),
        lambda x: x.replace(".", ",").encode(),
        lambda x: x.replace("\t\t\t\n", "\t0\t0\t0\n").encode(),
        lambda x: x.replace("\t\t\t\n", "\tNaN\tNaN\tNaN\n").encode(),
        lambda x: gzip.compress(x.encode()),
        lambda x: x.replace("\n", "\r\r\n").encode(),
        lambda x: x.replace("60.00\t", "  60.00\t\t").encode(),
        lambda x: x.replace("\t", ",").encode(),
        lambda x: x.replace("\t", ";").replace(".", ",").encode(),
    ],
)
def test_trc_as_it_is_saved(tmp_path, saved):
    text, points = trc()
    (tmp_path / "a.trc").write_bytes(saved(text))
    markers = ch.read_markers(tmp_path / "a.trc")
    assert markers.names == NAMES
    assert_allclose(markers.positions, points, atol=1e-9)
    assert_allclose(markers.seconds, np.arange(6) / 60, atol=1e-9)
    assert_allclose(markers.to_pandas()["C y (m)"], markers["C"][:, 1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x.replace("\tmm", "\t"), "no unit is stated"),
        (lambda x: x.replace("\t\t\tB b", ""), "line 4: 4 markers are declared, but 3"),
        (lambda x: x.replace("\n2\t", "\t2\t"), "line 7: the row has 28 cells"),
        (lambda x: x.replace("\t4\tmm", "\t5001\tmm"), "limits are 1 and 5000"),
        (lambda x: x[:-20], "line 12: the row has 13 cells"),
        (lambda x: x.replace("0.017", "soon"), "line 8: a cell is no number"),
        (lambda x: x.replace("0.017", "0.9"), "the time goes back"),
        (lambda x: x[4:], "begins with PathFileType"),
    ],
)
def test_faulty_trc(tmp_path, change, message):
    (tmp_path / "a.trc").write_text(change(trc()[0]))
    with pytest.raises(ValueError, match=message):
        ch.read_markers(tmp_path / "a.trc")


def test_trc_keeps_unlabelled_markers(tmp_path):
    text, points = trc()
    lines = text.split("\n")
    lines[3] = lines[3].replace("B b", "") + "\t\t\t"
    lines[7] += "\t\t\t\t1\t2\t3"
    lines[9] += "\t4\t5\t6\t"
    (tmp_path / "a.trc").write_text("\n".join(lines))
    markers = ch.read_markers(tmp_path / "a.trc")
    assert markers.names == ["A", "marker 2", "C", "D", "marker 5", "marker 6"]
    extra = np.full((6, 2, 3), np.nan)
    extra[1, 1], extra[3, 0] = [0.001, 0.002, 0.003], [0.004, 0.005, 0.006]
    assert_allclose(markers.positions, np.concatenate([points, extra], axis=1), atol=1e-9)

    (tmp_path / "a.trc").write_text(text.replace("\t4\tmm", "\t8\tmm"))
    with pytest.warns(DataWarning, match="declares 8 markers, and names 4"):
        assert ch.read_markers(tmp_path / "a.trc").names == NAMES


def test_c3d_keeps_markers_and_leaves_out_a_model_s_angles(tmp_path):
    points = c3d_file(tmp_path / "a.c3d")
    markers = ch.read_markers(tmp_path / "a.c3d")
    assert markers.names == NAMES[:3]
    assert_allclose(markers.positions, points[:, :3], atol=1e-6)
    assert_allclose(np.diff(markers.seconds), 1 / 59.94, atol=2e-9)


@pytest.mark.filterwarnings("ignore::chasles.trajectories.trajectory.DataWarning")
@pytest.mark.parametrize("name", ["a.trc", "a.c3d"])
def test_a_damaged_file_is_read_or_refused(tmp_path, rng, name):
    path = tmp_path / name
    path.write_text(trc()[0]) if name == "a.trc" else c3d_file(path)
    clean, refused = np.frombuffer(path.read_bytes(), np.uint8), 0
    for i in range(400):
        damaged = clean.copy()
        damaged[rng.integers(min(len(clean), 1100), size=2)] = rng.integers(
            256 if i % 2 else 58, size=2
        )
        path.write_bytes(damaged[: rng.integers(len(clean)) if i % 5 == 0 else None].tobytes())
        try:
            markers = ch.read_markers(path)
            assert markers.positions.shape == (len(markers.seconds), len(markers.names), 3)
        except ValueError as error:
            refused += 1
            assert name in str(error)  # noqa: PT017
    assert 40 < refused < 400


@pytest.mark.parametrize(
    ("file", "names"),
    [
        ("walk_free_01.trc", ["R.Thigh.Upper", "R.Thigh.Front", "R.Thigh.Rear"]),
        ("blanks_for_missing.trc", ["RASI", "LASI", "RPSI", "LPSI"]),
        ("walking2.c3d", ["RASI", "LASI", "RPSI", "LPSI"]),
    ],
)
@pytest.mark.filterwarnings("ignore::chasles.trajectories.trajectory.DataWarning")
def test_real_poses_agree_with_scipy(data, file, names):
    markers = ch.read_markers(data / "markers" / file)
    points = np.stack([markers[name] for name in names], 1)
    first = int(np.argmax(np.isfinite(points).all((1, 2))))
    tr, residuals = markers.track(names, first), markers.residuals(names, first)
    seen = np.isfinite(points[..., 0])
    assert (np.isfinite(tr.positions[:, 0]) == (seen.sum(1) >= 3)).all()
    for i in np.flatnonzero(seen.sum(1) >= 3)[::7]:
        a, b = (x[seen[i]] - x[seen[i]].mean(0) for x in (points[i], points[first]))
        expected, distance = Rotation.align_vectors(a, b)
        assert_allclose(tr.rotations[i].as_matrix(), expected.as_matrix(), atol=1e-10)
        assert np.sqrt(np.nansum(residuals[i] ** 2)) == pytest.approx(distance, abs=1e-7)


def test_a_real_c3d_equals_the_trc_made_from_it(data):
    whole, thinned = (
        ch.read_markers(data / "markers" / x) for x in ("walking2.c3d", "walking2_markers.trc")
    )
    rows = np.searchsorted(whole.seconds, thinned.seconds - 1e-6)
    assert_allclose(whole.seconds[rows], thinned.seconds, atol=1e-6)
    assert whole.names == thinned.names
    assert_allclose(whole.positions[rows], thinned.positions, rtol=5e-5)  # It has five digits.
    with pytest.warns(DataWarning, match="declares 900 frames"):
        ch.read_markers(data / "markers/walk_free_01.trc")
