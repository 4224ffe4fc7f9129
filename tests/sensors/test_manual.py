"""The manual's two walk-throughs give the right answers."""

import re
from pathlib import Path

import numpy as np
import pytest

from tests.support.movement import FACE_ANGLE, SPEED, knee_angles, write_movements


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_movements(tmp_path)

    def first_example(page):
        text = (Path(__file__).parents[2] / "docs" / page).read_text()
        code, names = re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], {}
        assert len(code.splitlines()) < 25
        exec(code, names)
        return names

    return first_example


def test_the_knee(run):
    names = run("imu.md")
    knee, strides = names["knee"], names["strides"]
    assert np.abs(knee.angles - np.degrees(knee_angles(knee.seconds)))[:-20].max() < 1.5
    assert strides.mean[:, 0].min() == pytest.approx(-60, abs=1)


def test_the_club(run):
    names = run("markers.md")
    for name, truth, most in [("face_angle", FACE_ANGLE, 0.3), ("speed", SPEED, 15)]:
        value, sigma = names[name]
        assert abs(value - truth) < 3 * sigma < 3 * most
