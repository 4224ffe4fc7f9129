import shlex
import subprocess
import sys
from pathlib import Path

from docs.transcripts import run_command
from examples import learn_rotation

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(name, *arguments):
    status, printed = run_command(shlex.join(["python", *map(str, [EXAMPLES / name, *arguments])]))
    assert status == 0
    return printed


def test_tour():
    assert "1.000 from the hinge" in run("tour.py")


def test_learn_rotation(monkeypatch, capsys):
    # One worker, since each spends most of this test on importing PyTorch.
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr(sys, "argv", ["learn_rotation.py", "--steps", "5", "--seeds", "1"])
    learn_rotation.main()
    assert capsys.readouterr().out.count(" / ") == 22


def test_banana():
    plain, fitted, propagated = (
        float(line.split()[-2]) for line in run("banana.py").splitlines()[1:]
    )
    assert plain > 1.2 * max(fitted, propagated)


def test_club_face():
    # Two axes tilt the normal: √2 · 0.5°. So do 35 and 25 rad/s, for 1 ms.
    printed = run("club_face.py")
    assert "0.71°" in printed
    assert "2.46°" in printed


def test_parquet_with_dask():
    # A cluster changes the settings of its process.
    command = [sys.executable, EXAMPLES / "parquet_with_dask.py", "--files", "3"]
    assert float(subprocess.check_output(command, text=True).split()[-2]) < 1e-13


def test_learn_uncertainty():
    rows = run("learn_uncertainty.py", "--steps", "400", "--views", "300").splitlines()
    predicted, actual, twist = (float(cell.strip(" °")) for cell in rows[3].split("|")[2:5])
    assert 0.7 < predicted / actual < 1.4
    # A uniform twist has a root mean square of 104°.
    assert twist > 90


def test_diffuse_rotations():
    rows = run("diffuse_rotations.py", "--steps", "400", "--samples", "200").splitlines()
    data, model, uniform = (float(row.split("|")[2].strip(" °")) for row in rows[2:])
    assert data < model < uniform / 2
