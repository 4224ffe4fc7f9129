import jax.numpy as jnp
import jaxlie
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import chasles as ch
from chasles import SE3, SO3

ZYX = "euler-zyx-intrinsic"


def found(f, takes, returns=None, **options):
    """Return the first finding of each code."""
    return {x.code: x for x in reversed(ch.audit_function(f, takes, returns, **options).findings)}


def hat(v):
    return np.array([[0, -v[2], v[1]], [v[2], 0, -v[0]], [-v[1], v[0], 0]])


def textbook_log(m):
    angle = np.arccos(np.clip((np.trace(m) - 1) / 2, -1, 1))
    if angle == 0:
        return np.zeros(3)
    return angle / (2 * np.sin(angle)) * (m - m.T)[[2, 0, 1], [1, 2, 0]]


def test_unnormalised_quaternion():
    findings = found(
        lambda q: np.eye(3) + 2 * q[0] * hat(q[1:]) + 2 * hat(q[1:]) @ hat(q[1:]), "wxyz", "matrix"
    )
    assert set(findings) == {"not-a-rotation"}
    evidence = findings["not-a-rotation"].evidence
    assert evidence["input"] == pytest.approx([2**0.5, 0, 0, 2**0.5])
    assert evidence["determinant"] == pytest.approx(25)


def test_nine_raw_numbers():
    assert found(lambda x: x.reshape(3, 3), "9d", "matrix")["not-a-rotation"].severity == "error"
    assert ch.audit_function(lambda x: SO3.nearest(x.reshape(3, 3)), "9d", "SO3").ok


def test_passes_nearest():
    assert not found(SO3.nearest, "matrix", "SO3")


def test_textbook_log_at_the_half_turn():
    report = ch.audit_function(textbook_log, "matrix", "rotvec")
    findings = {(x.code, x.where): x for x in report.findings}
    assert findings["accuracy", "near a half turn"].severity == "error"
    assert findings["exploding-gradient", "near a half turn"].evidence["size"] > 3141


def test_chordal_loss_stalls_at_the_half_turn():
    findings = found(lambda a, b: ((a - b) ** 2).sum(), "matrix")
    assert set(findings) == {"vanishing-gradient"}
    assert findings["vanishing-gradient"].where == "near a half turn"
    evidence = findings["vanishing-gradient"].evidence
    assert [evidence["size"], evidence["expected"]] == pytest.approx([0.004, 4], rel=1e-4)


def test_euler_angles_interpolated_linearly():
    findings = found(lambda a, b, t: a + t * (b - a), ZYX)
    assert set(findings) == {"detour", "uneven-speed", "wrap-dependence"}
    detour, speed = findings["detour"].evidence, findings["uneven-speed"].evidence
    assert detour["ends_apart_deg"] == pytest.approx(8.10, abs=0.005)
    assert detour["detour_deg"] == pytest.approx(4.05, abs=0.005)
    assert speed["slowest"] == pytest.approx(0.200, abs=0.001)


def test_plain_squared_quaternion_loss():
    finding = found(lambda p, q: ((p - q) ** 2).sum(), "wxyz")["sign-dependence"]
    assert (finding.severity, finding.evidence["loss"]) == ("error", 4)
    assert finding.evidence["input"] == [[-1, 0, 0, 0], [1, 0, 0, 0]]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_small_angle_exp_of_jaxlie(dtype):
    def exp(xi):
        return jaxlie.SE3.exp(xi).as_matrix()

    finding = found(exp, "twist-translation-first", "pose-matrix", dtype=dtype)["accuracy"]
    assert finding.where == "near zero"
    # It moves sideways by the angle, where half of that is right.
    assert finding.evidence["error"] == pytest.approx(finding.evidence["input"][5] / 2, rel=0.01)


@pytest.mark.parametrize(
    ("f", "takes", "returns", "code", "words"),
    [
        (lambda v: Rotation.from_rotvec(v).as_quat(), "rotvec", "wxyz", "quaternion-order", "xyzw"),
        (
            lambda q: Rotation.from_quat(q).as_matrix(),
            "wxyz",
            "matrix",
            "quaternion-order",
            "takes",
        ),
        (lambda v: SO3.exp(v).as_matrix().T, "rotvec", "matrix", "rotation-inverted", "transpose"),
        (
            lambda x: Rotation.from_euler("zyx", x).as_matrix(),
            *(ZYX, "matrix", "euler-sequence", "takes euler-zyx-extrinsic"),
        ),
        (lambda r: r.as_rotvec(degrees=True), "SO3", "rotvec", "angle-unit", "in degrees"),
        (SE3.exp, "twist-translation-first", "SE3", "twist-order", "rotation-first"),
        (lambda v: SO3.exp(v / 2).as_matrix(), "rotvec", "matrix", "wrong-result", "no other"),
    ],
)
def test_names_the_convention_that_it_follows(f, takes, returns, code, words):
    findings = found(f, takes, returns)
    assert set(findings) == {code}
    assert words in findings[code].message


def test_equal_explanations_are_listed():
    finding = found(lambda m: m[:2].ravel(), "matrix", "6d-columns")["ambiguous"]
    assert len(finding.evidence["candidates"]) == 2


def test_log_that_ignores_the_sign():
    def log(q):
        length = np.linalg.norm(q[1:])
        return q[1:] * (2 * np.arctan2(length, abs(q[0])) / length if length else 2)

    assert "sign-dependence" in found(log, "wxyz", "rotvec")


def test_loss_of_accuracy_at_gimbal_lock():
    def angles(m):
        return np.arctan2(m[1, 0], m[0, 0]), -np.arcsin(m[2, 0]), np.arctan2(m[2, 1], m[2, 2])

    places = {x.where for x in ch.audit_function(angles, "matrix", ZYX).errors}
    assert places == {"near gimbal lock"}


def test_nan_gradient_behind_a_where():
    def exp(v):
        angle = jnp.linalg.norm(v)
        ratio = jnp.where(angle < 1e-8, 0.5, jnp.sin(angle / 2) / angle)
        return jnp.append(ratio * v, jnp.cos(angle / 2))

    findings = found(exp, "rotvec", "xyzw")
    assert set(findings) == {"nan-gradient"}
    assert findings["nan-gradient"].evidence["input"] == [0, 0, 0]


def test_gradient_lost_in_a_branch():
    def exp(v):
        return torch.eye(3, dtype=v.dtype) if v.norm() < 1e-14 else SO3.exp(v).as_matrix()

    assert set(found(exp, "rotvec", "matrix")) == {"vanishing-gradient"}


def test_arccos_loss_on_batches_of_tensors():
    def loss(a, b):
        return torch.acos(((torch.einsum("nij,nij->n", a, b) - 1) / 2).clamp(-1, 1)).mean()

    assert {"accuracy", "exploding-gradient"} <= set(found(loss, "matrix"))


def test_slerp_that_takes_the_long_way_and_divides_by_zero():
    def slerp(p, q, t):
        angle = np.arccos(p @ q)
        return (np.sin((1 - t) * angle) * p + np.sin(t * angle) * q) / np.sin(angle)

    assert {"sign-dependence", "not-finite"} <= set(found(slerp, "wxyz"))
    assert "not-a-rotation" in found(lambda p, q, t: p + t * (q - p), "wxyz")


NAMES = ["matrix", "xyzw", "rotvec", "axis-angle", "mrp", "6d-rows", ZYX, "euler-zxz-extrinsic"]
WAYS = [("numpy", "float64"), ("torch", "float32"), ("torch", "float64")]


@pytest.mark.parametrize(("library", "dtype"), WAYS)
@pytest.mark.parametrize(("takes", "returns"), [(x, NAMES[i - 3]) for i, x in enumerate(NAMES)])
def test_passes_convert(takes, returns, library, dtype):
    def f(x):
        return ch.convert(x, takes, returns)

    assert not found(f, takes, returns, library=library, dtype=dtype)


@pytest.mark.parametrize(("library", "dtype"), [*WAYS[:2], ("jax", "float64")])
def test_passes_the_other_functions_of_the_library(library, dtype):
    way = {"library": library, "dtype": dtype}
    assert not found(SE3.exp, "twist-rotation-first", "SE3", **way)
    assert not found(SE3.log, "SE3", "twist-rotation-first", **way)
    assert not found(ch.interpolate, "SO3", **way)
    for loss in (ch.losses.geodesic, ch.losses.geodesic_squared, ch.losses.quaternion):
        assert not found(loss, "SO3", **way)


def test_lawful_weaknesses_of_the_library_are_no_errors():
    assert set(found(ch.losses.chordal, "SO3")) == {"vanishing-gradient"}
    assert ch.audit_function(ch.losses.chordal, "SO3").ok
    assert set(found(lambda a, b, t: ch.interpolate(a, b, t, "nlerp"), "SE3")) == {"uneven-speed"}


@pytest.mark.parametrize(
    ("f", "takes", "returns", "words"),
    [
        (lambda x: x, "quaternion", "matrix", "wxyz or xyzw"),
        (lambda x: x, "rotvec", "matrix", r"has shape \(3,\), but matrix"),
        (lambda x: 1 / 0, "rotvec", "matrix", "ZeroDivisionError"),
        (lambda x: x, "SE3", "matrix", "both must be poses"),
        (lambda a, b, c, d: a, "SO3", "SO3", "needs 4 arguments"),
        (lambda a, b, c: [float(a), b, c], ZYX, ZYX, r"lambda x: f\(\*x\)"),
        (SO3.exp, "rotvec", "xyzw", "pass returns='SO3'"),
        (Rotation.from_rotvec, "rotvec", "xyzw", "a Rotation, and not numbers"),
        (lambda a, b: None, "wxyz", None, "a NoneType, and not numbers"),
    ],
)
def test_refusals_name_the_cause(f, takes, returns, words):
    with pytest.raises(ValueError, match=words):
        ch.audit_function(f, takes, returns)


def test_torch_functions_that_return_parts_or_work_in_place():
    def parts(v):
        return SO3.exp(v).as_wxyz().unbind(-1)

    def in_place(q):
        return SO3.from_wxyz(q.mul_(2)).as_matrix()

    assert ch.audit_function(parts, "rotvec", "wxyz", library="torch").findings == []
    assert ch.audit_function(in_place, "wxyz", "matrix", library="torch").findings == []


def test_a_function_that_leaves_torch_is_audited_without_its_gradient():
    def through_numpy(v):
        return SO3.exp(v.numpy()).inv().as_matrix()

    report = ch.audit_function(through_numpy, "rotvec", "matrix", library="torch")
    assert [x.code for x in report.findings] == ["rotation-inverted", "no-gradient"]


def test_a_loss_that_is_always_nan_is_only_that():
    report = ch.audit_function(lambda a, b: np.nan, "wxyz")
    assert {x.code for x in report.findings} == {"not-finite"}


def test_a_failure_says_how_the_function_was_called():
    with pytest.raises(ValueError, match="called as an interpolator"):
        ch.audit_function(lambda yaw, pitch, roll: float(yaw), "euler-zyx-intrinsic", "matrix")


def test_translations_are_tried_off_the_x_axis_and_differ_between_the_ends():
    def flipped(m):
        return SE3.from_parts(SO3.from_matrix(m[:3, :3]), m[:3, 3] * [1, -1, -1])

    def stays(a, b, t):
        return SE3.from_parts(ch.interpolate(a.rotation, b.rotation, t), a.translation)

    assert set(found(flipped, "pose-matrix", "SE3")) == {"wrong-result"}
    assert set(found(stays, "SE3")) == {"wrong-result"}


def test_a_nan_at_one_plain_input_does_not_hide_the_convention():
    def transposed(v):
        return Rotation.from_rotvec(v).as_matrix().T * (v[0] / v[0])

    assert set(found(transposed, "rotvec", "matrix")) == {"rotation-inverted", "not-finite"}


def test_parts_may_be_floats_and_tell_their_library():
    def axis_angle(m):
        axis, angle = SO3.from_matrix(m).as_axis_angle()
        return axis, float(angle)

    assert not found(axis_angle, "matrix", "axis-angle")
    report = ch.audit_function(
        lambda q: jaxlie.SO3(q).as_rpy_radians(), "wxyz", "euler-xyz-extrinsic"
    )
    assert "on jax" in report.subject


@pytest.mark.parametrize("takes", ["xyzw", "matrix", "rotvec"])
def test_angles_that_wrap_on_both_sides_have_no_vanishing_gradient(takes):
    read = getattr(Rotation, "from_quat" if takes == "xyzw" else f"from_{takes}")
    report = ch.audit_function(lambda x: read(x).as_euler("ZXY"), takes, "euler-zxy-intrinsic")
    assert not [x for x in report.findings if "gradient" in x.code]


def test_a_pose_matrix_for_row_vectors():
    def exp(xi):
        return ch.SE3.exp(xi).as_matrix().T

    def log(m):
        return ch.SE3.from_matrix(m.T).log()

    twist = "twist-rotation-first"
    assert not ch.audit_function(exp, twist, "pose-matrix-transposed").findings
    for report in (
        ch.audit_function(exp, twist, "pose-matrix"),
        ch.audit_function(log, "pose-matrix", twist),
    ):
        assert [x.code for x in report.errors] == ["layout"]
        assert "pose-matrix-transposed" in report.errors[0].message


@pytest.mark.parametrize("batched", [False, True])
def test_nine_numbers_as_a_matrix(batched):
    def project(m):
        u, _, vt = np.linalg.svd(m, full_matrices=False)
        u[..., -1] *= np.linalg.det(u @ vt)[..., None]
        return np.einsum("bij,bjk->bik", u, vt) if batched else u @ vt

    assert ch.audit_function(project, "9d", "matrix").ok
