"""Saved pages, read in Chromium as a person would."""

import shlex
from pathlib import Path

import numpy as np
import plotly
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

import chasles as ch
from chasles import SE3, SO3
from chasles.cli import chasles
from tests.plot.samples import EPOCH, LATE, estimate, gyro, scaled, truth
from tests.support.browser import PATIENCE_MS, after_dragging, assert_labels_are_whole, camera_of

PLOTLY = Path(plotly.__file__).parent / "package_data" / "plotly.min.js"
MARKUP = "<b>a&amp;<i> $x$ '%{y}'"
ARE_DRAWN = """[...document.querySelectorAll('.plotly-graph-div')]
    .every(plot => plot.querySelector('.main-svg'))"""
FITS_THE_WINDOW = """[...document.querySelectorAll('body, h1, h2, p, pre, li, .main-svg')]
    .every(x => x.getBoundingClientRect().right <= innerWidth && x.scrollWidth <= innerWidth)"""

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(autouse=True)
def in_a_new_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def run(*words, status=0):
    result = CliRunner().invoke(chasles, words, catch_exceptions=False)
    assert result.exit_code == status, result.output


def visit(tab, width=None, as_saved=False):
    """Open page.html. Unless `as_saved`, it links to Plotly, which the tab then compiles once."""
    page = Path("page.html").absolute()
    if not as_saved:
        before, after = page.read_bytes().split(b"<script>" + PLOTLY.read_bytes())
        page.write_bytes(before + f'<script src="{PLOTLY.as_uri()}">'.encode() + after)
    if width:
        tab.set_viewport_size({"width": width, "height": 600})
    tab.goto(page.as_uri())
    tab.wait_for_function(ARE_DRAWN)


def figure(tab, title):
    return tab.locator("figure", has=tab.locator("h2", has_text=title))


def extent(panel, line):
    """Return the box of a line on the screen, as shares of its plot's: left, width and height."""
    box = panel.locator(".scatterlayer .trace").nth(line).bounding_box()
    area = panel.locator(".nsewdrag").first.bounding_box()
    return (
        (box["x"] - area["x"]) / area["width"],
        box["width"] / area["width"],
        box["height"] / area["height"],
    )


def assert_fits_a_phone(tab):
    tab.set_viewport_size({"width": 390, "height": 720})
    tab.wait_for_function(FITS_THE_WINDOW)


def test_the_audit_of_a_wrong_unit_on_a_far_clock(tab):
    reference = f"truth {MARKUP}.tum"
    truth().write(reference)
    scaled(estimate(), 1000).shifted(-EPOCH).inv().write("my run.tum")
    options = "--inverted", "--reference", reference
    run("audit", "my run.tum", *options, "--html", "page.html", status=1)
    visit(tab)
    expect(tab.locator("#inputs")).to_contain_text(f"Against the reference {reference}:")
    verdict = tab.locator("#verdict")
    expect(verdict).to_be_in_viewport(ratio=1)
    for words in ("early against the reference", "they are in mm", "The audit is sure"):
        expect(verdict).to_contain_text(words)

    # The command on the page works as it stands.
    program, *words = shlex.split(verdict.locator("pre").inner_text())
    assert (program, words[-2]) == ("chasles", "--fix")
    run(*words, status=1)
    assert ch.compare(ch.read(words[-1]), truth()).position_rmse < 0.02

    expect(tab.locator("#unrepaired")).to_have_count(0)
    before, after = figure(tab, "Path, before"), figure(tab, "Path, after")
    assert before.bounding_box()["y"] == after.bounding_box()["y"]
    assert min(max(extent(after, line)[1:]) for line in (0, 1)) > 0.7
    expect(after.locator(".xtitle")).to_contain_text("(m)")
    angles = figure(tab, "Euler angles").last
    assert extent(angles, 1)[0] == pytest.approx(LATE / truth().duration, abs=0.005)
    expect(figure(tab, "Euler angles").first.locator(".legend")).to_contain_text("another clock")
    assert_fits_a_phone(tab)
    assert before.bounding_box()["y"] < after.bounding_box()["y"]


def test_the_audit_lists_rivals_and_draws_no_repair_where_there_is_none(tab):
    turns = ch.Trajectory(estimate().rotations.inv(), times_ns=estimate().times_ns)
    report = ch.audit(turns, truth())
    Path("page.html").write_text(report.as_html(), encoding="utf-8")
    visit(tab)
    candidates = report.errors[0].evidence["candidates"]
    items = tab.locator(".candidates li")
    assert [" ".join(x.split()) for x in items.all_inner_texts()] == candidates
    assert len(candidates) > 1
    expect(tab.locator("#verdict")).to_contain_text("The audit is not sure")
    expect(tab.locator("#verdict")).to_contain_text("--fix")
    expect(tab.locator("#unrepaired")).to_contain_text(report.errors[0].code)
    assert tab.locator("dt").all_inner_texts()[:2] == ["tr", "r"]
    assert set(tab.locator(".legendtext").all_text_contents()) == {"reference", "trajectory"}
    assert_fits_a_phone(tab)


def test_the_audit_against_a_gyro_explains_its_margin(tab):
    ch.Trajectory(truth().rotations.inv(), times_ns=truth().times_ns).write("turns.csv")
    header = "time (s),gyro x (rad/s),gyro y (rad/s),gyro z (rad/s)"
    np.savetxt("imu.csv", np.c_[gyro().seconds, gyro().rates], "%.6f", ",", header=header)
    run("audit", "turns.csv", "--gyro", "imu.csv", "--html", "page.html", status=1)
    visit(tab)
    expect(tab.locator("#inputs")).to_contain_text("Against the gyro imu.csv:")
    expect(tab.get_by_role("rowheader", name="margin")).to_be_visible()
    expect(tab.locator("dt:text-is('margin') + dd")).to_contain_text("How many times larger")
    legend = figure(tab, "Rates against the gyro, after").locator(".legendtext")
    expect(legend).to_have_text(["gyro", "after"])


def test_two_drives_lie_flat_under_whole_names_and_the_wheel_scrolls(tab):
    names = [f"kitti_sequence_00_run_{name}.txt" for name in ("one", MARKUP)]
    heading = np.linspace(0, 5, 60)
    for name, radius in zip(names, (100, 110), strict=True):
        drive = SE3.from_rotation(SO3.about_y(heading)) @ SE3.from_translation([radius, 0, 0])
        ch.Trajectory(drive).write(name, "kitti")
    run("plot", *names, "-o", "page.html")
    visit(tab, 390)
    tab.wait_for_function(FITS_THE_WINDOW)
    expect(tab.locator("h1")).to_have_text(", ".join(names))
    assert tab.locator("table").bounding_box()["width"] <= tab.locator("h1").bounding_box()["width"]
    expect(figure(tab, "Euler angles, intrinsic yxz")).not_to_contain_text("lock")
    for title in ("Path", "unit sphere"):
        plot = figure(tab, title).locator(".js-plotly-plot")
        vertical = plot.evaluate("plot => plot._fullLayout.scene.zaxis.title.text")
        bottom, top = plot.evaluate("plot => plot._fullLayout.scene._scene.glplot.bounds")
        assert vertical == ("y (m)" if title == "Path" else "y")
        assert bottom[2] > top[2]

    assert_labels_are_whole(figure(tab, "Path").locator(".js-plotly-plot"))

    difference = figure(tab, f"Difference from {names[0]}")
    expect(difference.locator(".ytitle")).to_have_text("position (m)")
    # The angles agree to rounding, and the distance is steady.
    ranges = "plot => [plot._fullLayout.yaxis.range, plot._fullLayout.yaxis2.range]"
    distances, angles = difference.locator(".js-plotly-plot").evaluate(ranges)
    assert distances == pytest.approx([0, 10], abs=1)
    assert angles[0] == 0
    assert angles[1] >= 1e-6
    difference.scroll_into_view_if_needed()
    line = difference.locator(".js-line").first.bounding_box()
    tab.mouse.move(line["x"] + line["width"] / 2, line["y"] + line["height"] / 2)
    expect(difference.locator(".hovertext .name")).to_have_text(names[1])
    expect(difference.locator(".hovertext .name")).not_to_have_css("fill", "rgb(255, 255, 255)")
    expect(difference.locator(".hovertext .nums")).to_contain_text(", 10)")

    plot = figure(tab, "Path").locator(".js-plotly-plot")
    plot.hover()
    view, top = camera_of(plot), tab.evaluate("scrollY")
    tab.mouse.wheel(0, 60)
    tab.wait_for_function("top => scrollY > top", arg=top)
    assert camera_of(plot) == pytest.approx(view)
    tab.keyboard.down("Control")
    tab.mouse.wheel(0, 100)
    has_zoomed = "([plot, x]) => plot._fullLayout.scene._scene.getCamera().eye.x > x + 0.01"
    tab.wait_for_function(has_zoomed, arg=[plot.element_handle(), view[0, 0]])
    tab.keyboard.up("Control")


@pytest.fixture
def phone(tab):
    """Give the tab a touch screen. A new browser context would take much longer."""
    tab.set_viewport_size({"width": 390, "height": 720})
    session = tab.context.new_cdp_session(tab)
    session.send("Emulation.setTouchEmulationEnabled", {"enabled": True})
    screen = tab.viewport_size | {"deviceScaleFactor": 1, "mobile": True}
    session.send("Emulation.setDeviceMetricsOverride", screen)
    yield session
    session.detach()


@pytest.mark.usefixtures("phone")
def test_the_page_of_a_comparison_on_a_touch_screen(tab):
    truth().write("truth.tum")
    estimate().write(f"{MARKUP}.tum")
    run("compare", f"{MARKUP}.tum", "truth.tum", "--interpolate", "--page", "page.html")
    visit(tab, as_saved=True)
    assert tab.evaluate("innerWidth") == 390
    tab.wait_for_function(FITS_THE_WINDOW)
    errors = figure(tab, "Absolute errors").first
    expect(errors.locator(".legendtext")).to_have_text(MARKUP)
    drawn = errors.locator(".js-plotly-plot").evaluate("plot => [...plot._fullData[0].y]")
    printed = float(tab.locator("td").nth(2).inner_text())
    assert np.sqrt(np.mean(np.square(drawn))) == pytest.approx(printed, abs=1e-6)
    # Else a finger would zoom where it means to scroll.
    tab.wait_for_function("document.querySelector('.js-plotly-plot').layout.dragmode === false")


def test_one_finger_turns_a_view_and_two_zoom_it(tab, phone):
    ch.plot.save(ch.plot.frames(SO3.identity()), "page.html")
    visit(tab)
    plot = tab.locator(".js-plotly-plot")
    tab.wait_for_function("document.querySelector('.js-plotly-plot').tabIndex === 0")
    box = plot.bounding_box()
    y = round(box["y"] + box["height"] / 2)
    tab.evaluate("addEventListener('pointerup', () => window.isUp = true)")

    def swipe(starts, ends):
        for kind, places in [("touchStart", starts), ("touchMove", ends), ("touchEnd", [])]:
            points = [{"x": x, "y": y, "id": i} for i, x in enumerate(places)]
            phone.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        tab.wait_for_function("window.isUp && delete window.isUp")

    view = after_dragging(plot, 80)
    swipe([150], [230])
    assert camera_of(plot) == view
    sight = np.subtract(*camera_of(plot))
    swipe([150, 230], [110, 270])
    assert np.subtract(*camera_of(plot)) == pytest.approx(sight / 2, abs=1e-6)


def test_an_animation_counts_seconds_and_text_stays_text(tab):
    name = "<b>a</b></script><i>"
    q = np.linspace(0, 1, 3)[:, None] * np.ones(6)
    figures = [
        ch.plot.angles({name: SO3.about_z([0.0, 1.0])}, "zyx", axes="intrinsic", title=name),
        ch.plot.robot(ch.Chain.example_arm(), q, frame_time=0.125),
        ch.plot.positions(truth()[:9]).update_layout(title="<b>mine</b>"),
    ]
    ch.plot.save(figures, "page.html", title=name)
    visit(tab, 390)
    for selector in ("h1", "h2", ".legendtext"):
        expect(tab.locator(selector).first).to_have_text(name)
    expect(tab.locator(".gtitle")).to_have_text("mine")
    expect(tab.locator(".modebar [data-title=Zoom]").first).to_be_attached()
    expect(tab.locator(".modebar a, .modebar [data-title*=Share]")).to_have_count(0)
    tab.wait_for_function(
        "document.querySelectorAll('.js-plotly-plot')[1]._transitionData._frames[2]"
    )
    plot = tab.locator(".js-plotly-plot").nth(1)
    plot.hover()
    box, view = plot.bounding_box(), after_dragging(plot, 30)
    x, y = round(box["x"] + box["width"] / 2), round(box["y"] + box["height"] / 2)
    tab.mouse.move(x, y)
    tab.mouse.down()
    tab.mouse.move(x + 30, y)
    tab.mouse.up()
    tab.locator(".updatemenu-button", has_text="Play").click()
    expect(tab.locator(".slider-label").first).to_have_text("0.25 s")
    expect(tab.locator(".annotation-text")).to_have_text("frame 2")
    assert camera_of(plot) == view
