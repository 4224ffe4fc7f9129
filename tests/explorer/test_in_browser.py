"""Every page, driven as a person would. A page takes a second to load, so each test does much."""

from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.spatial.transform import Rotation

from chasles.explorer.controls import Slider
from chasles.explorer.pages import PAGES, arm
from chasles.explorer.state import replay
from tests.explorer.server import serving
from tests.support.browser import PATIENCE_MS, after_dragging, assert_labels_are_whole, camera_of

expect.set_options(timeout=PATIENCE_MS)
STAGE = "document.querySelector('.stage .figure')"
INVISIBLE = "rgba(0, 0, 0, 0)"
SLOW_FRAMES = """addEventListener("pointermove", () => {
    for (const start = performance.now(); performance.now() < start + 60;);
})"""
CUT_OFF = """all => all.filter(x => {
    const box = x.getBoundingClientRect();
    const overflows = x.scrollWidth > x.clientWidth + 1 || x.scrollHeight > x.clientHeight + 1;
    return box.left < 0 || box.right > innerWidth || x.matches("[name]") && overflows;
}).map(x => x.id || x.textContent)"""


def settle(tab):
    expect(tab.locator("main")).to_have_attribute("aria-busy", "false")


def visit(tab, address):
    tab.goto(address)
    settle(tab)


def follow(tab, link):
    with tab.expect_navigation():
        tab.get_by_role("link", name=link).click()
    settle(tab)


def type_in(tab, name, text):
    tab.locator(f"#{name}").select_text()
    tab.keyboard.type(text)
    tab.keyboard.press("Tab")


def paste(tab, name, text):
    tab.fill(f"#{name}", text)
    settle(tab)


def cell(tab, row):
    return tab.locator("tr", has=tab.get_by_role("rowheader", name=row, exact=True)).locator("td")


def shown(tab):
    """Return the controls' texts, and the table."""
    settle(tab)
    texts = tab.evaluate("Object.fromEntries(new FormData(document.forms[0]))")
    rows = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return texts, tab.locator("tbody tr").evaluate_all(rows)


def wait_for_address(tab, name, text):
    """Wait until the address is the server's short form, with this entry."""
    script = "([name, text]) => String(new URL(location).searchParams.getAll(name)) === text"
    tab.wait_for_function(script, arg=[name, text])


def assert_the_address_gives_the_page(tab, page, last_edited):
    texts, table = shown(tab)
    wait_for_address(tab, last_edited, texts[last_edited])
    state = replay(page, parse_qsl(urlsplit(tab.url).query))
    assert (state.texts, page.view(state.values).table[1:]) == (texts, table)


def assert_converter_holds(tab, *yaw_pitch_roll):
    peer = Rotation.from_euler("ZYX", yaw_pitch_roll, degrees=True)
    matrix = np.array(shown(tab)[0]["matrix"].split(), float)
    assert matrix == pytest.approx(peer.as_matrix().ravel(), abs=1e-6)


def resize(tab, width):
    tab.set_viewport_size({"width": width, "height": 720})
    tab.wait_for_function(f"Math.abs({STAGE}._fullLayout.width - {STAGE}.clientWidth) < 2")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_narrow_window_and_the_keyboard_alone(tab, address, page):
    tab.set_viewport_size({"width": 390, "height": 720})
    visit(tab, f"{address}/{page.name}")
    # Tab reaches every control in order, and each has a name of its own.
    tab.locator("nav a").last.focus()
    tab.evaluate("reached = []; addEventListener('focusin', e => reached.push(e.target.id))")
    expected = []
    for name, control in page.controls.items():
        expected += [f"{name}-slider", name] if isinstance(control, Slider) else [name]
    for _ in expected:
        tab.keyboard.press("Tab")
    assert tab.evaluate("reached") == expected
    lines = map(str.strip, tab.locator("form").aria_snapshot().splitlines())
    roles = ("- slider", "- textbox", "- combobox")
    named = {tuple(line.split('"')[:2]) for line in lines if line.startswith(roles) and '"' in line}
    assert len(named) == len(expected)

    name, slider = [(k, c) for k, c in page.controls.items() if isinstance(c, Slider)][1]
    before = shown(tab)
    tab.press(f"#{name}-slider", "PageDown")
    texts, table = shown(tab)
    assert float(texts[name]) < slider.default
    assert table != before[1]
    assert_the_address_gives_the_page(tab, page, name)
    if page.name in ("poses", "arm"):
        assert_labels_are_whole(tab.locator(".stage .figure"))

    if page.name == "converter":
        paste(tab, "rotvec", "-71.5 -82.5 -93.5")
    for width in (390, 900, 1280) if page.name == "converter" else (390,):
        resize(tab, width)
        assert tab.locator("[name], label, td, th, nav a").evaluate_all(CUT_OFF) == []
        assert tab.evaluate("document.documentElement.scrollWidth") <= width


def test_the_converter_computes_with_what_is_typed_or_pasted(tab, address):
    visit(tab, f"{address}/?convention=<b>zyx</b>")
    expect(tab.locator("#convention-message")).to_have_text("“<b>zyx</b>” is not in the list.")
    tab.select_option("#convention", "euler-zyx-intrinsic")
    for text in ("270", "22.5"):
        type_in(tab, "first", text)
        assert_converter_holds(tab, float(text), 30, 45)
        expect(tab.get_by_role("textbox", name="yaw, about z")).to_have_value(text)
        assert float(tab.input_value("#first-slider")) == pytest.approx(float(text), abs=0.5)
    type_in(tab, "second", "89")
    expect(cell(tab, "Rate matrix's condition number")).to_have_text("114.59")

    for name, text, angles in [
        ("wxyz", "x: 0.0 y: 0.0 z: 0.7071 w: 0.7071", (90, 0, 0)),
        ("euler", "60° −30° 45°", (60, -30, 45)),
        ("euler", "roll: 1\npitch: 2\nyaw: 3", (3, 2, 1)),
    ]:
        paste(tab, name, text)
        assert_converter_holds(tab, *angles)
        expect(tab.locator(f"#{name}")).to_have_value(text)
    expect(tab.locator("#euler-message")).to_have_text("Read as yaw, pitch, roll: 3 2 1.")

    tab.select_option("#convention", "euler-xyz-extrinsic")
    expect(tab.get_by_label("roll, pitch, yaw (°)")).to_have_value("1  2  3")
    tab.select_option("#convention", "euler-zxz-intrinsic")
    expect(tab.locator("#second-label")).to_have_text("second, about x (°)")
    assert_converter_holds(tab, 3, 2, 1)

    for name, text, message in [
        ("wxyz", "one", "“one” is not a number."),
        ("matrix", "1 0 0 0 1 0 0 0 2", "This is not a rotation matrix: an entry is 1 from"),
    ]:
        paste(tab, name, text)
        expect(tab.locator(f"#{name}-message")).to_contain_text(message)
        expect(tab.locator(f"#{name}")).to_have_value(text)
    expect(tab.get_by_role("status")).to_contain_text("No results until")
    for result in (tab.locator("td").first, tab.locator("#wxyz")):
        expect(result).to_have_css("color", INVISIBLE)
    paste(tab, "wxyz", "1 0 0 0")
    expect(tab.locator("#matrix-message")).to_be_empty()
    expect(tab.locator("td").first).not_to_have_css("color", INVISIBLE)


def test_the_arm_says_when_a_typed_target_is_out_of_reach(tab, address):
    visit(tab, f"{address}/arm?target-y=0.5&target-z=0.7")
    expect(cell(tab, "Target")).to_have_text("reached")
    type_in(tab, "target-x", "2")
    settle(tab)
    expect(cell(tab, "Target")).to_have_text("out of reach")
    # The arm reaches 0.9 m from its shoulder, which is 0.3 m up.
    error = float(cell(tab, "Position error").inner_text().removesuffix(" m"))
    assert error == pytest.approx(np.linalg.norm([2, 0.5, 0.7 - 0.3]) - 0.9, abs=1e-3)
    assert_the_address_gives_the_page(tab, arm.PAGE, "target-x")


def test_the_values_survive_a_reload_the_menu_and_going_back(tab, address):
    visit(tab, f"{address}/banana")
    defaults = shown(tab)
    type_in(tab, "steps", "9")
    edited = shown(tab)
    assert edited[1] != defaults[1]
    wait_for_address(tab, "steps", "9")
    tab.reload()
    assert shown(tab) == edited
    follow(tab, "Averaging")
    follow(tab, "The banana")
    assert shown(tab) == edited
    follow(tab, "Reset the values")
    assert shown(tab) == defaults
    tab.go_back()
    assert shown(tab) == edited


def test_slow_answers_overwrite_nothing(tab, address):
    visit(tab, f"{address}/converter?euler=0+0+0")
    # Each answer is held back until the test lets it go.
    tab.evaluate("""() => {
        const original = fetch;
        window.held = [];
        window.fetch = (url) => new Promise(go => held.push(go)).then(() => original(url));
    }""")

    def let_one_answer_go():
        tab.evaluate("held.shift()()")
        tab.wait_for_function("held.length || document.querySelector('main').ariaBusy == 'false'")

    for name, text in [("first", "60"), ("second", "30"), ("third", "45")]:
        type_in(tab, name, text)
        expect(tab.get_by_role("status")).to_have_text("Computing…")
        let_one_answer_go()
        expect(tab.locator("#wxyz")).to_have_css("color", INVISIBLE)
        expect(tab.locator(f"#{name}")).to_have_value(text)
    let_one_answer_go()
    assert shown(tab)[0]["euler"] == "60  30  45"
    expect(tab.get_by_role("status")).to_be_empty()

    # An edit builds on the one before, although that had no answer yet.
    tab.fill("#rotvec", "0 0 90")
    tab.fill("#third", "10")
    tab.locator("#second").select_text()
    let_one_answer_go()
    let_one_answer_go()
    tab.keyboard.type("5")
    let_one_answer_go()
    assert_converter_holds(tab, 90, 5, 10)


def test_a_stopped_server_is_noted_until_it_is_restarted(shared_tab, running, address):
    (tab, faults), port = shared_tab, urlsplit(address).port
    faults.clear()
    visit(tab, f"{address}/banana")
    before = shown(tab)
    running.close()
    try:
        type_in(tab, "steps", "20")
        expect(tab.get_by_role("status")).to_contain_text("The explorer has stopped")
        expect(tab.get_by_role("status")).to_contain_text(f"chasles explore --port {port}")
        expect(tab.locator("td").first).to_have_css("color", INVISIBLE)
        expect(tab.locator(".stage .figure")).to_have_css("opacity", "0.12")
    finally:
        running.enter_context(serving(port))
    expect(tab.get_by_role("status")).to_be_empty()
    texts, table = shown(tab)
    assert texts == before[0] | {"steps": "20"}
    assert table != before[1]
    assert all("net::ERR_CONNECTION" in fault for fault in faults)


def test_the_camera_belongs_to_the_user(tab, address):
    visit(tab, f"{address}/rotations")
    tab.evaluate(SLOW_FRAMES)
    plot = tab.locator(".stage .figure")
    first = camera_of(plot)

    def as_it_is():
        return pytest.approx(camera_of(plot), abs=1e-6)

    def move_slider():
        tab.press("#end-pitch-slider", "ArrowRight")
        settle(tab)

    def drag(right, down):
        tab.mouse.move(620, 300)
        tab.mouse.down()
        tab.mouse.move(620 + right, 300 + down, steps=2)
        tab.mouse.up()

    move_slider()
    view = after_dragging(plot, 60)
    drag(60, 0)
    assert camera_of(plot) == view
    expect(plot).to_be_focused()
    move_slider()
    assert camera_of(plot) == view

    # This ends outside the plot, and the pointer comes back with its button up.
    drag(600, -200)
    assert camera_of(plot)[0, 2] < 0 < first[0, 2]
    view = as_it_is()
    tab.mouse.move(620, 300)
    resize(tab, 1260)
    assert camera_of(plot) == view
    tab.locator(".stage .modebar [data-title=Pan]").click()
    assert camera_of(plot) == view
    move_slider()
    before = camera_of(plot)
    drag(20, 30)
    shift_of_eye, shift = camera_of(plot) - before
    assert shift_of_eye == pytest.approx(shift, abs=1e-6)
    # The scene follows the pointer, so the camera goes left and up, across its line of sight.
    sight = before[1] - before[0]
    assert shift @ sight == pytest.approx(0, abs=1e-6)
    assert shift @ np.cross([0, 0, 1], sight) > 0
    assert shift[2] > 0

    view = as_it_is()
    tab.locator(".stage .legendtoggle").last.click()
    tab.wait_for_function(f"{STAGE}.data.some(trace => trace.visible == 'legendonly')")
    tab.mouse.move(620, 300)
    tab.mouse.wheel(0, 200)
    move_slider()
    assert camera_of(plot) == view
    assert tab.evaluate(f"{STAGE}._fullData.some(trace => trace.visible == 'legendonly')")

    plot.press("Home")
    assert camera_of(plot) == pytest.approx(first, abs=1e-6)
    plot.press("ArrowLeft")
    move_slider()
    turned = Rotation.from_euler("z", 10, degrees=True).apply(first)
    assert camera_of(plot) == pytest.approx(turned, abs=1e-6)
    tab.keyboard.down("Control")
    tab.mouse.wheel(0, 200)
    tab.wait_for_function(f"Math.hypot(...Object.values({STAGE}.layout.scene.camera.eye)) > 1.5")
    tab.keyboard.up("Control")
    tab.locator(".stage .modebar [data-title='Reset the view']").click()
    assert camera_of(plot) == pytest.approx(first, abs=1e-6)
