import io
import json
import sys

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from chasles.cli import main
from tests.support.backends import assert_close, run_fresh


@pytest.fixture
def run(monkeypatch, capsys):
    def run(arguments, stdin=""):
        monkeypatch.setattr(sys, "argv", ["chasles", "convert", *arguments.split()])
        data = stdin if isinstance(stdin, bytes) else stdin.encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, *capsys.readouterr()

    return run


def test_as_a_program_that_loads_nothing_for_files():
    printed = run_fresh("""
        import runpy, sys
        sys.argv[1:] = "convert --from euler-zyx-intrinsic --to wxyz --degrees 60 30 45".split()
        try:
            runpy.run_module("chasles", run_name="__main__")
        except SystemExit as end:
            assert not end.code
        assert not {"chasles.io", "chasles.trajectories"} & set(sys.modules)
        import chasles.io
        assert not {"pyarrow", "rosbags"} & set(sys.modules)
    """)
    assert_close(np.array(printed.split(), float), [0.822363, 0.200562, 0.391904, 0.360423], 5e-7)


def test_negative_numbers_are_not_options(run):
    status, out, _ = run("--from rotvec -1e-3 -.5 -2 --to matrix --json")
    assert status == 0
    assert_close(json.loads(out), Rotation.from_rotvec([-1e-3, -0.5, -2]).as_matrix())


def test_rows_keep_every_digit(run, rng):
    v = rng.uniform(-1, 1, (10_050, 3))
    _, out, _ = run(
        "--from rotvec --to xyzw", "\n".join(" ".join(map(repr, r)) for r in v.tolist())
    )
    assert_close(np.loadtxt(io.StringIO(out)), Rotation.from_rotvec(v).as_quat(), 1e-15)


@pytest.mark.parametrize(
    "text",
    [
        "0.5,-1,0\n0,0,0.25",
        "\ufeff0.5\t-1\t0\t\r\n\r\n0\t0\t0.25\r\n",
        "# x y z\n  0.5   -1 0 # first\n0 0 2.5E-1\n\n",
        "0,5;-1;0\n;;\n0;0;0,25\n",
        "0,5\t-1\t0\n0\t0\t0,25\n",
        "[[0.5, −1, 0],\n [0, 0, 0.25]]",
        '"0.5","-1","0"\n"0","0","0.25"\n',
    ],
)
def test_rows_as_people_save_them(run, text):
    command = "--from rotvec --to wxyz"
    assert run(command, text) == run(command, "0.5 -1 0\n0 0 0.25\n")
    assert run(command, text)[1].count("\n") == 2


def test_overview(run):
    _, out, _ = run("--from euler-zyx-intrinsic --degrees 10 89 0")
    lines = {line.split()[0]: line for line in out.splitlines() if line[0] != " "}
    assert len(lines) == 32
    assert lines["euler-zyx-intrinsic"].endswith(" 1 deg from gimbal lock")
    assert lines["wxyz"].endswith("no singularity")
    _, out, _ = run("--from rotvec --json 0 0 3")
    assert_close(json.loads(out)["mrp"]["value"], [0, 0, np.tan(0.75)])
    assert_close(json.loads(out)["mrp"]["distance_to_singularity"], np.pi - 3)


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        ("--from wxyz 0 0 0 0", "", "Error: the quaternion is zero"),
        ("--from wxyz 1 0 0", "", "wxyz takes 4 numbers, not 3"),
        ("--from wxyz 1 0 0 -inf", "", "infinity"),
        ("--from wxyz 1 0 0 o", "", "'o' is not a number"),
        ("--from wxyz --too xyzw 1 0 0 0", "", "--too"),
        ("--from euler-zyx 1 2 3", "", "sequence and the axes"),
        ("--from matrix 1 0 0 0 1 0 0 0 -1", "", "reflection"),
        ("1 0 0 0", "", "--from"),
        ("--from wxyz", "", "no numbers"),
        ("--from wxyz", "1 0 0 0\n\n1 nan 0 0\n", "line 3: NaN"),
        ("--from wxyz", "qx,qy,qz,qw\n0,0,0,1\n", "line 1: 'qx' is not a number"),
        ("--from rotvec", "#DIV/0!,2,3\n", "line 1: '#DIV/0!' is not a number"),
        ("--from rotvec", "1,(2.5),3\n", "line 1: '(2.5)' is not a number"),
        ("--from rotvec", "1,,2,3\n", "line 1: a field is empty"),
        ("--from rotvec", "1\t\t2\t3\n", "line 1: a field is empty"),
        ("--from wxyz", "0,5\t0,5\n", "line 1: wxyz takes 4 numbers, not 2"),
        ("--from rotvec", "1 2 3\n0,5;1\n", "line 2: rotvec takes 3 numbers, not 2"),
        ("--from rotvec", b"\xff\xfe1", "utf-8"),
    ],
)
def test_bad_input_gets_one_line_and_no_output(run, arguments, stdin, message):
    status, out, err = run(f"{arguments} --to matrix", stdin)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
