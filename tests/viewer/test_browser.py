"""The page, driven in Chromium. The videos show each frame's number, which is read back."""

import json
import time
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from signdata.viewer import write_page
from signdata.viewer.launch import opened_in_browser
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
      video.addEventListener("seeked", () => (window.rounds += !video.paused));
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
    expect(page.locator("#annotation")).to_contain_text("4B")
    press(page, "p")
    expect(page.locator(".annotation.current")).to_have_text(["RAIN1", "rain"])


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
    expect(page.locator("#repairs")).to_contain_text('dominant[0], was "RAIN1 "')
    expect(page.locator("#productive")).to_contain_text("made from WIND1")
    expect(page.locator("#translation")).to_have_text("Some rain")
    press(page, "j")
    expect(page.locator("#sample-id")).to_have_text("span")
    expect(page.locator("#translation")).to_be_hidden()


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


def test_the_next_sample_may_be_on_the_next_page(page, show):
    show("s028")
    press(page, "j")
    expect(page.locator("#sample-id")).to_have_text("s029")
    expect(page.locator("#page")).to_have_value("2")
    show("s100")
    expect(page.locator("#results [aria-current]")).to_contain_text("sentence 100")


def test_light_and_dark(page, show):
    background = "getComputedStyle(document.documentElement).backgroundColor"
    show("nothing")
    light = page.evaluate(background)
    page.get_by_role("button", name="Switch between light and dark").click()
    assert page.evaluate(background) != light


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
