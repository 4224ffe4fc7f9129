"""The pages' numbers and the server, without a browser."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from chasles.explorer import create_app, create_server
from chasles.explorer.controls import Numbers, Slider
from chasles.explorer.pages import PAGES, arm, converter, poses, rotations


def after(page, changes):
    values = page.defaults()
    for name, value in changes.items():
        values[name] = value
        values |= page.link(values, name) if page.link else {}
    return values, {row[0]: row[1:] for row in page.view(values).table}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_page_answers_at_the_ends_of_its_sliders(page, rng):
    sliders = [control for control in page.controls if isinstance(control, Slider)]
    cases = [{s.name: end} for s in sliders for end in (s.low, s.high)]
    cases += [{s.name: rng.choice([s.low, s.high]) for s in sliders} for _ in range(6)]
    for changes in cases:
        _, table = after(page, changes)
        assert not {"nan", "inf", "nan°"} & {cell for row in table.values() for cell in row}


def test_equal_ends_have_no_ratio():
    assert after(rotations.PAGE, {"end-yaw": 150})[1]["nlerp"] == ["0.0°", "–"]
    still = dict.fromkeys(["end-x", "end-y", "end-z", "end-yaw"], 0)
    assert after(poses.PAGE, still)[1]["screw"] == ["0.00", "0.00", "–"]


def test_any_field_of_the_converter_gives_the_others():
    peer = Rotation.from_euler("ZYX", [-100, 20, 170], degrees=True)
    typed, _ = after(converter.PAGE, {"matrix": peer.as_matrix().ravel().tolist()})
    for field in converter.PAGE.controls:
        if isinstance(field, Numbers):
            values, _ = after(
                converter.PAGE, {field.name: field.read(field.show(typed[field.name]))}
            )
            assert values["euler"] == pytest.approx([-100, 20, 170], abs=1e-3)
            assert values["rotvec"] == pytest.approx(peer.as_rotvec(degrees=True), abs=1e-3)


def test_a_field_takes_numbers_as_code_prints_them():
    field, x = Numbers("v", "v", 3), np.array([1, -0.5, 2], np.float32)
    for text in (str(x), repr(x), repr(list(x)), "tensor([ 1.0000, -0.5000,  2.0000])"):
        assert field.read(text) == [1, -0.5, 2]
    with pytest.raises(ValueError, match="“sqrt” is not a number"):
        field.read("1 0 sqrt(2)")


@pytest.mark.parametrize("axes", ["intrinsic", "extrinsic"])
def test_at_lock_the_outer_and_inner_pivots_line_up(axes):
    values, table = after(converter.PAGE, {"convention": f"euler-zyx-{axes}", "angle-second": 90})
    assert table["Rate matrix's condition number"] == ["∞"]
    outer, _, inner = converter.PAGE.view(values).figures[0]["data"][2:5]
    pins = [[ring[axis][-1] for axis in "xyz"] for ring in (outer, inner)]
    np.testing.assert_allclose(np.cross(*pins), 0, atol=1e-12)


def test_turning_the_target_makes_the_arm_follow_its_rotation():
    values, table = after(arm.PAGE, {"target-yaw": -60, "target-x": -0.1})
    assert (values["follow"], values["target-yaw"]) == ("position and rotation", -60)
    assert table["Target"] == ["reached"]


def test_the_server_listens_on_loopback_whatever_the_environment_says(monkeypatch):
    monkeypatch.setenv("HOST", "0.0.0.0")
    with create_server() as server:
        assert server.socket.getsockname()[0] == "127.0.0.1"


def test_only_local_names_are_served():
    client = create_app().server.test_client()
    assert client.get("/", headers={"Host": "localhost:8050"}).status_code == 200
    assert client.get("/", headers={"Host": "other.invalid"}).status_code == 400
