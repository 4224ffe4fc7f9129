import inspect
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest
import torch

import chasles as ch
from chasles import SE2, SE3, SO2, SO3, convert
from chasles.engine.kernel import KERNELS

ZYX = "euler-zyx-intrinsic"


def codes(report):
    return [(finding.code, finding.severity) for finding in report.findings]


def test_stages_have_their_line_names_and_nearest_singularity(backend):
    with ch.audit_pipeline() as report:
        line = inspect.currentframe().f_lineno
        for pitch in (20.0, 88.0):
            r = SO3.from_rotvec(backend([[0, pitch, 0], [0, 5.0, 0]]), degrees=True)
            r.as_euler("ZYX", axes="intrinsic")
    first, second = report.tables["stages"]
    assert first["where"].endswith(f"test_pipeline.py:{line + 2}")
    assert [first[x] for x in ("from", "to", "calls", "items")] == ["rotvec", "SO3", 2, 4]
    assert (second["to"], second["singularity_deg"]) == (ZYX, pytest.approx(2, abs=1e-4))
    assert codes(report) == [("gimbal-lock", "warning")]
    assert second["advice"] in str(report)


@pytest.mark.parametrize(
    ("made", "read", "degrees", "code"),
    [
        ("xyzw", "wxyz", False, "quaternion-order"),
        (ZYX, "euler-zyx-extrinsic", False, "euler-sequence"),
        ("rotvec", "rotvec", True, "angle-unit"),
        ("6d-rows", "6d-columns", False, "layout"),
        ("rotvec", "mrp", False, "representation"),
    ],
)
def test_numbers_read_in_another_convention(made, read, degrees, code):
    with ch.audit_pipeline() as report:
        x = convert([[0.1, 0.2, 0.3], [0.5, 0.1, 0.2]], "rotvec", made)
        convert(torch.tensor(x, dtype=torch.float32), read, "matrix", degrees=degrees)
    assert codes(report) == [(code, "error")]
    assert report.tables["boundaries"][0]["made_as"] == made


def test_sound_boundaries_and_chance_meetings_are_no_errors():
    with ch.audit_pipeline() as report:
        q = SO3.random(5, rng=0).as_xyzw()
        SO3.from_xyzw(q)
        SO3.from_wxyz(np.roll(q, 1, -1))
        SO3.identity().as_wxyz()
        SO3.from_xyzw([1, 0, 0, 0])
    assert not report.findings
    (boundary,) = report.tables["boundaries"]
    assert "round trip" in boundary["advice"]


def test_equal_numbers_from_different_stages_are_not_confused():
    with ch.audit_pipeline() as report:
        about_z, about_x = SO3.about_z(np.pi / 2).as_wxyz(), SO3.about_x(np.pi / 2).as_xyzw()
        SO3.from_wxyz(about_z)
        SO3.from_xyzw(about_x)
        SO3.exp(SO3.random(2, rng=0).as_matrix().reshape(-1, 3))
    assert not report.findings
    assert [x["made_as"] for x in report.tables["boundaries"]] == ["wxyz", "xyzw"]


def test_risky_inputs_and_outputs():
    with ch.audit_pipeline() as report:
        SO3.from_euler([60, 30, 45], "zyx", axes="intrinsic")
        SE3.from_rotation(SO3.from_wxyz([0.01, 2, 0, 0])).log()
    assert {code for code, _ in codes(report)} == {"angle-unit", "half-turn", "non-unit"}


def test_every_conversion_is_recorded_and_nothing_else():
    pose, turn = SE3.random(3, rng=0), SO3.random(3, rng=0)
    with ch.audit_pipeline() as report:
        SE3.from_matrix(pose.as_matrix()[:, :3])
        SE3.from_screw(*pose.as_screw())
        SE3.from_dual_quaternion(pose.as_dual_quaternion(order="wxyz"), order="wxyz")
        SO3.from_axis_angle(*turn.as_axis_angle())
        SO3.nearest(np.zeros((0, 3, 3)))
        SO3.from_mrp([np.nan, 0, 0], invalid="nan")
        SO2.from_matrix(SO2.from_angle(0.3).as_matrix())
        SE2.exp([0.1, 1, 2])
        ch.compare(*[ch.Trajectory(turn @ turn.inv())] * 2)
    assert len(report.tables["stages"]) == 14
    assert report.ok


def test_gradients_tracing_and_threads_work_inside():
    v = torch.tensor([0.1, 0.2, 0.3], requires_grad=True)
    with ch.audit_pipeline() as report, ThreadPoolExecutor(1) as pool:
        SO3.exp(v).log().sum().backward()
        jax.jit(lambda x: SO3.from_mrp(x))(np.ones(3))
        torch.func.vmap(lambda x: SO3.from_xyzw(x).angle())(torch.ones(2, 4))
        pool.submit(lambda: SO3.identity().as_matrix()).result()
    assert v.grad.tolist() == pytest.approx([1, 1, 1])
    assert [stage["items"] for stage in report.tables["stages"]] == [1, 1, None, None, 1]


def test_blocks_nest_and_leave_nothing_behind():
    # The second call takes a shortcut, which must not hide the third.
    SO3.identity().as_mrp(), SO3.identity().as_mrp()
    with ch.audit_pipeline() as outer:
        with pytest.raises(ValueError, match="zero"), ch.audit_pipeline() as inner:
            SO3.from_wxyz(SO3.identity().as_wxyz() * 0)
        SO3.identity().as_mrp()
    SO3.identity().as_matrix()
    assert all(kernel._fast_paths is kernel.entries for kernel in KERNELS.values())
    assert [len(x.tables["stages"]) for x in (outer, inner)] == [2, 1]
