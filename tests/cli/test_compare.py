import csv
import html
import json
from pathlib import Path

import markdown
import numpy as np
import pytest
from click.testing import CliRunner

import chasles as ch
from chasles import SE3
from chasles.cli.compare import compare
from chasles.cli.options import Reading
from chasles.cli.resample import resample

T = np.arange(100) / 100
POSES = SE3.exp(np.sin(np.outer(T, [9, 2, 3, 4, 5, 6])))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(command, arguments):
    return CliRunner().invoke(command, arguments, catch_exceptions=False).stdout


@pytest.mark.parametrize("unit", ["m", None])
def test_metres_are_named_only_if_the_files_do(unit):
    ch.Trajectory(POSES, seconds=T, length_unit=unit).write("a.csv")
    run(resample, "a.csv b.csv --rate 50")
    assert ch.read("b.csv").length_unit == unit
    assert ("(m)" in run(compare, "b.csv a.csv")) == bool(unit)
    assert json.loads(run(compare, "b.csv a.csv --json"))["length_unit"] == unit


def test_a_reference_of_positions_alone():
    ch.Trajectory(POSES, seconds=T, length_unit="m").write("a.csv")
    rows = np.column_stack([T, POSES.translation + np.array([3, 4, 0])])
    np.savetxt("gps.csv", rows, delimiter=",", header="time (s),x (m),y (m),z (m)", comments="")
    found = json.loads(run(compare, "a.csv gps.csv --align none --json"))
    assert (list(found["errors"]), found["angle_rmse_degrees"]) == (["position"], None)
    assert found["position_rmse"] == pytest.approx(5)
    assert "angle" not in run(compare, "a.csv gps.csv")


def test_resample_leaves_a_fast_dropout_empty():
    ch.Trajectory(POSES, seconds=T)[np.r_[:50, 60:100]].write("a.csv")
    assert json.loads(run(resample, "a.csv b.csv --rate 100 --json"))["rows"] == 90
    assert json.loads(run(resample, "a.csv c.csv --rate 100 --max-gap 0.11 --json"))["rows"] == 100


def write_runs(*names):
    """Write truth.tum, and for each name a run that is higher by one more metre."""
    truth = ch.Trajectory(POSES, seconds=T, length_unit="m")
    truth.write("truth.tum")
    for height, name in enumerate(names, 1):
        Path(name).parent.mkdir(exist_ok=True)
        (SE3.from_translation([0, 0, height]) @ truth).write(name)


def test_many_runs_make_one_table():
    write_runs("a/run.tum", "b/run.tum", "c/run.tum")
    command = "a/run.tum b/run.tum c/run.tum truth.tum --align none"
    rows = list(csv.DictReader(run(compare, f"{command} --table csv --summary").splitlines()))
    assert [row["run"] for row in rows] == ["a/run", "b/run", "c/run", "mean", "median", "std"]
    heights = [float(row["position rmse (m)"]) for row in rows]
    assert heights == pytest.approx([1, 2, 3, 2, 2, np.sqrt(2 / 3)], abs=1e-14)
    assert run(compare, f"{command} --digits 2").splitlines()[2].split()[:3] == [
        "b/run",
        "100",
        "2.00",
    ]
    assert "position max (m)" in run(compare, f"{command} --statistic max")
    found = json.loads(run(compare, f"{command} --json"))
    assert [each["position_rmse"] for each in found["runs"]] == pytest.approx([1, 2, 3])
    assert found["notes"] == ["the reference is truth.tum"]


def test_a_name_stays_text_in_every_table():
    name = "=a_b|<i>*&%,[x]"
    write_runs(f"{name}.tum")

    def table(style):
        return run(compare, [f"{name}.tum", "truth.tum", "--table", style]).splitlines()

    assert list(csv.reader(table("csv")))[1][0] == f"'{name}"
    page = markdown.markdown("\n".join(table("markdown")), extensions=["tables"])
    assert f"<td>{html.escape(name)}</td>" in page
    assert table("latex")[4].startswith(r"=a\_b\textbar{}\textless{}i\textgreater{}{*}\&\%,{[}x] &")
    run(compare, [f"{name}.tum", "truth.tum", "--page", "errors.html"])
    page = Path("errors.html").read_text()
    assert f"<td>{html.escape(name)}</td>" in page
    assert name not in page


def test_the_options_give_the_figures_of_the_library(rng):
    write_runs()
    noisy = POSES.plus(rng.normal(size=(100, 6)) / 100, frame="body")
    ch.Trajectory(noisy, seconds=T + 0.003, length_unit="m").write("a.tum")
    command = (
        "a.tum truth.tum --json --align yaw --align-pairs 50 --interpolate --pairs consecutive"
    )
    found = json.loads(
        run(compare, f"{command} --distance 0.5,1 --seconds 0.2 --kitti-lengths 1,2")
    )
    both = ch.read("a.tum"), ch.read("truth.tum")
    expected = ch.compare(*both, align="yaw", align_pairs=50, interpolate=True)
    assert found["position_rmse"] == expected.position_rmse
    assert found["kitti_translation_percent"] == 100 * expected.kitti_drift([1, 2]).translation
    for key, span in [("0.2s", {"seconds": 0.2}), ("0.5", {"distance": 0.5})]:
        rmse = expected.relative_errors(**span, pairs="consecutive").position_rmse
        assert found["errors"][f"relative_position_over_{key}"]["rmse"] == rmse
    found = json.loads(run(compare, f"{command} --distance 0.5 --per-distance"))["errors"]
    assert found["relative_position_percent_over_0.5"]["rmse"] == pytest.approx(200 * rmse)


def test_runs_of_different_kinds_share_a_table_and_a_page():
    write_runs("poses.csv")
    ch.Trajectory(POSES.rotation, seconds=T).write("turns.csv")
    lines = run(compare, "turns.csv poses.csv truth.tum --table csv --page a.html").splitlines()
    assert [bool(row["position rmse (m)"]) for row in csv.DictReader(lines)] == [False, True]
    assert Path("a.html").read_text().count('class="plotly-graph-div"') == 4


@pytest.mark.parametrize("variance", [1.0, 0.0])
def test_nees_is_reported_and_stays_valid_json(variance, monkeypatch):
    moved = SE3.from_translation([0, 0, 2]) @ POSES
    spread = ch.Gaussian(moved, variance * np.eye(6), frame="aligned", order="rotation-first")
    files = {"a": ch.Trajectory(spread), "b": ch.Trajectory(POSES)}
    monkeypatch.setattr(Reading, "read", lambda self, path, **_: files[path])
    found = json.loads(run(compare, "a b --align none --json --page a.html"))["errors"]
    assert found["nees"]["mean"] == (pytest.approx(4) if variance else None)
    assert "position NEES mean" in run(compare, "a b --align none --table text --summary")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.tum", "and then the REFERENCE"),
        ("a.tum ./a.tum truth.tum", "given twice"),
        ("a.tum b.tum truth.tum --distance 900", "a.tum: no two of the 100 pairs"),
        ("a.tum truth.tum --distance 1,x", "'x' is not a valid"),
        ("a.tum truth.tum --per-distance", "needs --distance"),
        ("a.tum truth.tum --json --table csv", "leave out --table"),
        ("a.tum truth.tum --page truth.tum --force", "also an input"),
        ("a.tum truth.tum --page old.html", "--force"),
    ],
)
def test_bad_options_are_named(arguments, message):
    write_runs("a.tum", "b.tum")
    Path("old.html").touch()
    result = CliRunner().invoke(compare, arguments)
    assert result.exit_code
    assert message in result.stderr + str(result.exception)


def test_models_that_lack_different_images_pair_by_name():
    for path, rows in [("images.txt", np.r_[0:4, 5:10]), ("transforms.json", np.r_[0:9])]:
        folder = "images/" * path.endswith("json")
        ch.Trajectory(POSES[rows]).write(path, names=[f"{folder}{i}.png" for i in rows])
    found = json.loads(run(compare, "images.txt transforms.json --align none --json"))
    assert found["pairs"] == 8
    assert found["position_rmse"] < 1e-12
