import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import chasles as ch
from chasles.cli import main

EXAMPLE = Path(__file__).parents[2] / "examples" / "simulate.py"


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    subprocess.check_output([sys.executable, EXAMPLE, "mistake", "--folder", folder])
    return folder


@pytest.fixture
def audit(samples, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(samples, tmp_path / "work"))

    def run(arguments):
        monkeypatch.setattr(sys, "argv", ["chasles", "audit", *arguments.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, *capsys.readouterr()

    return run


def errors(out):
    return [x["code"] for x in json.loads(out)["findings"] if x["severity"] == "error"]


def test_the_sample_is_named_and_repaired(audit):
    status, out, err = audit(
        "faulty.tum --reference truth.tum --fix fixed.txt --html a.html --json"
    )
    assert (status, errors(out)) == (1, ["quaternion-order", "time-offset"])
    assert "wrote fixed.txt as tum" in err
    assert "quaternion-order" in Path("a.html").read_text(encoding="utf-8")
    left = ch.compare(ch.read("fixed.txt"), ch.read("truth.tum"))
    assert (left.pairs, left.angle_rmse) == (600, pytest.approx(0.003 * 3**0.5, rel=0.05))
    status, out, _ = audit("fixed.txt --reference truth.tum")
    assert (status, out.splitlines()[0]) == (0, "Audit of fixed.txt: 0 errors, 0 warnings, 0 notes")


def test_the_options_in_a_fix_work(audit):
    _, out, _ = audit("faulty.tum --reference truth.tum --json")
    options = " ".join(re.findall(r"\((--.*?)\)", json.loads(out)["findings"][0]["fix"]))
    assert errors(audit(f"faulty.tum --reference truth.tum --json {options}")[1]) == ["time-offset"]


def test_gyro_with_its_own_options(audit):
    truth = ch.read("truth.tum")
    rates = truth.velocity(frame="body")[:, :3]
    np.savetxt(
        "gyro.csv", np.degrees(rates), delimiter=",", header="gyro_x,gyro_y,gyro_z", comments=""
    )
    status, _, err = audit("truth.tum --gyro gyro.csv --gyro-angle-unit rad")
    assert status == 2
    assert "--gyro-rate" in err
    status, out, _ = audit("truth.tum --gyro gyro.csv --gyro-angle-unit rad --gyro-rate 100 --json")
    assert (status, errors(out)) == (1, ["gyro-unit"])


@pytest.mark.filterwarnings("ignore:.*kitti means metres")
def test_repaired_times_are_not_lost_in_the_kitti_format(audit):
    truth = ch.Trajectory(ch.read("truth.tum").poses[::10])
    truth[1:].write("estimate.kitti")
    truth[:-1].write("truth.kitti")
    assert audit("estimate.kitti --rate 10 --reference truth.kitti --fix fixed.txt")[0] == 1
    assert ch.read("fixed.txt").seconds[0] == pytest.approx(0.1)


def test_invalid_rows_are_findings_and_not_failures(audit):
    Path("bad.tum").write_text("0 0 0 0 0 0 0 1\n1 0 0 0 0 0 0 0\n2 0 0 0 0 0 0 1\n")
    status, out, _ = audit("bad.tum")
    assert status == 1
    assert "non-unit (line 2)" in out
    Path("bad.kitti").write_text("1 0 0 0 0 1 0 0 0 0 -1 0\n" * 3)
    status, out, err = audit("bad.kitti --fix fixed.txt --json")
    assert (status, errors(out), Path("fixed.txt").exists()) == (1, ["mirrored"], False)
    assert "was not written" in err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("missing.tum", "missing.tum"),
        ("faulty.tum --fix truth.tum", "--force"),
        ("faulty.tum --fix faulty.tum --force", "named twice"),
        ("faulty.tum --reference truth.tum --html truth.tum --force", "named twice"),
        ("faulty.tum --fix out --html out", "named twice"),
        ("faulty.tum --fix out --to bag --html page", "format"),
        ("faulty.tum --gyro-rate 100", "no --gyro"),
    ],
)
def test_refusals_leave_every_file_alone(audit, arguments, words):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, err = audit(arguments)
    assert (status, out) == (2, "")
    assert words in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_repaired_table_keeps_its_other_columns_beside_their_rows(audit):
    truth = ch.read("truth.tum")
    wrong = truth.inv()
    numbers = np.column_stack([truth.seconds + 0.5, wrong.positions, wrong.rotations.as_xyzw()])
    rows = [f"row {i}," + ",".join(map(str, row)) for i, row in enumerate(numbers)]
    rows[20] = f"row 20,{numbers[20, 0]},,,,,,,"
    rows[5], rows[6] = rows[6], rows[5]
    Path("table.csv").write_text("\n".join(["label,time,x,y,z,qx,qy,qz,qw", *rows]) + "\n")
    _, out, _ = audit("table.csv --reference truth.tum --fix fixed.txt --json")
    assert sorted(errors(out)) == ["pose-inverted", "time-offset", "time-order"]
    written = [line.split(",") for line in Path("fixed.txt").read_text().splitlines()]
    labels = [row[written[0].index("label")] for row in written[1:]]
    assert labels == [f"row {i}" for i in range(len(truth))]
    with pytest.warns(UserWarning, match="22"):
        fixed = ch.read("fixed.txt")
    kept = truth[np.arange(len(truth)) != 20]
    assert fixed.poses.isclose(kept.poses).all()
    assert fixed.seconds == pytest.approx(kept.seconds, abs=1e-6)


def test_a_small_error_of_scale_is_reported_but_not_fitted_away(audit):
    truth = ch.read("truth.tum")
    poses = ch.SE3.from_parts(truth.rotations, 1.05 * truth.positions)
    ch.Trajectory(poses, seconds=truth.seconds).write("large.tum")
    status, out, _ = audit("large.tum --reference truth.tum --fix fixed.tum")
    assert (status, "warning: length-scale" in out) == (0, True)
    assert ch.read("fixed.tum").poses.isclose(poses).all()


def test_a_suspicion_of_the_unit_gives_way_to_the_proof(audit):
    t = np.linspace(0, 30, 300)
    angles = 10 * np.sin(np.outer(t, [0.3, 0.5, 0.7]))
    rotations = ch.SO3.from_euler(angles, "zyx", axes="intrinsic", degrees=True)
    ch.Trajectory(rotations, seconds=t).write("turns.csv")
    np.savetxt("angles.txt", np.column_stack([t, angles]))
    command = (
        "angles.txt --rotation euler-zyx-intrinsic --angle-unit rad --time-unit s "
        "--columns time=1,rotation=2,3,4 --json"
    )
    for more, severity in [("", "warning"), (" --reference turns.csv", "error")]:
        findings = json.loads(audit(command + more)[1])["findings"]
        assert [x["severity"] for x in findings if x["code"] == "angle-unit"] == [severity]


@pytest.mark.parametrize("is_faulty", [False, True])
def test_a_fix_keeps_the_valid_half_of_a_row(audit, is_faulty):
    truth = ch.read("truth.tum")
    stored = truth.inv() if is_faulty else truth
    numbers = np.c_[truth.seconds, stored.positions, stored.rotations.as_xyzw()]
    numbers[20, 1:4] = numbers[30, 4:] = numbers[40, 5] = np.nan
    np.savetxt("half.csv", numbers, "%.17g", ",", header="time,x,y,z,qx,qy,qz,qw", comments="")
    audit("half.csv --reference truth.tum --fix fixed.txt")
    written = np.genfromtxt("fixed.txt", delimiter=",", skip_header=1)
    # Beside repaired rows, the same columns would give the others a meaning that they do not have.
    assert written.shape == (len(truth), 15 if is_faulty else 8)
    for row in (20, 30, 40):
        assert set(written[row][~np.isnan(written[row])]) == set(
            numbers[row][~np.isnan(numbers[row])]
        )
    with pytest.warns(UserWarning, match="3 rows without a pose"):
        fixed = ch.read("fixed.txt")
    assert fixed.poses.isclose(truth.poses[~np.isnan(numbers).any(axis=1)]).all()
