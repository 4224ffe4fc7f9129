import pickle

import numpy as np
import pytest

import chasles as ch
from chasles import SE2, SE3, SO2, SO3
from tests.support.backends import as_numpy

EYE, NAN, INF = np.eye(3), np.nan, np.inf
SHIFTED = SE3.from_translation([1, 2, 3]).as_matrix()


def converter(source):
    return lambda x, **options: ch.convert(x, source, "matrix", **options)


@pytest.mark.parametrize(
    ("function", "good", "bad", "cause"),
    [
        (SO3.from_wxyz, [1, 0, 0, 0], [0, 0, 0, 0], "the quaternion is zero"),
        (SO3.from_xyzw, [1, 0, 0, 0], [1, NAN, 0, 0], "NaN in the quaternion"),
        (SO3.from_wxyz, [1, 0, 0, 0], [1, 0, 0, -INF], "infinity in the quaternion"),
        (SO3.from_matrix, EYE, np.diag([1, 1, -1]), "the matrix is a reflection"),
        (SO3.from_matrix, EYE, 2 * EYE, "the matrix is not within atol=0.01"),
        (SO3.from_matrix, EYE, 0 * EYE, "the matrix is not within"),
        (SO3.from_matrix, EYE, 1e200 * EYE, "the matrix is not within"),
        (SO3.from_matrix, EYE, np.diag([1, NAN, 1]), "NaN in the matrix"),
        (SO3.nearest, EYE, np.diag([1, INF, 1]), "infinity in the matrix"),
        (SO2.from_matrix, np.eye(2), np.diag([1, -1]), "the matrix is a reflection"),
        (SO2.from_angle, 0, INF, "infinity in the angle"),
        (SO2.exp, [0], [NAN], "NaN in the tangent vector"),
        (SO3.about_x, 0, NAN, "NaN in the angle"),
        (SO3.exp, [0, 0, 0], [1e200, 0, 0], "the tangent vector is too large"),
        (SE3.exp, [0] * 6, [0, 0, 0, NAN, 0, 0], "NaN in the tangent vector"),
        (SE3.from_matrix, SHIFTED, SHIFTED.T, "the last row is not"),
        (SE2.from_translation, [0, 0], [INF, 0], "infinity in the translation"),
        (SE3.left_jacobian, [0] * 6, [INF] * 6, "infinity in the tangent vector"),
        (SO3.identity().power, 1, NAN, "NaN in the exponent"),
        (converter("axis-angle"), [1, 0, 0, 1], [0, 0, 0, 1], "the axis is zero"),
        (converter("mrp"), [0, 0, 0], [0, INF, 0], "infinity in the parameters"),
        (
            converter("6d-rows"),
            [1, 0, 0, 0, 1, 0],
            [1, 2, 3, -2, -4, -6],
            "the two vectors are par",
        ),
        (converter("6d-rows"), [1, 0, 0, 0, 1, 0], [1, 2, 3, 0, 0, 0], "the second vector is zero"),
        (converter("euler-xyz-intrinsic"), [0, 0, 0], [0, 0, NAN], "NaN in the angles"),
        (ch.wxyz.inverse, [1, 0, 0, 0], [0, 0, 0, 0], "the quaternion is zero"),
    ],
)
def test_names_the_cause_and_the_first_bad_index(backend, function, good, bad, cause):
    batch = backend([[good, good, good], [good, bad, bad]])
    with pytest.raises(ValueError, match=rf"at index \(1, 1\): {cause}"):
        function(batch)
    result = function(batch, invalid="nan")
    result = as_numpy(result.log() if hasattr(result, "log") and hasattr(result, "inv") else result)
    assert np.isnan(result[1, 1:]).all()
    assert np.isfinite(result[0]).all()


def test_finds_the_first_bad_item_of_a_large_batch():
    q = np.ones((1_000_003, 4))
    q[[700_001, 900_000]] = 0
    with pytest.raises(ch.InvalidItemError, match="index 700001") as caught:
        SO3.from_wxyz(q)
    assert pickle.loads(pickle.dumps(caught.value)).index == (700_001,)
    with pytest.raises(ValueError, match="index 9999"):
        SO3.from_wxyz(q[690_002:700_002])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SO3.from_wxyz([1, 0, 0]), r"shape \(\.\.\., 4\), not \(3,\)"),
        (lambda: SO3.exp(1.0), r"shape \(\.\.\., 3\), not \(\)"),
        (lambda: SO3.from_matrix(np.eye(4)), r"shape \(\.\.\., 3, 3\)"),
        (lambda: SO3.identity(2) @ SO3.identity(3), r"do not broadcast: \(2,\)"),
        (lambda: SO3.exp(["1", "2", "3"]), "real numbers"),
        (lambda: SO3.exp([1j, 0, 0]), "real numbers"),
        (lambda: SO3.exp([[1, 2, 3], [1]]), "real numbers"),
        (lambda: SO3.exp([10**400, 0, 0]), "real numbers"),
        (lambda: SO3.exp(SO3.identity()), "not an array"),
        (lambda: SO3.exp(np.ma.array([1.0, 2, 3], mask=[0, 1, 0])), "NaN"),
        (lambda: SO3.exp([0, 0, 0], invalid="skip"), "invalid must be"),
        (lambda: SO3.about_x(1e17, degrees=True), "too large"),
        (lambda: SO3.from_matrix(EYE, atol=-1), "atol"),
        (lambda: SO3.from_euler([0, 0, 0], "xxy", axes="intrinsic"), "sequence must be"),
        (lambda: SO3.identity().as_euler("xyz", axes="fixed"), "axes must be"),
        (lambda: SO3.identity().as_6d(layout="cols"), "layout must be"),
        (lambda: SO3.identity().plus([0, 0, 0], frame="world"), "frame must be"),
        (lambda: SE3.identity().as_dual_quaternion(order="w"), "order must be"),
        (lambda: ch.convert([0, 0, 0], "euler-zyx", "matrix"), "sequence and the axes"),
        (lambda: ch.convert([0, 0, 0], "rotvec", "quaternion"), "wxyz or xyzw"),
        (lambda: ch.convert([0, 0, 0], "rotvec", "6d"), "6d-columns"),
        (lambda: ch.interpolate(SO3.identity(), SO3.identity(), 0, "cubic"), "method must be"),
        (lambda: SO3.identity().as_euler(list("zyx"), axes="intrinsic"), "option is a list"),
        (lambda: ch.wxyz.exp([1000, 0, 0, 0]), "overflows"),
        (lambda: SO3.stack([]), "nothing to stack"),
        (lambda: SO3.stack([SO3.identity(2), SO3.identity(3)]), r"\(2,\) and \(3,\)"),
        (lambda: SO3.concatenate([SO3.identity()] * 2), "out of range"),
        (lambda: ch.set_num_threads(0), "positive integer"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SO3([1, 0, 0, 0]), "name the convention"),
        (lambda: SO3.from_euler([0, 0, 0], "zyx"), "axes"),
        (lambda: SO3.from_6d([0] * 6), "layout"),
        (lambda: SO3.identity().minus(SO3.identity()), "frame"),
        (lambda: SO3.identity() @ SE2.identity(), "expected an SO3, not SE2"),
        (lambda: ch.Sim3.identity() @ SE3.identity(), "expected a Sim3, not SE3"),
        (lambda: SO3.identity() @ EYE, r"\.apply"),
        (lambda: SE3.from_parts(EYE, [0, 0, 0]), "expected an SO3"),
        (lambda: np.array(SO3.identity(3)), "not an array"),
    ],
)
def test_conventions_and_types_are_never_guessed(call, message):
    with pytest.raises(TypeError, match=message):
        call()
