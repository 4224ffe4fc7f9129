"""The pages' numbers and the server, without a browser."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import chasles as ch
from chasles import SE2, SE3, SO3
from chasles.explorer import create_app, create_server
from chasles.explorer.controls import Choice, Field, Slider
from chasles.explorer.pages import PAGES, arm, averaging, banana, converter, poses, rotations
from chasles.explorer.state import replay

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def zyx(*degrees):
    return SO3.from_euler(degrees, "zyx", axes="intrinsic", degrees=True)


def after(page, changes):
    state = replay(page, [(name, str(value)) for name, value in changes.items()])
    assert not state.errors
    return state.values, {row[0]: row[1:] for row in page.view(state.values).table[1:]}


@every_page
def test_every_page_answers_at_the_limits_of_its_boxes(page, rng):
    sliders = [control for control in page.controls.values() if isinstance(control, Slider)]
    ends = {s.name: [s.low, s.high, *(s.limits or ())] for s in sliders}
    cases = [{name: end} for name in ends for end in ends[name]]
    cases += [{name: rng.choice(ends[name]) for name in ends} for _ in range(6)]
    for changes in cases:
        cells = [cell for row in after(page, changes)[1].values() for cell in row]
        assert not [cell for cell in cells if "nan" in cell or "inf" in cell]


@every_page
def test_after_any_edits_the_address_gives_the_same_state_and_stays_short(page, rng):
    controls = list(page.controls.values())
    state = defaults = replay(page, [])
    for _ in range(60):
        edits = []
        for control in rng.choice(controls, rng.integers(1, 4)):
            if rng.random() < 0.15:
                text = rng.choice(["", "-", "1e99 m"])
            elif isinstance(control, Slider):
                text = control.show(rng.uniform(control.low, control.high))
            elif isinstance(control, Choice):
                text = rng.choice(list(control.options))
            else:
                text = defaults.texts[control.name]
            edits.append((control.name, str(text)))
        state = replay(page, [*state.edits, *edits])
        assert state.texts[edits[-1][0]] == edits[-1][1]
        assert replay(page, state.edits)[1:] == state[1:]
        assert len(state.edits) <= 2 * len(controls)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("count", "22.5", "Enter a whole number from 2 to 1000."),
        ("spread", "41", "Enter a number from 0 to 40."),
        ("spread", "22,5", "Enter one number, such as 2.5."),
        ("seed", "3°", "Enter the number without a unit."),
        ("centre-yaw", "nan", "“nan” is not a number."),
    ],
)
def test_a_box_gives_its_rule(name, text, message):
    assert replay(averaging.PAGE, [(name, text)]).errors == {name: message}


@pytest.mark.parametrize("page", [arm.PAGE, poses.PAGE, banana.PAGE], ids=lambda page: page.name)
def test_the_axes_of_lengths_say_metres(page):
    layout = page.view(replay(page, []).values).figures[0]["layout"]
    axes = [x for name, x in layout.get("scene", layout).items() if name.endswith("axis")]
    assert [axis["title"]["text"] for axis in axes] in (
        ["x (m)", "y (m)"],
        ["x (m)", "y (m)", "z (m)"],
    )


def test_rotations():
    assert after(rotations.PAGE, {})[1]["Euler-linear"] == ["300.0°", "5.00"]
    values, table = after(rotations.PAGE, {"end-pitch": 90, "t": 0.255})
    start, end = zyx(150, 0, 0), zyx(-150, 90, 0)
    assert table["geodesic"][0] == f"{np.degrees(start.angle_to(end)):.1f}°"
    dot = rotations.PAGE.view(values).figures[0]["data"][4]
    expected = ch.interpolate(start, end, 0.255).apply([1.0, 0, 0])
    assert [dot[axis][0] for axis in "xyz"] == pytest.approx(expected)


def test_poses():
    _, table = after(poses.PAGE, {"tool": 2})
    twist = SE3.from_parts(zyx(150, 0, 0), [-0.6, 1.5, 0.6]).log()
    length = np.linalg.norm(np.cross(twist[:3], [2, 0, 0]) + twist[3:])
    assert table["screw"][1:] == [f"{length:.2f}", "1.00"]
    assert float(table["decoupled"][2]) > 1.2


def test_equal_ends_have_no_ratio():
    assert after(rotations.PAGE, {"end-yaw": 150})[1]["nlerp"] == ["0.0°", "–"]
    still = dict.fromkeys(["end-x", "end-y", "end-z", "end-yaw"], 0)
    assert after(poses.PAGE, still)[1]["screw"] == ["0.00", "0.00", "–"]


def test_averaging():
    _, table = after(averaging.PAGE, {"spread": 16})
    assert float(table["Euler"][0][:-1]) > 90
    centre = zyx(175, 10, 0)
    cloud = ch.Gaussian(centre, np.radians(16) ** 2 * np.eye(3), frame="body").sample(200, rng=0)
    assert table["Karcher"][2] == f"{(ch.mean(cloud).angle_to(cloud) ** 2).mean():.6f}"


def test_banana():
    assert 1.3 < float(after(banana.PAGE, {})[1]["plain"][1]) < 2
    rng = np.random.default_rng(0)
    turn, stride = np.moveaxis(rng.normal([0, 0.1], [0.08, 0.005], (2, 300, 2)), -1, 0)
    first, second = SE2.exp(np.stack([turn, stride, 0 * turn], -1))
    ends = (first @ second).translation
    drawn = rng.multivariate_normal(ends.mean(0), np.cov(ends.T), 1000)
    distance = np.linalg.norm(drawn[:, None] - ends, axis=-1).min(1).mean()
    assert after(banana.PAGE, {"steps": 2})[1]["plain"][0] == f"{distance:.4f}"


def test_the_arm_follows_its_joints_and_then_its_target():
    x, y, z = ch.Chain.example_arm().forward(np.radians([110, 22.5, 0, 60, 0, 50])).translation
    assert after(arm.PAGE, {"joint-2": 22.5})[1]["Tip (m)"] == [f"{x:.3f}, {y:.3f}, {z:.3f}"]
    values, table = after(arm.PAGE, {"joint-2": 22.5, "target-z": 0.3})
    assert table["Tip (m)"] == [f"{x:.3f}, {y:.3f}, 0.300"]
    assert values["joint-2"] != pytest.approx(22.5, abs=1)


def test_turning_the_target_makes_the_arm_follow_its_rotation():
    values, table = after(arm.PAGE, {"target-yaw": -60, "target-x": -0.1})
    assert (values["follow"], values["target-yaw"]) == ("pose", -60)
    assert table["Target"] == ["reached"]


def test_any_field_of_the_converter_gives_the_others():
    peer = Rotation.from_euler("ZYX", [-100, 20, 170], degrees=True)
    texts = replay(converter.PAGE, [("matrix", str(peer.as_matrix()))]).texts
    for name, field in converter.PAGE.controls.items():
        if isinstance(field, Field):
            values, _ = after(converter.PAGE, {name: texts[name]})
            assert values["angles"] == pytest.approx([-100, 20, 170], abs=1e-3)
            assert values["rotation"].as_matrix() == pytest.approx(peer.as_matrix(), abs=1e-5)


def test_trying_every_convention_loses_no_digits():
    names = [*converter.PAGE.controls["convention"].options, "euler-zyx-intrinsic"]
    assert replay(converter.PAGE, [("convention", x) for x in names]).texts["euler"] == "60  30  45"


@pytest.mark.parametrize("axes", ["intrinsic", "extrinsic"])
def test_at_lock_the_outer_and_inner_pivots_line_up(axes):
    values, table = after(converter.PAGE, {"convention": f"euler-zyx-{axes}", "second": 90})
    assert table["Rate matrix's condition number"] == ["∞"]
    outer, _, inner = converter.PAGE.view(values).figures[0]["data"][2:5]
    pins = [[ring[axis][-1] for axis in "xyz"] for ring in (outer, inner)]
    np.testing.assert_allclose(np.cross(*pins), 0, atol=1e-12)


def test_the_server_listens_on_loopback_whatever_the_environment_says(monkeypatch):
    monkeypatch.setenv("HOST", "0.0.0.0")
    with create_server() as server:
        assert server.socket.getsockname()[0] == "127.0.0.1"


def test_only_local_names_and_known_pages_are_served():
    client = create_app().test_client()
    assert client.get("/", headers={"Host": "localhost:8050"}).status_code == 200
    assert client.get("/", headers={"Host": "other.invalid"}).status_code == 400
    assert client.get("/other").status_code == 404
    answer = client.get("/converter.json?other=1&convention=zyx").json
    assert answer["errors"] == {"convention": "“zyx” is not in the list."}
