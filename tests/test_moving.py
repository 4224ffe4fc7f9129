"""Run both sides of each row in the tables of docs/moving.md."""

import re
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest
import torch

import chasles as ch
from chasles import SE3, SO3
from tests.support.backends import as_numpy, assert_close, assert_close_up_to_sign

PAGE = (Path(__file__).parents[1] / "docs" / "moving.md").read_text(encoding="utf-8")
# Each module, with how it makes arrays, rotations from xyzw and matrices, and poses from matrices.
PEERS = {
    "scipy.spatial.transform": (
        np.asarray,
        lambda peer, xyzw, m: peer.Rotation.from_quat(xyzw),
        lambda peer, m: peer.RigidTransform.from_matrix(m),
    ),
    "roma": (torch.tensor, lambda peer, xyzw, m: m, lambda peer, m: m),
    "pytorch3d.transforms": (
        torch.tensor,
        lambda peer, xyzw, m: m,
        lambda peer, m: peer.Transform3d(matrix=m.mT),
    ),
    "jaxlie": (
        jnp.asarray,
        lambda peer, xyzw, m: peer.SO3.from_quaternion_xyzw(xyzw),
        lambda peer, m: peer.SE3.from_matrix(m),
    ),
    "gtsam": (np.asarray, lambda peer, xyzw, m: peer.Rot3(m), lambda peer, m: peer.Pose3(m)),
}


def rows(module):
    table = PAGE.split(f"| `{module}` | chasles | |\n")[1].split("\n\n")[0]
    for line in table.splitlines()[1:]:
        _, theirs, ours, note, _ = line.split("|")
        for pair in zip(*(re.findall("`(.*?)`", cell) for cell in (theirs, ours)), strict=True):
            yield pytest.param(module, *pair, note, id=f"{module}: {pair[0]}")


def namespaces(module, rng):
    peer, (array, rotation, pose) = pytest.importorskip(module), PEERS[module]
    # PyTorch3D's transforms are float32 unless each is told otherwise.
    dtype = np.float32 if module.startswith("pytorch3d") else np.float64
    turns, poses = SO3.random(4, rng), SE3.random(2, rng)
    numbers = {name: rng.normal(size=3) for name in ("v", "angles")}
    numbers |= {name: rng.normal(size=(5, 3)) for name in "xy"}
    numbers |= {"q": turns[2].as_wxyz(), "m": turns[3].as_matrix(), "xi": rng.normal(size=6)}
    numbers |= {"basis": [[0, 0, 1], [0, 1, 0], [1, 0, 2]], "times": range(4), "steps": [0.2, 0.5]}
    shared = {name: array(np.array(x, dtype)) for name, x in numbers.items()}
    turns, poses = turns.like(shared["v"]), poses.like(shared["v"])
    ours = dict(zip("abgh", [*turns[:2], *poses], strict=True))
    theirs = {name: rotation(peer, ours[name].as_xyzw(), ours[name].as_matrix()) for name in "ab"}
    theirs |= {name: pose(peer, ours[name].as_matrix()) for name in "gh"}
    return (
        {**vars(peer), **shared, **theirs, "many": turns.to_scipy()},
        {**vars(ch), **shared, **ours, "many": turns, "ch": ch, "np": np, "jnp": jnp},
    )


def flat(x):
    if isinstance(x, tuple):
        return np.concatenate([flat(part) for part in x])
    if hasattr(x, "get_matrix"):
        return flat(x.get_matrix().mT)
    matrix = getattr(x, "as_matrix", None) or getattr(x, "matrix", None)
    return as_numpy(matrix() if matrix else x).astype(float).ravel()


@pytest.mark.parametrize(("module", "theirs", "ours", "note"), [r for m in PEERS for r in rows(m)])
def test_both_sides_agree(module, theirs, ours, note):
    for seed in range(8):
        names = namespaces(module, np.random.default_rng(seed))
        expected, found = flat(eval(theirs, names[0])), flat(eval(ours, names[1]))
        compare = (
            assert_close_up_to_sign
            if "sign may differ" in note and len(found) == 4
            else assert_close
        )
        assert found.shape == expected.shape
        compare(found, expected, 1e-4 if module.startswith("pytorch3d") else 1e-11)


def test_three_in_eight_quaternions_from_matrices_have_scipy_s_other_sign():
    from scipy.spatial.transform import Rotation

    m = SO3.random(20_000, rng=0).as_matrix()
    differ = np.vecdot(Rotation.from_matrix(m).as_quat(), SO3.from_matrix(m).as_xyzw()) < 0
    assert_close(differ.mean(), 3 / 8, 0.01)
