"""The audit's page says and draws what its report holds."""

import html
import re
import sys

import numpy as np
import pytest

import chasles as ch
from chasles import SE3, SO3
from chasles.auditing import Finding, Report
from chasles.io import Gyro
from chasles.trajectories.positions import Positions
from tests.plot.samples import EPOCH, LATE, by_title, columns, estimate, gyro, scaled, truth


def figures_of(report):
    return by_title(
        ch.plot.before_and_after(report._before, report._repaired, report._reference, report._gyro)
    )


def rms(values):
    return np.sqrt(np.nanmean(np.square(values), axis=0))


def verdict(page):
    inside = re.search(r'(?s)<section id="verdict".*?</section>', page)[0]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", inside)).split())


@pytest.fixture
def without_plotly(monkeypatch):
    monkeypatch.setitem(sys.modules, "plotly", None)


def swapped(path):
    poses = SE3.from_parts(SO3.from_wxyz(path.rotations.as_xyzw()), path.positions)
    return ch.Trajectory(poses, times_ns=path.times_ns, length_unit="m")


def assert_errors_are_the_report_s(report):
    figures, evidence = figures_of(report), report.errors[0].evidence
    for stage in ("before", "after"):
        reported = [evidence[f"position_error_{stage}"], evidence[f"angle_error_deg_{stage}"]]
        _, drawn = columns(figures[f"Errors, {stage} the repair"], stage)
        assert rms(drawn) == pytest.approx(reported, rel=0.02)
    return figures, evidence


@pytest.mark.parametrize("fault", [swapped, lambda x: x.shifted(0.4), lambda x: scaled(x, 1000)])
def test_the_errors_drawn_are_those_reported(fault):
    assert_errors_are_the_report_s(ch.audit(fault(estimate()), truth()))


def test_the_euler_angles_of_a_real_run_show_the_reported_error(data):
    folder = data / "trajectories"
    reference = ch.read(folder / "tum_fr1_xyz_groundtruth.txt")
    slam = ch.read(folder / "tum_fr1_xyz_rgbdslam.txt")
    figures, evidence = assert_errors_are_the_report_s(ch.audit(swapped(slam), reference))
    seconds, angles = columns(figures["Euler angles, intrinsic zyx, after the repair"], "after")
    shown = ~np.isnan(seconds)
    drawn = SO3.from_euler(angles[shown], "zyx", axes="intrinsic", degrees=True)
    there = reference.at(reference.seconds[0] + seconds[shown], max_gap=1).rotation
    seen = rms(drawn.angle_to(there, degrees=True))
    assert seen == pytest.approx(evidence["angle_error_deg_after"], rel=0.02)
    # The alignment of the positions would show three times that.
    assert np.degrees(ch.compare(slam, reference).angle_rmse) > 3 * seen


def test_a_far_clock_does_not_move_the_series_that_share_one():
    figures = figures_of(ch.audit(estimate().shifted(-EPOCH - LATE), truth(), gyro()))
    assert "Errors, before the repair" not in figures
    starts = {"gyro": 0, "reference": 1, "after": 1 + LATE, "before": 0}
    for figure in (x for title, x in figures.items() if not title.startswith("Path")):
        assert figure.layout.xaxis.title.text == f"seconds since {EPOCH - 1}"
        for trace in figure.data:
            assert trace.x[0] == pytest.approx(starts[trace.name.split()[0]], abs=0.01)
            assert ("another clock" in trace.name) == trace.name.startswith("before")
    # Only the clock is wrong, so the angles are the same before and after.
    before, after = (
        columns(next(v for k, v in figures.items() if "Euler" in k and stage in k), stage)[1]
        for stage in ("before", "after")
    )
    np.testing.assert_allclose(before, after, atol=1e-6)


def test_only_what_a_repair_changed_is_drawn_twice():
    clean = figures_of(ch.audit(estimate(), truth()))
    assert {trace.name for x in clean.values() for trace in x.data} == {
        "reference",
        "trajectory",
        "start",
    }
    resized = ch.plot.before_and_after(scaled(estimate(), 1000), estimate(), truth())
    twice = [title.split(",")[0] for title in by_title(resized) if "the repair" in title]
    assert twice == ["Path", "Path", "Errors", "Errors"]
    signs = ch.Trajectory(SO3.from_wxyz(-truth().rotations.as_wxyz()))
    assert len(ch.plot.before_and_after(signs, ch.Trajectory(truth().rotations))) == 2


def test_the_gyro_is_drawn_against_the_rates():
    turns = ch.Trajectory(truth().rotations, times_ns=truth().times_ns)
    figures = figures_of(ch.audit(turns.inv(), gyro=gyro()))
    misses = {}
    for stage in ("before", "after"):
        figure = figures[f"Rates against the gyro, {stage} the repair"]
        (t, rates), (their_t, measured) = columns(figure, stage), columns(figure, "gyro")
        misses[stage] = abs(rates - measured[np.searchsorted(their_t, t - 1e-6)]).max()
    assert misses["after"] < 0.1
    assert misses["before"] > 50


def test_a_reference_without_times_or_positions():
    path, turns = truth(), ch.Trajectory(truth().rotations)
    figures = by_title(ch.plot.before_and_after(path, path, turns))
    assert [trace.name for trace in next(iter(figures.values())).data] == ["trajectory", "start"]
    seconds, errors = columns(figures["Errors"], "trajectory")
    assert (seconds[-1], errors.max()) == pytest.approx((path.duration, 0), abs=1e-6)
    assert not any(
        "Path" in title for title in by_title(ch.plot.before_and_after(turns, turns, path))
    )
    apart = ch.plot.before_and_after(path[:1], path[:1], path.shifted(1e6))
    assert "Not aligned" in apart[0].layout.meta["caption"]


def test_a_reference_of_positions_alone_shows_no_rotations():
    points = Positions(truth().times_ns, truth().positions, "m")
    path, errors, angles, speed = ch.plot.before_and_after(estimate(), estimate(), points)
    assert path.data[0].name == "reference"
    assert {trace.name for x in (angles, speed) for trace in x.data} == {"trajectory"}
    assert rms(columns(errors, "trajectory")[1]) == pytest.approx([0.005 * 3**0.5], rel=0.1)


@pytest.mark.parametrize("kind", ["untimed", "timed", "positions"])
def test_rows_keep_their_numbers_after_a_hidden_one(monkeypatch, kind):
    twists = truth().poses[::5].log()
    whole = ch.Trajectory(SE3.exp(twists), seconds=range(300) if kind == "timed" else None)
    whole = Positions(None, whole.positions) if kind == "positions" else whole
    twists[100:110] = np.nan
    twists[200] += 0.5
    drawn = []
    monkeypatch.setattr(ch.plot, "html_fragment", drawn.extend)
    ch.audit(ch.Trajectory(SE3.exp(twists, invalid="nan")), whole).as_html()
    samples, errors = columns(by_title(drawn)["Errors"], "trajectory")
    assert samples[np.nanargmax(errors[:, 0])] == 200
    assert np.flatnonzero(np.isnan(errors[:, 0])).tolist() == list(range(100, 110))
    assert np.nanargmax(columns(drawn[-1], "trajectory")[1]) in (200, 201)


def test_the_figures_need_plotly_and_the_rest_does_not(monkeypatch):
    report = ch.audit(estimate().inv(), truth())
    assert report.as_html().count('class="plotly-graph-div"') == 8
    monkeypatch.setitem(sys.modules, "plotly", None)
    page = report.as_html()
    assert "<script" not in page
    (error,) = report.errors
    assert verdict(page).startswith(f"{error.message} The audit is sure")
    assert f"angle error is {error.evidence['angle_error_deg_after']:.3g}°" in verdict(page)
    assert verdict(page).endswith("--fix OUT to chasles audit: report.repaired()")


def test_the_verdict_claims_no_more_than_is_known(without_plotly):
    alone = verdict(ch.audit(truth()).as_html())
    assert alone.startswith("No error was found. One recording alone cannot show")
    assert alone.endswith("ch.audit(trajectory, reference=other)")
    mounted = ch.audit(estimate() @ SE3.from_rotation(SO3.about_x(0.3)), truth())
    assert verdict(mounted.as_html()).startswith("No error was found. The body frame is turned")
    in_degrees = Gyro(gyro().times_ns, np.degrees(gyro().rates))
    assert "The fault is in the gyro" in verdict(ch.audit(truth(), gyro=in_degrees).as_html())
    function = ch.audit_function(lambda p, q: ((p - q) ** 2).sum(), takes="wxyz")
    assert "--fix" not in function.as_html()
    some = [Finding("a", "error", "", "A.", {}, "x", True), Finding("b", "error", "", "B.", {}, "")]
    mixed = verdict(Report("it", some, scope=("All.",)).as_html())
    assert mixed.startswith("A. B. The audit is sure of the repair for 1 of the 2 errors only.")


def test_a_repair_made_in_reading_is_owned_up_to(tmp_path):
    rows = np.c_[np.arange(50), np.linspace(0, 1, 50)[:, None] * [1, 2, 3], [[0, 0, 0, 2]] * 50]
    np.savetxt(tmp_path / "long.tum", rows)
    assert "own numbers: non-unit." in ch.audit(tmp_path / "long.tum").as_html()
