import csv
import os
import re
import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import expect, sync_playwright
from shapely import box

from sectio.cohort.slide_job import add_result
from sectio.exports.csv_files import Entry
from sectio.exports.publishing import Draft, claim
from sectio.exports.report import report
from sectio.geometry.polygons import clean
from sectio.slides.pyramid import ArraySlide
from support.export_scene import arrayed, saved, scored, serial, unscored
from support.slide_files import stained

TAG = "<img src=x onerror=\"document.title='run'\"><!--<script>#50%?.svs"
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("neither chromium nor google-chrome is on the PATH, and CHROMIUM is not set")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    slide = ArraySlide(stained(400, 200), 20)
    suspicious, plain = (replace(each, thumbnail=stained(400, 200)) for each in (scored(), unscored()))
    weak = replace(suspicious.tumor, tumor_score=0.2, class_areas_mm2={"Tumor": 0.0, "Adenoma": 2.0})
    results = {
        "Müller 10.svs": plain,
        "Müller 9.svs": plain,
        TAG: plain,
        "tumor.svs": suspicious,
        "polyp.svs": replace(plain, tumor=weak, sections=(replace(plain.sections[0], tumor=weak),)),
        "unsure.svs": replace(plain, uncertain_fraction=0.11, uncertain_spot=(1000, 500)),
        "blank.svs": replace(plain, sections=()),
    }
    entries = []
    with claim(out):
        for name, result in results.items():
            draft = Draft(out, re.sub('[<>"?]', "_", name))
            record = add_result(draft, result, slide)
            draft.publish()
            entries.append(Entry(name, draft.folder, record))
    return out, [*entries, Entry("torn.svs", failure="</script><b>Cut short")]


@pytest.fixture
def show(browser, cohort):
    page = browser.new_page(offline=True)
    page.set_default_navigation_timeout(180_000)  # For a busy machine.
    troubles = []
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("request", lambda request: request.url.startswith("file:") or troubles.append(request.url))

    def show(entries=cohort[1]):
        (cohort[0] / "report.html").write_bytes(report(entries))
        page.goto((cohort[0] / "report.html").as_uri())
        return page

    yield show
    page.close()
    assert troubles == []


def names(page):
    return page.locator("article h2").all_text_contents()


def open_slide(page, name):
    page.locator("article", has=page.locator("h2", has_text=name)).locator(".picture").click()


def many(cohort, count):
    return [replace(cohort[1][3], name=f"{number}.svs", folder=str(number)) for number in range(count)]


def test_slides_that_need_a_look_come_first_with_the_reason(show):
    page = show()
    assert names(page) == [
        "torn.svs",
        "blank.svs",
        "tumor.svs",
        "polyp.svs",
        "unsure.svs",
        TAG,
        "Müller 9.svs",
        "Müller 10.svs",
    ]
    expect(page.locator("article .concern")).to_contain_text(
        [
            "Failed: </script><b>Cut short",
            "No tissue",
            "Suspicious: 0.750 in section 1 reaches the cut-off of 0.5",
            "Tumor not scored in section 2: It is mostly out of focus.",
            "Pen over tissue: 0.50 mm²",
            "Much Adenoma in section 1",
            "Uncertain outlines",
        ]
    )
    expect(page.get_by_text("For research use only, not for diagnosis.")).to_be_in_viewport()


def test_pictures_load_and_names_stay_text(show):
    page = show()
    page.wait_for_function("[...document.images].filter((image) => image.naturalWidth === 360).length === 7")
    open_slide(page, "onerror")
    page.reload()
    expect(page.locator("#viewer-name")).to_have_text(TAG)
    expect(page.locator("#sheet img").first).to_have_js_property("naturalWidth", 1400)
    assert page.title() == "Sectio report"


def test_a_slide_shows_its_foci_and_why_a_section_is_not_scored(show):
    page = show()
    open_slide(page, "tumor.svs")
    expect(page.get_by_alt_text("Close-up of focus 2")).to_have_js_property("naturalWidth", 640)
    facts = page.locator("#viewer-facts")
    for text in ("0.0032", "Section 2 is not scored: It is mostly out of focus.", "Under pen", "on glass too"):
        expect(facts).to_contain_text(text)
    expect(page.locator("#legend li")).to_have_text(
        ["Tissue 12.64 mm²", "Pen 2.24 mm²", "Blur 4.00 mm²", "Tumor 1.92 mm²", "Mucosa 0.96 mm²"]
    )
    fitted = page.locator("#sheet").bounding_box()["width"]
    page.get_by_role("button", name="Go to focus 2").click()
    stage, marker = page.locator("#stage").bounding_box(), page.locator(".marker").last.bounding_box()
    assert page.locator("#sheet").bounding_box()["width"] == pytest.approx(3 * fitted, abs=1)
    assert marker["x"] + marker["width"] / 2 == pytest.approx(stage["x"] + stage["width"] / 2, abs=2)
    page.mouse.move(400, 300)
    page.mouse.down()
    page.mouse.move(300, 300)
    assert page.locator(".marker").last.bounding_box()["x"] == pytest.approx(marker["x"] - 100, abs=2)
    expect(page.locator(".bare")).to_be_hidden()
    page.keyboard.press("o")
    expect(page.locator(".bare")).to_be_visible()
    expect(page.locator(".marker").last).to_be_hidden()


def test_a_narrow_window_has_the_picture_above_the_numbers(show):
    page = show()
    page.set_viewport_size({"width": 683, "height": 768})
    assert page.evaluate("document.documentElement.scrollWidth") <= 683
    open_slide(page, "tumor.svs")
    sheet = page.locator("#sheet").bounding_box()
    assert sheet["width"] > 640 and sheet["y"] + sheet["height"] < page.locator("#viewer-facts").bounding_box()["y"]
    assert page.locator("#viewer-body").evaluate("(body) => body.scrollWidth <= body.clientWidth")


def test_sorting_and_a_search_of_names_alone_whatever_their_accents(show):
    page = show()
    page.get_by_label("Sort by").select_option(label="Tumor score")
    assert names(page)[:2] == ["tumor.svs", "polyp.svs"]
    page.get_by_role("button", name="Reverse").click()
    assert names(page)[:2] == ["polyp.svs", "tumor.svs"]
    page.get_by_role("searchbox").fill("MULLER")
    assert names(page) == ["Müller 9.svs", "Müller 10.svs"]
    page.get_by_role("searchbox").fill("tumor")
    assert names(page) == ["tumor.svs"]


def test_back_forward_and_reload_keep_the_view(show):
    page = show()
    page.get_by_role("button", name="Need a look (5)").click()
    page.get_by_label("Sort by").select_option(label="Name")
    page.get_by_role("searchbox").press_sequentially("r.s")
    open_slide(page, "tumor.svs")
    page.go_back()
    expect(page.locator("#viewer")).to_be_hidden()
    page.reload()
    assert names(page) == ["tumor.svs"] and page.get_by_role("searchbox").input_value() == "r.s"
    page.go_back()
    expect(page.locator("article h2")).to_have_text(["blank.svs", "polyp.svs", "torn.svs", "tumor.svs", "unsure.svs"])
    expect(page.get_by_role("searchbox")).to_have_value("")
    page.go_forward()
    page.go_forward()
    expect(page.locator("#viewer-name")).to_have_text("tumor.svs")
    expect(page.get_by_label("Sort by")).to_have_value("name")


@pytest.mark.slow
def test_5000_slides_come_a_page_at_a_time_and_stepping_keeps_the_place(show, cohort):
    page = show(many(cohort, 5000))
    expect(page.get_by_role("status")).to_have_text("1 to 120 of 5000")
    page.locator("article").nth(118).press("Enter")
    for _ in range(3):
        page.keyboard.press("ArrowRight")
    expect(page.locator("#place")).to_have_text("122 of 5000")
    page.keyboard.press("Escape")
    expect(page.locator("article:focus h2")).to_have_text("121.svs")
    expect(page.get_by_role("status")).to_have_text("121 to 240 of 5000")
    page.get_by_role("searchbox").fill("4999")
    assert names(page) == ["4999.svs"]


def test_a_case_comes_where_its_most_urgent_slide_would(show, cohort):
    cases = {"Müller 9.svs": "B", "tumor.svs": "B", "polyp.svs": "A"}
    page = show([replace(entry, case=cases[entry.name]) for entry in cohort[1] if entry.name in cases])
    headings = page.locator("main h3, main h2")
    expect(headings).to_have_text(["Case B", "tumor.svs", "Müller 9.svs", "Case A", "polyp.svs"])
    page.get_by_role("searchbox").fill("muller")
    expect(page.locator("main .note")).to_have_text(["2 slides, highest score 0.750"])
    page.get_by_role("button", name="Group by case").click()
    page.reload()
    expect(headings).to_have_text(["Müller 9.svs"])


def test_pieces_cores_and_artefacts_are_shown_and_an_array_has_no_pooled_score(show, cohort):
    marks = {"Fold*": clean(box(200, 100, 1800, 700)), "Bubble*": clean(box(200, 700, 450, 900))}
    results = {"serial": serial(), "array": arrayed(), "folded": replace(unscored(), marks=marks)}
    page = show([Entry(name, name, saved(result, cohort[0] / name)) for name, result in results.items()])
    assert names(page) == ["array", "serial", "folded"]
    array = page.locator("article").first
    expect(array).to_contain_text("Suspicious: the score in core A-2 reaches the cut-off of 0.5")
    expect(array).to_contain_text("Tissue microarray of 1 x 2: only its cores have scores")
    expect(array.locator("dl")).not_to_contain_text("score")
    expect(page.locator("article").last).to_contain_text("Little usable tissue: 2.16 mm² is free of Fold, Bubble")

    def columns():
        rows = [row.locator("td, th").all_text_contents() for row in page.locator("table").last.locator("tr").all()]
        return {heading: cells for heading, *cells in zip(*(row for row in rows if len(row) > 1), strict=True)}

    open_slide(page, "array")
    assert (columns()["Core"], columns()["Tumor score"]) == (["A-2"], ["0.750"]) and "Piece" not in columns()
    page.keyboard.press("ArrowRight")
    assert (columns()["Piece"], columns()["Name"]) == (["1", "★ 1"], ["=Antrum é", ""])
    expect(page.locator("#viewer-facts dl")).to_contain_text("Tissue area of best cuts mm²4.80")
    page.keyboard.press("ArrowRight")
    assert (columns()["Fold mm²"], columns()["Bubble mm²"]) == (["5.28"], ["0.40"])
    page.keyboard.press("Escape")
    expect(page.locator("article:focus h2")).to_have_text("folded")
    page.get_by_label("Sort by").select_option(label="Fold mm²")
    assert names(page)[0] == "folded"


def test_marks_outlast_a_reload_and_are_saved_as_a_list(show):
    page = show()
    page.locator("article", has_text="onerror").get_by_label("Leave out").check()
    open_slide(page, "tumor.svs")
    page.get_by_label("Leave out section 2").check()
    page.get_by_role("button", name="Close").click()
    expect(page.locator("article:focus h2")).to_have_text("tumor.svs")
    page.reload()
    with page.expect_download() as download:
        page.get_by_role("button", name="Save leave-out.csv (2)").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [["slide", "section"], [TAG, ""], ["tumor.svs", "2"]]
