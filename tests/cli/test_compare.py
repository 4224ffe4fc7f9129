import json

import numpy as np
import pytest
from click.testing import CliRunner

import chasles as ch
from chasles import SE3
from chasles.cli.compare import compare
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
