"""Every page, driven as a person would."""

import numpy as np
import pytest
from playwright.sync_api import expect

import chasles as ch
from chasles import SE2, SE3, SO3

expect.set_options(timeout=20_000)
CAMERA = "document.querySelector('.stage .js-plotly-plot')._fullLayout.scene._scene.getCamera().eye"


def zyx(*degrees):
    return SO3.from_euler(degrees, "zyx", axes="intrinsic", degrees=True)


@pytest.fixture
def visit(tab, address):
    def visit(name):
        tab.goto(f"{address}/{name}")
        tab.wait_for_selector(".stage .main-svg")

    return visit


def press(tab, id, key):
    tab.locator(f"#{id} [role=slider]").press(key)


def enter(tab, id, value):
    tab.locator(f"#{id} input[type=number]").fill(str(value))
    tab.locator(f"#{id} input[type=number]").press("Enter")


def cell(tab, row, column=0):
    heading = tab.get_by_role("rowheader", name=row, exact=True)
    return tab.locator("tbody tr", has=heading).locator("td").nth(column)


def numbers_in(tab, id):
    return np.array(tab.locator(f"#{id}").input_value().split(), float)


def test_converter(tab, visit):
    visit("converter")
    press(tab, "converter-angle-first", "ArrowRight")
    expect(cell(tab, "Angle of the rotation")).to_have_text(
        f"{zyx(61, 30, 45).angle(degrees=True):.2f}°"
    )
    assert numbers_in(tab, "converter-xyzw") == pytest.approx(zyx(61, 30, 45).as_xyzw(), abs=1e-6)
    enter(tab, "converter-angle-second", 89)
    expect(cell(tab, "Rate matrix's condition number")).to_have_text("114.59")

    tab.fill("#converter-wxyz", "[1, 0, 0, 1]")
    expect(tab.locator("#converter-euler")).to_have_value("90  0  0")
    expect(tab.locator("#converter-angle-first input[type=number]")).to_have_value("90")
    expect(tab.locator("#converter-wxyz")).to_have_value("[1, 0, 0, 1]")
    tab.click("#converter-convention")
    tab.get_by_role("option", name="euler-xyz-extrinsic").click()
    expect(tab.locator("#converter-euler")).to_have_value("0  0  90")


def test_nonsense_gets_a_message_beside_its_field(tab, visit):
    visit("converter")
    for text, message in [
        ("<b>one</b>", "“<b>one</b>” is not a number."),
        ("1 2", "This takes 4 numbers, not 2."),
        ("0 0 0 0", "The quaternion is zero."),
    ]:
        tab.fill("#converter-wxyz", text)
        expect(tab.locator("#converter-wxyz-message")).to_have_text(message)
    expect(tab.locator("#converter-euler")).to_have_value("60  30  45")
    tab.fill("#converter-wxyz", "1 0 0 0")
    expect(tab.locator("#converter-wxyz-message")).to_be_empty()

    rule = tab.locator("#converter-angle-third + .rule")
    expect(rule).to_be_hidden()
    tab.locator("#converter-angle-third input[type=number]").fill("999")
    expect(rule).to_be_visible()
    expect(rule).to_contain_text("from -180 to 180")


@pytest.mark.parametrize("width", [1280, 1024, 800])
def test_the_converter_has_room_for_every_number(tab, visit, width):
    tab.set_viewport_size({"width": width, "height": 720})
    visit("converter")
    tab.fill("#converter-rotvec", "-71 -82 -93")
    expect(cell(tab, "Angle of the rotation")).to_have_text("142.88°")
    hidden = "x => x.scrollWidth > x.clientWidth || x.scrollHeight > x.clientHeight"
    fields = tab.locator(".numbers input, .numbers textarea")
    assert fields.evaluate_all(f"all => all.filter({hidden}).map(x => x.id)") == []


def test_rotations_and_the_camera(tab, visit):
    visit("rotations")
    expect(cell(tab, "Euler-linear", 1)).to_have_text("5.00")
    first = tab.evaluate(CAMERA)
    tab.mouse.move(600, 300)
    tab.mouse.down()
    tab.mouse.move(680, 340, steps=3)
    tab.wait_for_timeout(300)
    tab.mouse.up()
    tab.wait_for_timeout(300)
    turned = tab.evaluate(CAMERA)
    assert turned != pytest.approx(first, abs=0.05)

    press(tab, "rotations-end-pitch", "End")
    angle = zyx(150, 0, 0).angle_to(zyx(-150, 90, 0))
    expect(cell(tab, "geodesic")).to_have_text(f"{np.degrees(angle):.1f}°")
    tab.wait_for_function(
        "document.querySelector('.stage .js-plotly-plot').data[3].z.at(-1) < -0.99"
    )
    assert tab.evaluate(CAMERA) == pytest.approx(turned, abs=0.02)

    tab.get_by_role("link", name="Averaging").click()
    expect(tab.locator("h1")).to_have_text("Averaging")
    tab.wait_for_selector(".stage .main-svg")
    assert tab.evaluate(CAMERA) != pytest.approx(turned, abs=0.05)


def test_poses(tab, visit):
    visit("poses")
    press(tab, "poses-tool", "End")
    twist = SE3.from_parts(zyx(150, 0, 0), [-0.6, 1.5, 0.6]).log()
    length = np.linalg.norm(np.cross(twist[:3], [2, 0, 0]) + twist[3:])
    expect(cell(tab, "screw", 1)).to_have_text(f"{length:.2f}")
    expect(cell(tab, "screw", 2)).to_have_text("1.00")
    assert float(cell(tab, "decoupled", 2).inner_text()) > 1.2


def test_averaging(tab, visit):
    visit("averaging")
    assert float(cell(tab, "Euler").inner_text()[:-1]) > 90
    press(tab, "averaging-spread", "ArrowRight")
    centre = zyx(175, 10, 0)
    cloud = ch.Gaussian(centre, np.radians(16) ** 2 * np.eye(3), frame="body").sample(200, rng=0)
    cost = (ch.mean(cloud).angle_to(cloud) ** 2).mean()
    expect(cell(tab, "Karcher", 2)).to_have_text(f"{cost:.6f}")


def test_banana(tab, visit):
    visit("banana")
    assert 1.3 < float(cell(tab, "plain, on (x, y)", 1).inner_text()) < 2
    press(tab, "banana-steps", "Home")
    rng = np.random.default_rng(0)
    turn, stride = np.moveaxis(rng.normal([0, 0.1], [0.08, 0.005], (2, 300, 2)), -1, 0)
    first, second = SE2.exp(np.stack([turn, stride, 0 * turn], -1))
    ends = (first @ second).translation
    drawn = rng.multivariate_normal(ends.mean(0), np.cov(ends.T), 1000)
    miss = np.linalg.norm(drawn[:, None] - ends, axis=-1).min(1).mean()
    expect(cell(tab, "plain, on (x, y)")).to_have_text(f"{miss:.4f}")


def test_arm(tab, visit):
    visit("arm")
    press(tab, "arm-joint-2", "ArrowRight")
    x, y, z = ch.Chain.example_arm().forward(np.radians([110, 21, 0, 60, 0, 50])).translation
    expect(cell(tab, "Tip")).to_have_text(f"{x:.3f}, {y:.3f}, {z:.3f}")
    enter(tab, "arm-target-z", 0.3)
    expect(cell(tab, "Tip")).to_have_text(f"{x:.3f}, {y:.3f}, 0.300")
    expect(tab.locator("#arm-joint-2 input[type=number]")).not_to_have_value("21")
    press(tab, "arm-target-y", "End")
    expect(cell(tab, "Target")).to_have_text("out of reach")
    assert float(cell(tab, "Position error").inner_text()) == pytest.approx(
        np.hypot(x, 1.2) - 0.9, abs=1e-3
    )


def test_a_saved_page_plays_offline_and_keeps_text_as_text(tab, tmp_path):
    name = "<b>a</b></script><i>"
    figures = [
        ch.plot.angles({name: SO3.about_z([0.0, 1.0])}, "zyx", axes="intrinsic", title=name),
        ch.plot.robot(ch.Chain.example_arm(), np.linspace(0, 1, 3)[:, None] * np.ones(6)),
    ]
    ch.plot.save(figures, tmp_path / "page.html", title=name)
    tab.goto((tmp_path / "page.html").as_uri())
    for selector in ("h1", ".gtitle", ".legendtext"):
        expect(tab.locator(selector).first).to_have_text(name)
    expect(tab.locator(".modebar [data-title=Zoom]").first).to_be_attached()
    expect(tab.locator(".modebar a, .modebar [data-title*=Share]")).to_have_count(0)
    tab.locator(".updatemenu-button", has_text="Play").click()
    expect(tab.locator(".slider-label").first).to_have_text("frame 2")
