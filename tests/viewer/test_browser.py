"""The page, driven in Chromium. The videos show each frame's number, which is read back."""

import json
import time
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from signdata.viewer import serving, write_page
from signdata.viewer.launch import opened_in_browser
from tests.factories import make_dataset, make_sample
from tests.video.numbered import BITS, indices
from tests.viewer.conftest import MARKUP

SHOWN_FRAME = f"""() => {{
  const video = document.getElementById("video");
  if (video.readyState < 2 || video.seeking) return null;
  const context = new OffscreenCanvas({BITS} * 8, 64).getContext("2d");
  context.drawImage(video, 0, 0, {BITS} * 8, 64);
  const bit = (n) => context.getImageData(n * 8 + 4, 16, 1, 1).data[1] > 128;
  return [...Array({BITS}).keys()].reduce((sum, n) => sum + (bit(n) << n), 0);
}}"""

# In the pixels of the video as the browser shows it.
DRAWN_POINT = """() => {
  const canvas = document.getElementById("overlay");
  const { width, height } = canvas;
  const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
  let x = 0, y = 0, ink = 0;
  for (let n = 0; n < width * height; n++) {
    const alpha = data[4 * n + 3];
    ink += alpha, x += alpha * (n % width + 0.5), y += alpha * (Math.floor(n / width) + 0.5);
  }
  const { videoWidth: wide, videoHeight: high } = document.getElementById("video");
  const scale = Math.min(width / wide, height / high);
  const inVideo = (at, side, pixels) => Math.round((at / ink - side / 2) / scale + pixels / 2);
  return ink ? [inVideo(x, width, wide), inVideo(y, height, high)] : null;
}"""

# Keeps the number of every frame that reaches the screen.
RECORD_FRAMES = """() => {
  window.frames_shown = [];
  const note = (_, { mediaTime }) => {
    frames_shown.push(Math.floor(mediaTime * 25 + 0.01));
    video.requestVideoFrameCallback(note);
  };
  video.requestVideoFrameCallback(note);
}"""

FIGURE = "() => document.getElementById('figure').toDataURL()"


def becomes(page, script, wanted):
    deadline = time.monotonic() + 30
    while (found := page.evaluate(script)) != wanted and time.monotonic() < deadline:
        time.sleep(0.03)
    assert found == wanted


@pytest.fixture
def show(page, address):
    def show(sample_id):
        page.goto(f"{address}?{urlencode({'id': sample_id})}")
        expect(page.locator("#sample-id")).to_have_text(sample_id)

    return show


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


@pytest.mark.parametrize(
    ("sample_id", "first"),
    [
        ("whole", 0),
        ("span", 100),
        ("copied", 0),
        ("frames", 0),
        ("old codec", 25),
        ("late start", 10),
        ("uneven", 0),
        ("uneven span", 21),
    ],
)
def test_keys_step_through_exact_frames(page, show, sample_id, first):
    show(sample_id)
    becomes(page, SHOWN_FRAME, first)
    press(page, *["ArrowRight"] * 4, "ArrowLeft")
    becomes(page, SHOWN_FRAME, first + 3)
    expect(page.locator("#frame")).to_contain_text("frame 4 of")


@pytest.mark.parametrize(
    "sample_id", ["between frames", "rounded times", "late start", "uneven span"]
)
def test_a_span_has_the_frames_that_a_model_gets(page, show, corpus, sample_id):
    frames = indices(corpus[sample_id].frames())
    show(sample_id)
    becomes(page, SHOWN_FRAME, frames[0])
    press(page, "Shift+ArrowRight")
    expect(page.locator("#frame")).to_have_text(f"frame {len(frames)} of {len(frames)}")
    becomes(page, SHOWN_FRAME, frames[-1])


def test_a_loop_repeats_until_it_is_switched_off(page, show):
    show("frames")
    page.evaluate("""() => {
      window.rounds = 0;
      const video = document.getElementById("video");
      video.addEventListener("play", () => (window.rounds += 1));
    }""")
    press(page, "l", "]", "]", "Space")
    becomes(page, "window.rounds >= 3", True)
    press(page, "l")
    expect(page.get_by_role("button", name="Play", exact=True)).to_be_visible()
    becomes(page, SHOWN_FRAME, 19)


def test_a_span_stops_before_the_next_sentence(page, show):
    show("span")
    press(page, "]", "]", "Space")
    assert page.evaluate("document.getElementById('video').playbackRate") == 2
    expect(page.locator("#frame")).to_have_text("frame 25 of 25")
    expect(page.get_by_role("button", name="Play", exact=True)).to_be_visible()
    becomes(page, SHOWN_FRAME, 124)


@pytest.mark.parametrize(
    ("sample_id", "point"),
    [
        ("whole", [12, 48]),
        ("span", [12, 48]),
        ("solid", [12, 48]),
        ("half size", [6, 24]),
        ("late start", [12, 48]),
        ("uneven span", [12, 48]),
        ("widescreen", [24, 48]),
        ("cropped", [4, 16]),
    ],
)
def test_the_skeleton_lies_on_its_pixels(page, show, sample_id, point):
    show(sample_id)
    press(page, "ArrowRight", "ArrowRight")
    becomes(page, DRAWN_POINT, point)
    press(page, "s")
    becomes(page, DRAWN_POINT, None)


@pytest.mark.parametrize("sample_id", ["other timing", "other length"])
def test_keypoints_of_another_timing_play_alone(page, show, sample_id):
    show(sample_id)
    expect(page.locator("#scene-notice")).to_contain_text("each plays alone")
    assert page.evaluate(DRAWN_POINT) is None
    expect(page.locator("#figure")).to_be_hidden()
    page.get_by_role("button", name="Keypoints").click()
    expect(page.locator("#figure")).to_be_visible()
    expect(page.locator("#video")).to_be_hidden()


def test_another_view_keeps_the_time_and_drops_the_front_skeleton(page, show):
    show("whole")
    press(page, "Shift+ArrowRight")
    page.get_by_role("button", name="Left video").click()
    becomes(page, SHOWN_FRAME, 525)
    assert page.evaluate(DRAWN_POINT) is None


def test_clicking_an_annotation_plays_just_it(page, show):
    show("whole")
    wind = page.get_by_role("group", name="Tier dominant").get_by_role("button", name="productive")
    wind.click()
    expect(page.locator("#frame")).to_have_text("frame 30 of 50")
    expect(page.get_by_role("button", name="Play", exact=True)).to_be_visible()
    becomes(page, SHOWN_FRAME, 29)
    expect(page.locator(".annotation.current")).to_have_text(["&WIND1#strong@"])
    expect(page.locator("#annotation")).to_contain_text("strong · changed hand shape · cut short")
    expect(page.locator("#annotation dd")).to_contain_text(["4B", "yes"])
    press(page, "p")
    expect(page.locator(".annotation.current")).to_have_text(["RAIN1", "rain"])


def test_an_annotation_shows_no_frame_but_its_own(page, show):
    show("copied")
    becomes(page, SHOWN_FRAME, 0)
    press(page, *"[[[[")  # Slowly, so that a busy machine drops none.
    page.evaluate(RECORD_FRAMES)
    page.get_by_role("button", name="G0, Sign").click()
    expect(page.get_by_role("button", name="Play", exact=True)).to_be_visible()
    becomes(page, SHOWN_FRAME, 21)
    becomes(page, "[...new Set(frames_shown)].filter(Boolean)", [20, 21])


def test_a_paused_annotation_keeps_its_loop(page, show):
    show("copied")
    press(page, "l")
    page.get_by_role("button", name="G0, Sign").click()
    press(page, "Space")
    expect(page.get_by_role("button", name="Play", exact=True)).to_be_visible()
    page.evaluate("""() => {
      window.places = [];
      const note = () => places.push(+position.value);
      new MutationObserver(note).observe(document.getElementById("frame"), { childList: true });
    }""")
    press(page, "Space")
    becomes(page, "places.filter((place, n) => place < places[n - 1]).length > 1", True)
    assert set(page.evaluate("places")) == {20, 21}


def test_an_annotation_past_the_video_says_so(page, show):
    show("copied")
    notice = page.locator("#annotation-notice")
    for label, verb in [("AFTER", "starts"), ("OVER", "does")]:
        page.get_by_role("button", name=f"{label}, Sign").click()
        expect(notice).to_have_text(f"The recording ends at 2.00 s, before this annotation {verb}.")
    press(page, "p")
    expect(notice).to_be_hidden()


def test_a_menu_keeps_the_keys_only_for_one_who_tabbed_to_it(page, show):
    show("whole")
    speed = page.get_by_label("Speed")
    speed.click()
    press(page, "ArrowUp", "Enter")
    expect(speed).to_have_value("0.75")
    press(page, "ArrowRight")
    expect(page.locator("#frame")).to_have_text("frame 2 of 50")
    page.get_by_label("Position").focus()
    press(page, "Tab", "ArrowRight")
    expect(speed).to_have_value("1")
    expect(page.locator("#frame")).to_have_text("frame 2 of 50")


def test_the_lowest_of_many_tiers_plays_in_view(page, show):
    page.set_viewport_size({"width": 1366, "height": 650})
    show("copied")
    lowest = page.get_by_role("button", name="G19, Sign")
    page.locator("#facts").scroll_into_view_if_needed()
    lowest.click()
    for part in (page.locator("#video"), page.locator(".ruler .lanes"), lowest):
        expect(part).to_be_in_viewport(ratio=0.95)
    names = page.locator(".tier-name")
    assert names.evaluate_all("all => all.every((name) => name.scrollWidth <= name.clientWidth)")
    assert names.last.bounding_box()["height"] < 30  # On one line.


@pytest.mark.parametrize(
    ("sample_id", "label", "frame", "time", "x"),
    [("late start", "RAIN1", 19, "0.36", 19), ("uneven", "SLOW", 23, "1.00", 35)],
)
@pytest.mark.parametrize("saved", [False, True])
def test_tiers_skeleton_and_video_have_one_clock(
    page, show, corpus, tmp_path, saved, sample_id, label, frame, time, x
):
    if saved:
        write_page(corpus, sample_id, str(tmp_path / "page.html"))
        page.goto((tmp_path / "page.html").as_uri())
    else:
        show(sample_id)
    page.get_by_role("button", name=f"{label}, Sign").click()
    expect(page.locator("#time")).to_contain_text(f"{time} /")
    expect(page.get_by_role("button", name="Play", exact=True)).to_be_visible()
    becomes(page, SHOWN_FRAME, frame)
    becomes(page, DRAWN_POINT, [x, 48])
    expect(page.locator(".annotation.current")).to_have_text([label])


@pytest.mark.parametrize(
    ("sample_id", "size", "point"),
    [("widescreen", [192, 64], [20, 48]), ("cropped", [24, 32], [2, 16])],
)
def test_a_saved_page_has_the_shape_of_its_clip(page, corpus, tmp_path, sample_id, size, point):
    write_page(corpus, sample_id, tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    becomes(page, "[video.videoWidth, video.videoHeight]", size)
    becomes(page, DRAWN_POINT, point)


def test_tiers_repairs_and_the_translation_are_shown(page, show):
    show("whole")
    expect(page.locator(".tier[role=group] .tier-name")).to_have_text(["dominant", "Mmo", "Hs"])
    repairs = ['dominant, annotation 1, was "RAIN1 "', "keypoints"]
    expect(page.locator("#repairs dd")).to_have_text(repairs)
    expect(page.locator("#productive")).to_contain_text("made from WIND1")
    expect(page.locator("#translation")).to_have_text("Some rain")
    press(page, "j")
    expect(page.locator("#sample-id")).to_have_text("span")
    expect(page.locator("#translation")).to_have_text("The run has no translation of this sample.")


def test_a_zoomed_timeline_follows_the_playhead(page, show):
    show("whole")
    page.get_by_label("Zoom").fill("3")
    page.get_by_label("Position").fill("45")
    box, playhead = (page.locator(part).bounding_box() for part in ("#timeline", ".playhead"))
    assert page.evaluate("document.getElementById('timeline').scrollLeft") > box["width"]
    assert box["x"] < playhead["x"] < box["x"] + box["width"]


def test_3d_turns_by_mouse_and_by_keyboard(page, show):
    show("solid")
    pictures = [page.evaluate(FIGURE)]
    page.locator("#figure").focus()
    press(page, "ArrowLeft")
    pictures.append(page.evaluate(FIGURE))
    page.locator("#figure").drag_to(page.locator("#play"))
    pictures.append(page.evaluate(FIGURE))
    assert len(set(pictures)) == 3
    expect(page.locator("#frame")).to_have_text("frame 1 of 50")


def test_any_stream_may_be_missing(page, show):
    show("tiers alone")
    page.get_by_role("button", name="RAIN1, Sign").click()
    expect(page.locator("#time")).to_have_text("0.36 / 1.20 s")
    show("no rate")
    expect(page.locator("#scene-notice")).to_contain_text("frame rate is unknown")
    expect(page.locator("#time")).to_be_empty()
    show("nothing")
    expect(page.locator("h1")).to_have_text("No text")
    expect(page.locator("#player")).to_be_hidden()
    show("moved")
    expect(page.locator("#scene-notice")).to_contain_text("signdata relink")
    press(page, "Shift+ArrowRight", "Shift+ArrowRight", "ArrowLeft", "Space")
    expect(page.locator("#frame")).to_have_text("frame 50 of 50")


def test_keypoints_that_end_early_say_so(page, show):
    show("other length")
    page.get_by_role("button", name="Keypoints").click()
    expect(page.locator("#scene-notice")).to_contain_text(
        "end at 0.80 s, and the annotations at 1.20"
    )
    expect(page.locator("#figure-caption")).to_have_text("2D keypoints")
    press(page, "Shift+ArrowRight")
    expect(page.locator("#figure-caption")).to_have_text("No keypoints in this frame")


def test_search_filter_page_and_go_back(page, show):
    show("whole")
    expect(page.locator("#matches")).to_have_text("130 samples")
    page.get_by_role("button", name="Next page").click()
    expect(page.locator("#results a").first).to_contain_text("s029")
    press(page, "/")
    page.keyboard.type("sentence 10")
    expect(page.locator("#matches")).to_have_text("10 samples")
    page.get_by_text("Filters", exact=True).click()
    page.get_by_label("Signer").select_option("signer1")
    expect(page.locator("#matches")).to_have_text("4 samples")
    page.locator("#results a").last.click()
    expect(page.locator("h1")).to_have_text("sentence 106")
    page.reload()
    expect(page.locator("h1")).to_have_text("sentence 106")
    expect(page.locator("#matches")).to_have_text("4 samples")
    page.go_back()
    expect(page.locator("#sample-id")).to_have_text("whole")


def test_back_and_reload_return_to_the_page_that_was_left(page, show):
    number, opened = page.locator("#page"), page.locator("#sample-id")
    show("whole")
    press(page, "Shift+J")
    expect(number).to_have_value("2")
    for _ in range(2):  # The second time adds no step to the history.
        page.get_by_role("link", name="s070").click()
    page.get_by_role("searchbox").fill("sentence")
    expect(number).to_have_value("1")
    page.get_by_role("link", name="s001").click()
    for shown, sample_id in [("1", "s070"), ("2", "s070"), ("2", "whole")]:
        page.go_back()
        expect(opened).to_have_text(sample_id)
        expect(number).to_have_value(shown)
    show("s100")
    press(page, "Shift+K")
    expect(number).to_have_value("2")
    press(page, "Shift+K")
    expect(number).to_have_value("1")
    page.reload()
    expect(opened).to_have_text("s100")
    expect(number).to_have_value("1")


def test_enter_opens_the_first_hit_and_ids_come_last(page, show):
    show("whole")
    page.get_by_role("searchbox").fill("UNEVEN")
    press(page, "Enter")
    expect(page.locator("#sample-id")).to_have_text("old codec")
    expect(page.locator("#matches")).to_have_text("3 samples")
    expect(page.locator("#caveats")).to_have_text("Found only through the id, and listed last: 2.")


def test_marks_follow_the_search(page, show):
    show("whole")
    marks = page.locator("#results mark")
    page.get_by_role("searchbox").fill("\u201edon\u2019t move\u201c DREISSIG")
    expect(marks).to_have_text(["Don't move", "dreißig"])
    page.get_by_role("searchbox").fill("rain")
    expect(marks).to_have_text(["Rain", "RAIN", "RAIN"])
    page.get_by_label("Search in").select_option("text")
    expect(marks).to_have_text(["Rain"])


def test_filters_in_a_small_window_and_their_caveats(page, show, caplog):
    page.set_viewport_size({"width": 683, "height": 650})
    show("whole")
    page.get_by_text("Filters", exact=True).click()
    page.get_by_label("At least").fill("0.1")
    expect(page.locator("#caveats")).to_contain_text("samples whose 'duration' is unknown.")
    assert not caplog.text
    results, pager, sample = (
        page.locator(part).bounding_box() for part in ("#results", ".pager", "#sample")
    )
    assert results["height"] > 120
    assert pager["y"] + pager["height"] <= sample["y"]


def test_a_selection_is_said_in_words(page, corpus, cli, tmp_path):
    with serving(corpus.select(has_video=True, split="test")) as narrow:
        page.goto(narrow)
        expect(page.locator("#corpus-facts")).to_contain_text("1 sample · test split, with video")
        page.goto("about:blank")
    page.addresses[:] = [asked for asked in page.addresses if not asked.startswith(narrow)]
    assert "Selection: with video, at most 2 s." in (
        cli("info", corpus.path, "--has-video", "--max-duration", 2).out
    )


@pytest.fixture
def describe(page, cli, tmp_path):
    def describe(durations):
        bare = {"keypoints": None, "tiers": {}}
        samples = [make_sample(n, duration=each, **bare) for n, each in enumerate(durations)]
        cli("info", make_dataset(tmp_path / "data", samples), "--html", tmp_path / "info.html")
        page.goto((tmp_path / "info.html").as_uri())

    return describe


def test_the_plot_marks_its_tail_and_fits_a_phone(page, describe):
    page.set_viewport_size({"width": 390, "height": 700})
    describe([n % 22 + 0.5 for n in range(420)] + [58])
    expect(page.locator(".tail b")).to_have_text("22+")
    expect(page.locator(".histogram + p")).to_contain_text("The longest lasts 58.00 s.")
    tail = page.locator(".tail").bounding_box()
    assert tail["x"] + tail["width"] < 390 == page.evaluate("document.documentElement.scrollWidth")


@pytest.mark.parametrize(
    ("durations", "length"),
    [([0.1, None, None], "unknown"), ([2, 3, None], "over 5.0 s"), ([2, 3], "5.0 s")],
)
def test_lengths_fit_what_is_known(page, describe, durations, length):
    describe(durations)
    expect(page.locator(".figures li", has_text="Length")).to_have_text(f"{length} Length")
    expect(page.get_by_role("cell", name="0.00")).to_have_count(0)
    expect(page.locator(".tail")).to_have_count(0)


def test_the_next_sample_may_be_on_the_next_page(page, show):
    show("s028")
    press(page, "j")
    expect(page.locator("#sample-id")).to_have_text("s029")
    expect(page.locator("#page")).to_have_value("2")
    show("s100")
    expect(page.locator("#results [aria-current]")).to_contain_text("sentence 100")


def test_light_or_dark_outlasts_a_reload(page, show):
    background = "getComputedStyle(document.documentElement).backgroundColor"
    show("nothing")
    light = page.evaluate(background)
    page.get_by_role("button", name="Switch between light and dark").click()
    dark = page.evaluate(background)
    assert dark != light
    page.reload()
    becomes(page, background, dark)


def test_every_control_has_a_name(page, show):
    show("whole")
    page.get_by_text("Filters", exact=True).click()
    tree = page.context.new_cdp_session(page).send("Accessibility.getFullAXTree")["nodes"]
    roles = {"button", "link", "slider", "combobox", "searchbox", "spinbutton"}
    controls = [node for node in tree if node.get("role", {}).get("value") in roles]
    assert len(controls) > 60
    assert [node for node in controls if not node["name"]["value"]] == []


def stays_text(page):
    expect(page.locator("h1")).to_have_text(f"={MARKUP}")
    page.locator(".annotation").click()
    expect(page.locator("#annotation-label")).to_have_text(MARKUP)
    expect(page.locator("img")).to_have_count(0)


def test_markup_stays_text(page, show, corpus, cli, tmp_path):
    show(f"../{MARKUP}")
    stays_text(page)
    assert cli("view", corpus.path, "--id", f"../{MARKUP}", "-o", tmp_path / "a.html").status == 0
    page.goto((tmp_path / "a.html").as_uri())
    stays_text(page)
    assert page.title() != "ran"
    assert cli("info", corpus.path, "--html", tmp_path / "info.html").status == 0
    page.goto((tmp_path / "info.html").as_uri())
    expect(page.get_by_role("rowheader", name=MARKUP, exact=True)).to_have_count(2)
    expect(page.locator("img, script")).to_have_count(0)


def test_a_saved_page_holds_its_span_and_needs_no_server(page, corpus, cli, tmp_path):
    translations = tmp_path / "lines.jsonl"
    translations.write_text(json.dumps({"id": "span", "hypothesis": MARKUP}))
    out = tmp_path / "span.html"
    assert cli("view", corpus.path, "--id", "span", "-o", out, "--run", translations).status == 0
    page.goto(out.as_uri())
    expect(page.locator("#translation")).to_have_text(MARKUP)
    press(page, "ArrowRight", "ArrowRight")
    becomes(page, SHOWN_FRAME, 102)
    becomes(page, DRAWN_POINT, [12, 48])
    assert page.evaluate("document.getElementById('video').duration") == pytest.approx(1, abs=0.05)
    assert not [asked for asked in page.addresses if asked.startswith("http")]
    assert str(corpus.path.parent) not in out.read_text()


def test_a_page_saved_without_its_video_has_the_rest_and_no_path(page, corpus, cli, tmp_path):
    outcome = cli("view", corpus.path, "--id", "moved", "-o", out := tmp_path / "moved.html")
    assert "The page lacks the front video" in outcome.err
    assert "moved.mp4" not in out.read_text()
    page.goto(out.as_uri())
    expect(page.locator("#scene-notice")).to_contain_text("could not be read")
    expect(page.locator("#figure")).to_be_visible()
    expect(page.locator(".annotation")).to_have_count(3)


def test_samples_show_themselves_in_a_notebook(page, corpus, tmp_path):
    cells = [corpus[sample_id]._repr_html_() for sample_id in ("frames", f"../{MARKUP}")]
    (tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{''.join(cells)}", "utf-8")
    page.goto((tmp_path / "notebook.html").as_uri())
    first, second = (page.frame_locator("iframe").nth(n) for n in (0, 1))
    expect(first.locator("h1")).to_have_text("비가 옵니다")
    first.get_by_role("button", name="Next frame").click()
    becomes(page.frames[1], SHOWN_FRAME, 1)
    stays_text(second)


def test_the_secret_is_not_an_argument_of_the_browser(page, address, tmp_path, monkeypatch):
    import webbrowser

    told = tmp_path / "arguments"
    recorder = webbrowser.GenericBrowser(
        ["sh", "-c", f'echo "$0" > {told}.new; mv {told}.new {told}', "%s"]
    )
    monkeypatch.setattr(webbrowser, "open", recorder.open)
    with opened_in_browser(address):
        deadline = time.monotonic() + 30
        while not told.exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        assert address.split("/")[3] not in told.read_text()
        page.goto(told.read_text().strip())
        expect(page.locator("#sample-id")).to_have_text("whole")
