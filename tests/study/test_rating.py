"""The raters' pages in a browser, opened from disk with the network off, or from a host."""

import json
import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from signdata.study.design import read_key
from signdata.study.ratings import Rating, read_ratings
from tests.viewer.conftest import browser  # noqa: F401

expect = pytest.importorskip("playwright.sync_api").expect

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}


@pytest.fixture
def device(browser):  # noqa: F811
    """Makes a rater's own browser. A script error or a blocked resource fails the test."""
    contexts, faults = [], []

    def make(**settings):
        contexts.append(context := browser.new_context(**{"offline": True} | settings))
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", lambda said: "Content Security" in said.text and faults.append(said))
        return context

    yield make
    for context in contexts:
        context.close()
    assert not faults


def opened(context, folder):
    page = context.new_page()
    page.goto((folder / "index.html").as_uri())
    return page


def answer(page, **answers):
    for name, value in answers.items():
        page.locator(f"[name={name}][value='{value}']").check()


def save(page, folder):
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def test_two_raters_a_reload_and_the_analysis(device, stimuli, tmp_path, cli):
    study, short = tmp_path / "study", stimuli.parent / "prompted-by-text-0.mp4"
    cli("study", "plan", stimuli, "-o", study, "--raters", 4, "--introduction", short)
    key, expected = read_key(study / "key.json"), []
    for rater, settings in {"r01": {}, "r02": PHONE}.items():
        folder = shutil.move(study / "raters" / rater, tmp_path / f"{rater} at home")
        page = opened(context := device(**settings), folder)
        expect(page.locator("#next")).to_be_disabled()
        page.click("#play")
        for number, trial in enumerate(key.raters[rater], 1):
            page.click("#next")
            given = {
                "naturalness": 3 + 3 * ("image" in trial.condition),
                "comprehensibility": number,
            }
            answer(page, **given | {"naturalness": 1} if number == 1 else given)
            expected.append(Rating(rater, trial.item, trial.condition, given))
            if number == 2:
                page.reload()
            elif number == 3:
                page.close()
                page = opened(context, folder)
            expect(page.locator("#place")).to_have_text(f"{number} / 4")
            expect(page.locator("[name=comprehensibility]:checked")).to_have_value(str(number))
        assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
        page.click("#next")
        shutil.move(save(page, tmp_path), study / "answers" / f"{rater} too early.json")
        page.locator("#overview button").first.click()
        answer(page, naturalness=expected[-4].answers["naturalness"])
        page.click("#all")
        shutil.copy(save(page, study / "answers"), study / "answers" / f"{rater} again.json")

    assert read_ratings([study]) == sorted(expected, key=lambda each: (each.rater, each.item))
    outcome = cli("study", "analyse", study, "--json", "--html", tmp_path / "report.html")
    result = json.loads(outcome.out)
    assert [each["counts"] for each in result["shares"][:2]] == [
        [0, 0, 0, 0, 0, 4, 0],
        [0, 0, 4, 0, 0, 0, 0],
    ]
    assert "missing from r03 (0 of 4 done), r04 (0 of 4 done)" in outcome.err
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("main")).to_contain_text("Too little data")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_an_answer_needs_the_video_played_and_questions_play_when_asked(
    device, stimuli, tmp_path, cli
):
    long, table = stimuli.parent / "long.mp4", tmp_path / "table.csv"
    table.write_text(f"item,condition,video\n1,a,{long}\n")
    prompts = [f"--prompt={name}={long}" for name in ("naturalness", "comprehensibility")]
    cli("study", "plan", table, "-o", tmp_path / "study", "--raters", 2, *prompts)
    page = opened(device(has_touch=True), tmp_path / "study/raters/r01")
    assert not any(map(str.isalpha, page.inner_text("body")))
    thumbed = page.locator("fieldset").first.locator("label:has(.icon)")
    assert thumbed.all_inner_texts() == ["1", "4", "7"]

    prompt = page.locator(".prompt").first
    for start, stop in [(prompt.hover, page.locator("header").hover), (prompt.focus, prompt.blur)]:
        expect(prompt.locator("video")).to_have_js_property("paused", True)
        start()
        expect(prompt.locator("video")).to_have_js_property("paused", False)
        stop()
    prompt.tap()
    expect(prompt.locator("video")).to_have_js_property("paused", False)

    page.evaluate(
        """() => new Promise((done) => {
            video.addEventListener("ended", done);
            video.currentTime = 1.8;
            video.play();
        })"""
    )
    expect(page.locator("input").first).to_be_disabled()
    page.evaluate("video.playbackRate = 4")
    page.click("#again")
    answer(page, naturalness=7)
    expect(page.locator("#next")).to_be_disabled()


def test_adequacy_shows_the_text_and_a_lost_video_can_be_passed(device, stimuli, tmp_path, cli):
    study = tmp_path / "study"
    options = ["--questions", "adequacy", "--wording", "added.0=Nein"]
    cli("study", "plan", stimuli, "-o", study, "--raters", 4, *options)
    next(study.glob("raters/r01/videos/001*")).unlink()
    second = read_key(study / "key.json").raters["r01"][1]
    page = opened(context := device(), study / "raters/r01")
    expect(page.locator("#broken")).to_be_visible()
    page.click("#next")
    expect(page.locator("#text")).to_have_text(f"</script><b>비 {second.item[-1]}")
    page.get_by_label("Nein").check()
    answer(page, missing=1)
    answer(opened(context, study / "raters/r01"), main_points=4)
    expect(page.locator("#next")).to_be_enabled()
    page.click("#all")
    expect(page.locator("#complete")).to_be_hidden()
    given = {"added": 0, "missing": 1, "main_points": 4}
    assert read_ratings([study, save(page, tmp_path)]) == [
        Rating("r01", *dict(second).values(), given)
    ]


def test_a_browser_that_keeps_nothing_says_so_and_still_saves(device, stimuli, tmp_path, cli):
    cli("study", "plan", stimuli, "-o", study := tmp_path / "study", "--raters", 4, "--items", 1)
    (context := device()).add_init_script("Storage.prototype.setItem = () => { throw Error() }")
    page = opened(context, study / "raters/r01")
    expect(page.locator("#unsaved")).to_be_visible()
    page.click("#play")
    answer(page, naturalness=2)
    page.click("#all")
    assert read_ratings([study, save(page, tmp_path)])[0].answers == {"naturalness": 2}


def test_a_plain_web_host_serves_raters_who_share_a_phone(device, stimuli, tmp_path, cli):
    cli("study", "plan", stimuli, "-o", tmp_path / "study", "--raters", 4)
    files = partial(SimpleHTTPRequestHandler, directory=tmp_path / "study/raters")
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as host:
        Thread(target=host.serve_forever, daemon=True).start()
        page = device(offline=False, **PHONE).new_page()
        for rater, value in [("r01", 2), ("r02", 6)]:
            page.goto(f"http://127.0.0.1:{host.server_port}/{rater}/")
            expect(page.locator("[name=naturalness]:disabled:not(:checked)")).to_have_count(7)
            page.tap("#play")
            answer(page, naturalness=value)
            page.tap("#all")
            save(page, tmp_path / "study/answers")
        host.shutdown()
    found = [
        (each.rater, each.answers["naturalness"]) for each in read_ratings([tmp_path / "study"])
    ]
    assert found == [("r01", 2), ("r02", 6)]
