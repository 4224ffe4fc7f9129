"""The manual's walk-through of a golf club gives the right answers."""

import re
from pathlib import Path

import pytest

from tests.support.movement import FACE_ANGLE, SPEED, write_movements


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


def test_the_club(run):
    names = run("markers.md")
    for name, truth, most in [("face_angle", FACE_ANGLE, 0.3), ("speed", SPEED, 15)]:
        value, sigma = names[name]
        assert abs(value - truth) < 3 * sigma < 3 * most
