import pickle

import numpy as np
import pytest

import chasles as ch
from chasles import SE3, SO3

POSES = SE3.exp(np.sin(np.outer(np.arange(9), [1, 2, 3, 4, 5, 6]) / 20))
OPERATIONS = {
    "slice": lambda tr: tr[2:],
    "mask": lambda tr: tr[tr.seconds > 2],
    "between": lambda tr: tr.between(1, 5),
    "without_repeats": lambda tr: tr.without_repeats(),
    "resample": lambda tr: tr.resample(2),
    "shifted": lambda tr: tr.shifted(1),
    "inv": lambda tr: tr.inv(),
    "change_axes": lambda tr: tr.change_axes(world=("ned", "enu")),
    "pickle": lambda tr: pickle.loads(pickle.dumps(tr)),
}


def path(unit, poses=POSES):
    return ch.Trajectory(poses, seconds=range(9), length_unit=unit)


@pytest.mark.parametrize("unit", ["m", None])
@pytest.mark.parametrize("name", OPERATIONS)
def test_operations_keep_the_unit(name, unit):
    uncertain = ch.Gaussian(POSES, np.eye(6), frame="body", order="rotation-first")
    assert [OPERATIONS[name](path(unit, x)).length_unit for x in (POSES, uncertain)] == [unit] * 2


def test_the_unit_is_unknown_unless_stated():
    assert ch.Trajectory(POSES).length_unit is None
    assert path("m", SO3.identity(9)).length_unit is None
    with pytest.raises(ValueError, match="convert the positions to metres"):
        path("mm")


@pytest.mark.parametrize(
    ("ours", "theirs", "scale", "aligned", "errors"),
    [
        ("m", "m", False, "m", "m"),
        (None, "m", False, None, None),
        ("m", None, False, "m", None),
        (None, "m", True, "m", "m"),
        ("m", None, True, None, None),
    ],
)
def test_errors_are_in_metres_only_if_both_sides_are(ours, theirs, scale, aligned, errors):
    found = ch.compare(path(ours), path(theirs), scale)
    assert (found.estimate.length_unit, found.reference.length_unit) == (aligned, theirs)
    assert found.length_unit == errors
