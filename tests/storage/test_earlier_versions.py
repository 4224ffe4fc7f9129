"""What released versions stored opens whole. `pin_release.py` made the files."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch

import chasles as ch
from chasles import SE3
from tests.storage import samples
from tests.storage.alike import assert_alike
from tests.support.backends import assert_close

FILES = Path(__file__).parent / "files"


def opened(path):
    if path.suffix == ".pkl":
        return pickle.loads(path.read_bytes())
    # PyTorch opens no whole module under weights_only, not even its own.
    return torch.load(path, weights_only=path.name != "modules.pt")


@pytest.mark.parametrize(
    "path", sorted(FILES.glob("*/*.p*")), ids=lambda p: f"{p.parent.name}/{p.name}"
)
def test_values_show_what_they_showed_then_and_store_again(path):
    expected = json.loads(path.with_name("expected.json").read_text())[path.name]
    values = opened(path)
    assert list(values) == list(expected)
    assert_alike(samples.seen(values), expected, 1e-13)
    assert_alike(samples.seen(pickle.loads(pickle.dumps(values))), expected, 1e-13)


def test_fields_that_came_later_have_their_defaults():
    values = opened(FILES / "bf6461d" / "numpy.pkl")
    assert values["Trajectory"].length_unit is None
    assert values["Comparison"].indices is None
    assert values["Recording"].assumed == []
    assert values["wxyz"] is ch.wxyz
    assert "<html" in values["Report"].as_html()


@pytest.mark.parametrize("path", sorted(FILES.glob("*/*.csv")), ids=lambda p: p.name)
def test_csv_reads_without_options(path):
    found, poses = ch.read(path), SE3.exp(samples.TWISTS)
    if path.stem == "rotations-only":
        assert not found.has_times
        assert_close(found.poses.as_matrix(), poses.rotation.as_matrix(), 1e-14)
    else:
        assert np.array_equal(found.times_ns, samples.TIMES_NS)
        assert found.length_unit == "m"
        assert_close(found.poses.as_matrix(), poses.as_matrix(), 1e-14)
