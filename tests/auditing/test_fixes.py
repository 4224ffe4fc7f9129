"""Every printed fix is typed, as Python and as options, and the result is audited again."""

import json
import re
import shlex

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.spatial.transform import Rotation

import chasles as ch
from benchmarks.audit_rates import FAULTS, gyro, motion, noisy, plant
from chasles import SE3, SO3
from chasles.cli.audit import audit
from chasles.io import Gyro

pytestmark = pytest.mark.filterwarnings("ignore::chasles.trajectories.trajectory.DataWarning")
TIMES = np.arange(500) / 20
AT = motion("handheld", np.random.default_rng(0))
TRUTH = AT(TIMES)
ESTIMATE = noisy(TRUTH, np.random.default_rng(1), 0.002, 0.002)
RATES = Gyro(*gyro(AT, 25, [], np.random.default_rng(2)))
OPTION = re.compile(r"(\w+=(?:'[^']*'|True))\)? \((--[a-z-]+(?: '[^']*'| [^)]*)?)\)")
HIDDEN = SE3.exp([np.nan] * 6, invalid="nan")
NAMES = {"ch": ch, "np": np, "SO3": SO3, "SE3": SE3}


def typed(fix, tr):
    """Put what a line of code gives in its place in the trajectory."""
    code = fix.split(", or the opposite")[0].split(", or ")[-1]
    result = eval(code, {**NAMES, "tr": tr, "r": tr.rotations})
    if isinstance(result, ch.Trajectory):
        return result
    parts = (result, tr.positions) if isinstance(result, SO3) else (tr.rotations, result)
    return ch.Trajectory(SE3.from_parts(*parts, invalid="nan"), times_ns=tr.times_ns)


def faulty_trajectories():
    clean, turn = ESTIMATE.trajectory(), SE3.from_rotation(SO3.about_z(87, degrees=True))
    for fault in FAULTS:
        yield pytest.param(plant(fault, ESTIMATE, np.random.default_rng(3)).trajectory(), id=fault)
    flipped = ESTIMATE._replace(positions=ESTIMATE.positions * [1, -1, 1])
    yield pytest.param(flipped.trajectory(), id="mirrored positions")
    turned = Rotation.from_quat(ESTIMATE.rotations.as_quat() * [1, -1, -1, 1])
    yield pytest.param(ESTIMATE._replace(rotations=turned).trajectory(), id="mirrored rotations")
    yield pytest.param(clean @ SE3.exp([0.5, 0.3, -0.2, 0.1, 0, 0.2]), id="mount")
    yield pytest.param(turn @ clean @ turn, id="near other axes")
    yield pytest.param(clean.change_axes(world=("enu", "ned"), body=("flu", "frd")), id="axes")


@pytest.mark.parametrize("tr", list(faulty_trajectories()))
def test_code_does_what_the_repair_does(tr):
    tr = ch.Trajectory(tr.poses.replace(7, HIDDEN), times_ns=tr.times_ns)
    report = ch.audit(tr, TRUTH.trajectory())
    fixes = [x.fix for x in report.findings if x.sure]
    assert fixes
    for fix in fixes:
        tr = typed(fix, tr)
    tr = tr[np.delete(np.arange(len(tr)), 7)]
    assert tr.poses.isclose(report.repaired().poses, atol=1e-5).all()
    assert not [
        x for x in ch.audit(tr, TRUTH.trajectory()).findings if x.sure or x.severity != "note"
    ]


@pytest.mark.parametrize(
    "rates",
    [
        RATES.rates * 1000,
        np.degrees(RATES.rates) * 1000,
        RATES.rates * 1.3,
        RATES.rates + np.array([0.02, 0, -0.05]),
        RATES.rates[:, [1, 0, 2]],
        RATES.rates[:, [1, 2, 0]],
        Rotation.from_rotvec([0.3, 1, 0.2]).apply(-RATES.rates),
    ],
)
def test_code_mends_a_gyro(rates):
    faulty = RATES._replace(rates=rates)
    (finding,) = ch.audit(TRUTH.trajectory(), gyro=faulty).findings
    mended = faulty._replace(rates=eval(finding.fix, {**NAMES, "gyro": faulty}))
    assert not ch.audit(TRUTH.trajectory(), gyro=mended).findings


def save(path, header, *columns):
    np.savetxt(path, np.column_stack(columns), "%.6f", ",", header=header, comments="")
    return str(path)


def run(*arguments):
    result = CliRunner().invoke(audit, [*arguments, "--json"], catch_exceptions=False)
    return [x for x in json.loads(result.stdout)["findings"] if x["severity"] == "error"]


def misread_files():
    r, p, zyx = ESTIMATE.rotations, ESTIMATE.positions, "euler-zyx-intrinsic"
    angles, radians = "roll (rad),pitch (rad),yaw (rad)", {"rotation": zyx}
    yaw, pitch, roll = r.as_euler("ZYX").T
    for code, header, values, positions, options in [
        ("quaternion-order", "qw,qx,qy,qz", r.as_quat(), p, {}),
        ("quaternion-order", "q[0],q[1],q[2],q[3]", r.as_quat(), p, {"rotation": "wxyz"}),
        ("euler-sequence", angles, r.as_euler("ZXY")[:, ::-1], p, radians),
        ("euler-sequence", angles, np.c_[roll, pitch, -yaw], None, radians),
        ("representation", angles, r.as_rotvec()[:, ::-1], p, radians),
        ("representation", angles, r.as_rotvec(), p, radians),
        ("angle-unit", angles, np.degrees([roll, pitch, yaw]).T, p, radians),
        (
            "angle-unit",
            "roll,pitch,yaw",
            np.c_[roll, pitch, yaw],
            p,
            radians | {"angle_unit": "deg"},
        ),
        ("pose-inverted", "qx,qy,qz,qw", r.inv().as_quat(), -r.inv().apply(p), {}),
        ("length-scale", "qx,qy,qz,qw", r.as_quat(), 1000 * p, {}),
    ]:
        yield pytest.param(code, header, values, positions, options, id=f"{code}, {header}")


@pytest.mark.parametrize(
    ("code", "header", "values", "positions", "options"), list(misread_files())
)
def test_options_read_the_file_rightly(code, header, values, positions, options, tmp_path):
    place = [] if positions is None else [positions]
    header = "time (s)," + "x (m),y (m),z (m)," * len(place) + header
    path = save(tmp_path / "poses.csv", header, TIMES, *place, values)
    TRUTH.trajectory().write(reference := str(tmp_path / "truth.tum"))
    flags = [x for name, value in options.items() for x in ("--" + name.replace("_", "-"), value)]
    (finding,) = run(path, "--reference", reference, *flags)
    assert (finding["code"], finding["sure"]) == (code, True)
    keywords, more = zip(*OPTION.findall(finding["fix"]), strict=True)
    assert not run(path, "--reference", reference, *flags, *shlex.split(" ".join(more)))
    assert ch.audit(path, reference, **options | eval(f"dict({', '.join(keywords)})")).ok


@pytest.mark.parametrize(("factor", "unit"), [(np.degrees(1), "rad"), (1, "deg")])
def test_options_read_the_gyro_rightly(factor, unit, tmp_path):
    path = save(
        tmp_path / "imu.csv", "time (s),gyro_x,gyro_y,gyro_z", RATES.seconds, RATES.rates * factor
    )
    TRUTH.trajectory().write(poses := str(tmp_path / "truth.tum"))
    (finding,) = run(poses, "--gyro", path, "--gyro-angle-unit", unit)
    ((_, flag),) = OPTION.findall(finding["fix"])
    assert not run(poses, "--gyro", path, *flag.split())
    assert ch.audit(poses, gyro=eval(finding["fix"].split(" (--")[0], {"ch": ch, "path": path})).ok


def test_positions_alone_in_other_axes_are_no_mirror():
    level = motion("vehicle", np.random.default_rng(0))(TIMES)
    faulty = level._replace(positions=level.positions[:, [1, 0, 2]] * [1, 1, -1]).trajectory()
    report = ch.audit(faulty, level.trajectory())
    (finding,) = report.errors
    assert "not in one world frame" in finding.message
    assert report.repaired().poses.isclose(faulty.poses).all()
    mended = typed(finding.evidence["candidates"][0].split("Fix: ")[1], faulty)
    assert mended.poses.isclose(level.trajectory().poses, atol=1e-3).all()


def test_brief_turns_amid_rest_show_the_quaternion_order():
    rng = np.random.default_rng(0)

    def at(t):
        return AT(5 * np.tanh(t - 20))._replace(seconds=t)

    estimate, rates = noisy(at(np.arange(2000) / 50), rng, 1e-4, 0), Gyro(*gyro(at, 40, [], rng))
    assert ch.audit(estimate.trajectory(), gyro=rates).ok
    faulty = plant("quaternion-order", estimate, rng).trajectory()
    assert [x.code for x in ch.audit(faulty, gyro=rates).errors] == ["quaternion-order"]


@pytest.mark.parametrize(
    ("kind", "stop", "inverted", "severity"),
    [("new map", 200, False, "warning"), ("frozen", 450, True, "error")],
)
def test_code_cuts_out_a_loss_of_tracking(kind, stop, inverted, severity):
    poses, lost = ESTIMATE.trajectory().poses, np.arange(150, stop)
    wrong = poses[lost * 0 + 149] if kind == "frozen" else poses[150].inv() @ poses[lost]
    poses = poses.replace(lost, wrong).replace(7, HIDDEN)
    tr = ch.Trajectory(poses.inv() if inverted else poses, seconds=TIMES)
    report = ch.audit(tr, TRUTH.trajectory())
    (finding,) = [x for x in report.findings if x.code == "tracking-lost"]
    assert (finding.severity, finding.where) == (severity, f"samples 150 to {stop - 1}")
    assert {x.code for x in report.errors} - {"tracking-lost"} == {*["pose-inverted"] * inverted}
    assert not any(x.sure for x in report.errors)
    assert typed(finding.fix, tr).seconds == pytest.approx(np.delete(TIMES, np.r_[7, lost]))


def test_code_bridges_hidden_rows():
    poses = TRUTH.trajectory().poses.replace(slice(100, 103), HIDDEN)
    tr = ch.Trajectory(poses, seconds=TIMES)
    (fix,) = [x.fix for x in ch.audit(tr).findings if x.code == "gap"]
    filled = eval(fix, {"tr": tr})
    assert (len(filled), ch.audit(filled).findings) == (len(tr), [])


@pytest.mark.parametrize("other", [{"reference": TRUTH.trajectory()}, {"gyro": RATES}])
def test_code_mends_a_clock_at_another_rate(other):
    tr = ESTIMATE._replace(seconds=TIMES * 1.01).trajectory()
    if "gyro" in other:
        tr = TRUTH._replace(seconds=TIMES * 1.01).trajectory()
    (finding,) = [x for x in ch.audit(tr, **other).findings if "clock_rate" in x.evidence]
    assert finding.evidence["clock_rate"] == pytest.approx(1 / 1.01 - 1, rel=0.05)
    mended = ch.audit(typed(finding.fix, tr), **other)
    assert not [x for x in mended.findings if "clock_rate" in x.evidence]


@pytest.mark.parametrize(
    "fault", [None, "pose-inverted", "mirrored", "length-scale", "time-offset"]
)
def test_positions_alone_are_a_reference(fault, tmp_path):
    path = save(
        tmp_path / "gps.csv", "time (s),x (m),y (m),z (m)", TIMES[::4], TRUTH.positions[::4]
    )
    faulty = plant(fault, ESTIMATE, np.random.default_rng(3)).trajectory()
    faulty.write(poses := str(tmp_path / "poses.tum"))
    report = ch.audit(faulty, path)
    assert [x.code for x in report.findings if x.severity != "note"] == [fault] * bool(fault)
    assert len(run(poses, "--reference", path)) == len(report.errors)
    assert "Not checked: the rotations, as the reference has none." in report.scope
    if fault != "mirrored":
        assert ch.compare(report.repaired(), TRUTH.trajectory()).position_rmse < 0.01


def test_hidden_rows_do_not_unpair_a_file_without_times(tmp_path):
    numbers = np.c_[ESTIMATE.positions, ESTIMATE.rotations.inv().as_quat()]
    numbers[[5, 6, 300]] = np.nan
    path = save(tmp_path / "poses.csv", "x,y,z,qx,qy,qz,qw", numbers)
    report = ch.audit(path, ch.Trajectory(TRUTH.trajectory().poses))
    assert [(x.code, x.sure) for x in report.errors] == [("rotation-inverted", True)]
    assert [x.code for x in report.findings].count("gap") == 1


def test_no_lever_is_repaired_on_a_path_that_nothing_explains():
    stray = ESTIMATE.positions + 0.4 * np.sin(np.outer(TIMES, [1, 2, 3]))
    mount = SE3.from_parts(SO3.about_z(1.0), [1, 0, 0])
    report = ch.audit(ESTIMATE._replace(positions=stray).trajectory() @ mount, TRUTH.trajectory())
    assert [x.where for x in report.errors] == ["positions"]
    assert "body origin" not in [x.where for x in report.findings]
