import os
import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import expect, sync_playwright

from sectio.exports.report import write_report
from sectio.exports.tables import Entry
from support.cohorts import save, scored_result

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
    with_pen = scored_result()
    clean = replace(with_pen, sections=with_pen.sections[:1], tumor=None)
    results = {
        "slide 10.svs": clean,
        "slide 9.svs": replace(clean, tumor=replace(with_pen.tumor, tumor_score=0.9)),
        TAG: clean,
        "pen.svs": with_pen,
        "unsure.svs": replace(clean, uncertain_fraction=0.11),
        "blank.svs": replace(clean, sections=()),
    }
    entries = [Entry(name, name, save(result, out / name)) for name, result in results.items()]
    return out, [*entries, Entry("torn.svs", failure="</script><b>Cut short")]


@pytest.fixture
def show(browser, cohort):
    page = browser.new_page(offline=True)
    troubles = []
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("request", lambda request: request.url.startswith("file:") or troubles.append(request.url))

    def show(entries=cohort[1]):
        write_report(entries, cohort[0] / "report.html")
        page.goto((cohort[0] / "report.html").as_uri())
        return page

    yield show
    page.close()
    assert troubles == []


def names(page):
    return page.locator("article h2").all_text_contents()


def test_slides_that_need_a_look_come_first_with_the_reason(show):
    page = show()
    assert names(page) == ["torn.svs", "blank.svs", "unsure.svs", "pen.svs", TAG, "slide 9.svs", "slide 10.svs"]
    expect(page.locator("article .concern")).to_contain_text(
        ["Failed: </script><b>Cut short", "No tissue", "Uncertain segmentation", "Pen over tissue: 0.50 mm²"]
    )
    expect(page.get_by_text("For research use only, not for diagnosis.")).to_be_in_viewport()


def test_pictures_load_and_names_stay_text(show):
    page = show()
    page.wait_for_function("[...document.images].filter((image) => image.naturalWidth === 360).length === 6")
    page.locator("article", has_text="onerror").click()
    expect(page.locator("#viewer-name")).to_have_text(TAG)
    expect(page.locator("#viewer img")).to_have_js_property("naturalWidth", 1400)
    assert page.title() == "Sectio report"


def test_sorting_filtering_and_stepping(show):
    page = show()
    page.get_by_label("Sort by").select_option(label="Tumor score")
    assert names(page)[:2] == ["slide 9.svs", "pen.svs"]
    page.get_by_role("button", name="Reverse").click()
    assert names(page)[:2] == ["pen.svs", "slide 9.svs"]
    page.get_by_role("searchbox").fill("SLIDE")
    assert names(page) == ["slide 9.svs", "slide 10.svs"]
    page.get_by_role("searchbox").fill("")
    page.get_by_role("button", name="Need a look (4)").click()
    assert names(page) == ["pen.svs", "blank.svs", "torn.svs", "unsure.svs"]
    page.locator("article").first.press("Enter")
    expect(page.locator("#viewer tr")).to_have_count(3)
    page.keyboard.press("ArrowRight")
    expect(page.locator("#viewer-name")).to_have_text("blank.svs")


def test_5000_slides_are_built_a_page_at_a_time(show, cohort):
    page = show([replace(cohort[1][3], name=f"{number}.svs") for number in range(5000)])
    expect(page.get_by_role("status")).to_have_text("1 to 120 of 5000")
    page.get_by_role("button", name="Next page").click()
    assert names(page) == [f"{number}.svs" for number in range(120, 240)]
    page.get_by_role("searchbox").fill("4999")
    assert names(page) == ["4999.svs"]
