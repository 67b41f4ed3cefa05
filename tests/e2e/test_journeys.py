"""Journeys through the dashboard in Chromium, on one shared server.

They cover what needs JavaScript or layout. Page content is tested in `tests/integration/pages`.
"""

import io
import re
from itertools import combinations

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support.browser import (
    MAP_SELECTOR,
    click_map,
    get_map_pixel,
    get_map_x_range,
    locate_tile,
    navigate_to,
    select_option,
    select_units,
    wait_until_idle,
)
from tests.support.dashboard_data import (
    DATELINE_STORMS,
    DATELINE_WINDS_KT,
    GULF_QUERY,
    MARKUP_NAMES,
)
from tests.support.guidance import GULF

pytestmark = pytest.mark.browser
ALL_LAYERS = "observed,cone,raw,fields,members,aids,earlier,neighbours"
WIND_COLUMN_PX, ROW_HEIGHT_PX, HEADER_HEIGHT_PX = 360, 29, 36
MAX_CELL_CLICKS = 40


@pytest.fixture
def open_map(server_url, open_page):
    """Return a function that opens a path of the shared server, and waits for its forecast map."""

    def open_path(path):
        page = open_page(server_url + path.removeprefix(server_url))
        expect(page.locator(MAP_SELECTOR)).to_contain_text("Now ·")
        wait_until_idle(page)
        return page

    return open_path


def get_label_boxes(page):
    """Return the bounding box of each visible map label, by its text."""
    boxes = page.locator(MAP_SELECTOR).evaluate(
        """plot => [...plot.querySelectorAll(".annotation-text, .textpoint text")]
            .map(text => [text.textContent, text.getBoundingClientRect()])"""
    )
    return {name: box for name, box in boxes if box["width"]}


def download_file(page, label):
    wait_until_idle(page)  # a rerun invalidates the download button's file id
    with page.expect_download() as download:
        page.get_by_role("button", name=re.compile(f"{label}$")).first.click()
    return download.value


def drag_point(page, start, end):
    page.mouse.move(*get_map_pixel(page, *start))
    page.mouse.down()
    page.mouse.move(*get_map_pixel(page, *end), steps=4)
    page.mouse.up()


def enter_wind(page, row_index, text):
    box = page.get_by_test_id("stDataFrame").bounding_box()
    x = box["x"] + WIND_COLUMN_PX
    y = box["y"] + HEADER_HEIGHT_PX + ROW_HEIGHT_PX * (row_index + 0.5)
    page.bring_to_front()
    for _ in range(MAX_CELL_CLICKS):  # the grid ignores clicks while it is rendering
        page.mouse.click(x, y)
        page.wait_for_timeout(400)
        if page.locator(".gdg-input").count():
            break
    page.locator(".gdg-input").fill(text)
    page.wait_for_timeout(200)
    page.keyboard.press("Enter")


def test_maps_respond_to_the_mouse(server_url, open_page):
    page = open_page(f"{server_url}/storms?name=gulf")
    expect(page.locator(MAP_SELECTOR)).to_contain_text("Gulfie")
    wait_until_idle(page)
    click_map(page, GULF.track.lat[0], 360 + GULF.track.lon[0])
    expect(locate_tile(page, "Now")).to_contain_text("97 kt")
    expect(page.locator(MAP_SELECTOR)).to_contain_text("Now ·")
    wait_until_idle(page)

    page.mouse.move(*get_map_pixel(page, 27, -89))
    initial_range = get_map_x_range(page)
    page.mouse.wheel(0, -300)
    expect(page).to_have_url(re.compile("extent="))
    zoomed_range = get_map_x_range(page)
    assert zoomed_range != initial_range
    select_option(page, "Shading", "Chance of 64 kt wind")
    expect(page.locator(".map-key")).to_contain_text("Chance of 64 kt wind")
    wait_until_idle(page)
    assert get_map_x_range(page) == pytest.approx(zoomed_range, abs=0.05)

    click_map(page, 27.5, -91.5)
    expect(page).to_have_url(re.compile(r"place=27\.\d+%2C-91\.\d+"))


def test_animation_plays_offline_with_every_layer(open_map):
    query = f"storm=Gulfie&model=IFS&cycle=2024-09-01T00&shading=density&layers={ALL_LAYERS}"
    page = open_map(f"/?{query}")
    expect(page.locator(MAP_SELECTOR)).to_contain_text("AVNO")
    expect(page.locator(".slider-label").first).to_contain_text("+60 h")
    page.context.set_offline(True)
    page.locator(MAP_SELECTOR).evaluate(  # each frame is displayed too briefly to poll for
        """plot => {
            window.played = [];
            new MutationObserver(() => played.push(plot.querySelector(".slider-label").textContent))
                .observe(plot, {subtree: true, childList: true, characterData: true});
        }"""
    )
    page.locator(".updatemenu-button").first.click()
    page.wait_for_function("played.some(label => label.startsWith('+12 h'))")


def test_copied_link_restores_the_map_view(open_map):
    page = open_map(f"/?{GULF_QUERY}")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    titles = page.locator(f"{MAP_SELECTOR} .modebar-btn").evaluate_all(
        "buttons => buttons.map(button => button.dataset.title)"
    )
    assert titles == ["Zoom in", "Zoom out", "Autoscale", "Copy this view's link"]
    page.mouse.move(*get_map_pixel(page, 28, -89))
    page.mouse.wheel(0, -400)
    expect(page).to_have_url(re.compile("extent="))
    rail = page.locator(".slider-rail-touch-rect").bounding_box()
    page.mouse.click(rail["x"] + rail["width"] / 3, rail["y"] + rail["height"] / 2)
    lead_label = page.locator(".slider-label").first
    expect(lead_label).to_contain_text("+24 h · Mon 2nd 06Z")

    page.get_by_role("button", name="Copy this view's link").click()
    expect(page.get_by_text("Link copied")).to_be_visible()
    linked_page = open_map(page.evaluate("navigator.clipboard.readText()"))
    assert get_map_x_range(linked_page) == pytest.approx(get_map_x_range(page), abs=0.1)
    expect(linked_page.locator(".slider-label").first).to_contain_text("+24 h")

    page.locator(".st-key-next button:visible").click()
    expect(lead_label).to_contain_text("+18 h · Mon 2nd 06Z")
    select_units(page, "mph")
    expect(lead_label).to_contain_text(re.compile(r"\+18 h · Mon 2nd 06Z · \d+ mph"))
    assert get_map_x_range(linked_page) == pytest.approx(get_map_x_range(page), abs=0.1)
    page.get_by_role("button", name="Autoscale").click()
    expect(page).not_to_have_url(re.compile("extent="))


def test_history_has_one_entry_per_page_visit(open_map):
    page = open_map(f"/?{GULF_QUERY}&place=Biloxi&tab=places&layers=cone,aids")
    navigate_to(page, "Case studies")
    page.get_by_role("radio", name="Pulasan").click()
    expect(page.get_by_text("Landfall, then re-intensification")).to_be_visible()
    wait_until_idle(page)
    navigate_to(page, "Forecast desk")
    expect(page.get_by_text("Biloxi, Mississippi: the forecast track passes")).to_be_visible()
    expect(page.locator(".map-key")).to_contain_text("HWRF")
    select_option(page, "Shading", "Chance of 64 kt wind")
    expect(page.locator(".map-key")).to_contain_text("Chance of 64 kt")
    wait_until_idle(page)
    page.go_back()
    expect(page.get_by_text("Landfall, then re-intensification")).to_be_visible()
    wait_until_idle(page)
    page.go_back()
    expect(page.locator(".source")).to_contain_text("cycle 2024-09-01 06Z")


def test_live_mode_persists_across_pages(open_map):
    page = open_map("/?storm=Livey&live=1")
    navigate_to(page, "Storms")
    expect(page).to_have_url(re.compile("/storms.*show="))
    wait_until_idle(page)
    expect(page.get_by_role("switch", name="Live")).to_be_checked()
    page.get_by_text("Live", exact=True).click()  # the setting outlives this test's session
    expect(page.get_by_role("switch", name="Live")).not_to_be_checked()
    wait_until_idle(page)


def test_map_labels_do_not_overlap(server_url, open_page, open_map):
    page = open_map(f"/?{GULF_QUERY}&truth=1&shading=34")
    landfall_text = locate_tile(page, "Landfall").locator(".value").inner_text()
    landfall_town = landfall_text.split(",")[0].split(" of ")[-1]
    track = GULF.track[3:16].resample_every(1)
    track_pixels = [
        get_map_pixel(page, lat, lon) for lat, lon in zip(track.lat[::3], track.lon[::3])
    ]
    boxes = get_label_boxes(page)
    assert landfall_town in boxes
    for first, second in combinations(boxes.values(), 2):
        overlap_x = min(first["right"], second["right"]) - max(first["left"], second["left"])
        overlap_y = min(first["bottom"], second["bottom"]) - max(first["top"], second["top"])
        assert overlap_x <= 0 or overlap_y <= 1
    for box in boxes.values():
        for x, y in track_pixels:
            assert not (box["left"] < x < box["right"] and box["top"] < y < box["bottom"])

    zoomed_page = open_page(f"{server_url}/?{GULF_QUERY}&extent=-93,-86,28.5,32")
    expect(zoomed_page.locator(MAP_SELECTOR)).to_contain_text(landfall_town)
    assert len(get_label_boxes(zoomed_page).keys() - boxes.keys()) >= 8


def test_guidance_legend_controls_the_lines(open_map):
    page = open_map("/guidance?storm=Gulfie&cycle=2024-09-01T18")
    enabled_lines = page.locator(".line-key [aria-pressed=true]")
    expect(enabled_lines).to_have_text(["OFCL", "UKM", "AVNO", "HWRF", "CMC", "GEFS"])
    page.get_by_role("group", name="Simple").get_by_role("button", name="BAMD").click()
    page.get_by_role("button", name="CMC", exact=True).click()
    expect(page.locator(MAP_SELECTOR)).to_contain_text("BAMD")
    expect(page.locator(MAP_SELECTOR)).not_to_contain_text("CMC")
    wait_until_idle(page)
    page.mouse.move(*get_map_pixel(page, 25.4 + 0.8 * 8.5, -87.9 - 0.3 * 8.5 - 0.7 * 8.5 / 4))
    expect(page.locator(".line-key .picked")).to_have_text("HWRF")
    expect(page.locator(".st-key-winds .trace.picked")).to_have_count(1)
    page.reload()
    expect(enabled_lines).to_contain_text(["BAMD"])
    page.get_by_role("radio", name="Members").click()
    expect(enabled_lines).to_have_text(["GEFS"])
    wait_until_idle(page)


def test_edited_forecast_reaches_an_open_briefing(server_url, open_page, open_map):
    query = "storm=Edith&cycle=2023-09-01T06"
    briefing = open_page(f"{server_url}/briefing?{query}")
    expect(briefing.locator(".briefing")).to_contain_text("Eyewall blend")
    editor = open_map(f"/edit?{query}&model=UKM")
    initial_landfall = locate_tile(editor, "Landfall").inner_text()
    drag_point(editor, (30.2, -89.5), (30.2, -87.0))
    expect(locate_tile(editor, "Landfall")).to_contain_text("Florida")
    editor.get_by_role("button", name="Undo").click()
    expect(locate_tile(editor, "Landfall")).to_have_text(initial_landfall, use_inner_text=True)
    wait_until_idle(editor)
    enter_wind(editor, 1, "145")
    expect(locate_tile(editor, "Peak")).to_contain_text("145 kt")
    wait_until_idle(editor)

    editor.get_by_label("Discussion").fill("The eye is <b>clearing</b>.")
    editor.get_by_label("Publish under the name").fill("Ann")
    editor.get_by_role("button", name=re.compile("^Publish")).click()
    expect(briefing.locator(".briefing")).to_contain_text(
        re.compile("Ann, published.*145 kt.*The eye is <b>clearing</b>.")
    )


def test_full_screen_briefing_fits_the_viewport(server_url, open_page):
    page = open_page(f"{server_url}/briefing?{GULF_QUERY}&wall=1")
    expect(page.locator(".briefing")).to_contain_text("Gulfie is a Category 3 storm")
    expect(page.locator("[data-testid=stHeader]")).to_be_hidden()
    assert page.locator(".briefing").bounding_box()["height"] < 750

    page.set_viewport_size({"width": 1920, "height": 1080})
    page.reload()
    page.wait_for_function(  # the labels are redrawn when the map is resized
        """[...document.querySelectorAll(".annotation-text")].some(label =>
            label.textContent.includes("Now") && label.getBoundingClientRect().height > 18)"""
    )
    wait_until_idle(page)
    for selector in (".briefing", ".map-key"):
        box = page.locator(selector).bounding_box()
        assert 780 < box["y"] + box["height"] <= 1080


def test_briefing_exports_match_the_screen(server_url, open_page, tmp_path):
    page = open_page(f"{server_url}/briefing?{GULF_QUERY}")
    expect(page.locator(".map-key")).to_contain_text("90%")
    swatches = page.locator(".map-key span", has_text=re.compile(r"^\d+%$")).locator("i")
    colours = swatches.evaluate_all(
        "swatches => swatches.map(swatch => getComputedStyle(swatch).backgroundColor)"
    )
    image = Image.open(io.BytesIO(download_file(page, "PNG").path().read_bytes())).convert("RGB")
    pixel_counts = {
        f"rgb{colour}": count for count, colour in image.crop((0, 0, 1200, 880)).getcolors(10**6)
    }
    assert len(colours) == 7
    assert all(pixel_counts.get(colour, 0) > 500 for colour in colours)

    download_file(page, "Offline page").save_as(path := tmp_path / "briefing.html")
    offline_page = open_page(path.as_uri())
    expect(offline_page.locator(".js-plotly-plot")).to_contain_text("Now · 97 kt")
    expect(offline_page.locator(".modebar-btn")).to_have_count(3)


def test_dark_theme_applies_without_a_reload(server_url, open_page):
    page = open_page(f"{server_url}/briefing?{GULF_QUERY}")
    expect(page.locator(".js-plotly-plot")).to_contain_text("Now ·")
    wait_until_idle(page)
    page.get_by_test_id("stMainMenu").get_by_role("button").first.click()
    page.get_by_role("menuitemradio", name="Dark").click()
    expect(page.locator(".js-plotly-plot .bglayer .bg")).to_have_css("fill", "rgb(16, 29, 44)")
    expect(page.locator(".briefing")).to_have_css("color", "rgb(233, 239, 245)")


def test_concurrent_tabs_each_display_their_own_storm(server_url, open_page):
    pages = [open_page(f"{server_url}/?storm={storm.id}") for storm in DATELINE_STORMS[::4]]
    for page, wind_kt in zip(pages, DATELINE_WINDS_KT[::4], strict=True):
        expect(locate_tile(page, "Now")).to_contain_text(f"{wind_kt} kt")
        expect(page.locator(MAP_SELECTOR)).to_contain_text(f"Now · {wind_kt} kt")
        west, east = get_map_x_range(page)
        assert east - west < 120  # most of these tracks cross 180 degrees


def test_markup_in_user_text_is_escaped(server_url, open_page):
    page = open_page(f"{server_url}/briefing?{GULF_QUERY}")
    for storm_id, name in MARKUP_NAMES.items():
        select_option(page, "Storm", f"({storm_id})")
        expect(page.locator(".briefing")).to_contain_text(f"{name} is a tropical storm")
        wait_until_idle(page)

    page.goto(f"{server_url}/storms?name=S&season=2020")
    for storm_id, name in MARKUP_NAMES.items():
        page.get_by_label("Name or id").fill(storm_id)
        page.keyboard.press("Enter")
        expect(page.locator(f"{MAP_SELECTOR} .textpoint")).to_have_text([name])
        wait_until_idle(page)

    for storm_id, name in MARKUP_NAMES.items():
        page.goto(f"{server_url}/?storm={storm_id}&place={name.replace('+', '%2B')}")
        expect(page.get_by_text(f"'{name}' is neither a town")).to_be_visible()
        expect(page.locator(MAP_SELECTOR)).to_be_visible()
