// A rater's way through a study: the introduction, each video with its questions, and the file.

import { change, download, fileName, isRated, load, state, study } from "./answers.js";
import { byId, element, say } from "./dom.js";
import { switchTheme } from "./theme.js";

const THUMBS = { 1: "down", 4: "level", 7: "up" };
const ENOUGH_PLAYED = 0.9;
const FIRST = study.introduction ? 0 : 1;
const END = study.trials.length + 1;

const video = byId("video");
const steps = study.trials.map((_, index) => index + 1);
// This tab's own: another tab may be at another video.
let step;

function icon(name, kind = "") {
  const made = byId("play").firstElementChild.cloneNode(true);
  made.setAttribute("class", `icon ${kind}`);
  made.firstElementChild.setAttribute("href", `#i-${name}`);
  return made;
}

// A pause or another video interrupts play(), and a broken file has its own event.
const play = (player) => player.play().catch(() => {});

function playFromStart(player) {
  player.currentTime = 0;
  play(player);
}

/** A question's video is still until it is pointed at, focused or tapped: motion distracts. */
function prompt({ video: src, wording }) {
  const text = element("p", { class: "wording", dir: "auto" }, wording);
  if (!src) return text;
  // The fragment makes iPhones show the first frame.
  const player = element("video", { src: `${src}#t=0.001`, playsinline: "", preload: "auto" });
  const button = element("button", { class: "prompt", "aria-label": wording }, player, icon("play"));
  player.muted = true;
  player.onerror = () => button.replaceWith(text);
  player.onplay = player.onpause = () => button.classList.toggle("playing", !player.paused);
  button.onpointerenter = (event) => event.pointerType === "mouse" && playFromStart(player);
  button.onpointerleave = (event) => event.pointerType === "mouse" && player.pause();
  button.onfocus = button.onclick = () => playFromStart(player);
  button.onblur = () => player.pause();
  return button;
}

function scale({ name, wording, agreement, answers }) {
  const choices = answers.map(([value, label]) => {
    const input = element("input", { type: "radio", name, value });
    input.onchange = () => {
      change(({ answers }) => (answers[step] = { ...answers[step], [name]: value }));
      refresh();
    };
    const thumb = agreement && THUMBS[value] ? [icon("thumb", THUMBS[value])] : [];
    return element("label", {}, input, ...thumb, element("span", {}, label));
  });
  return element("fieldset", { class: agreement ? null : "worded", "aria-label": wording }, ...choices);
}

function go(to) {
  step = to;
  change((state) => (state.step = to));
  const trial = study.trials[step - 1];
  byId("trial").hidden = step === END;
  byId("trial").classList.toggle("introduction", step === 0);
  byId("questions").hidden = step === 0;
  byId("end").hidden = step !== END;
  byId("send").hidden = byId("broken").hidden = true;
  byId("played").value = 0;
  // A system that wrote nothing is rated too.
  say(byId("text"), trial?.text === "" ? "—" : trial?.text);
  if (step === END) video.pause();
  else video.src = `${trial?.video ?? study.introduction}#t=0.001`;
  scrollTo(0, 0);
  refresh();
}

/** Go there and play, which browsers allow for silent video. */
function visit(to) {
  go(to);
  if (to === END) return byId("save").focus();
  byId("play").focus();
  if (!state.watched[to]) play(video);
}

function refresh() {
  const rated = steps.filter(isRated).length;
  Object.assign(byId("done"), { max: steps.length, value: rated });
  byId("place").textContent = step ? `${step === END ? rated : step} / ${steps.length}` : "";
  for (const fieldset of byId("questions").querySelectorAll("fieldset")) {
    fieldset.disabled = !state.watched[step];
    for (const input of fieldset.elements) input.checked = Number(input.value) === state.answers[step]?.[input.name];
  }
  byId("back").disabled = step === FIRST;
  byId("next").disabled = !(step ? isRated(step) : state.watched[0]) && byId("broken").hidden;
  byId("all").disabled = step === 0 && !state.watched[0];
  byId("complete").toggleAttribute("hidden", rated < steps.length);
  byId("save").classList.toggle("main", rated === steps.length);
  if (step === END) showOverview();
}

/** Every video up to the next new one can be opened, so that the planned order holds. */
function showOverview() {
  const reached = Math.max(0, ...steps.filter((each) => state.watched[each])) + 1;
  const buttons = steps.map((each) => {
    const button = element("button", { class: isRated(each) ? "rated" : null }, String(each));
    button.disabled = each > reached;
    button.onclick = () => visit(each);
    return button;
  });
  byId("overview").replaceChildren(...buttons);
}

/** Skipping to the end is not watching. */
function shareWatched() {
  let seconds = 0;
  for (let i = 0; i < video.played.length; i++) seconds += video.played.end(i) - video.played.start(i);
  return seconds / video.duration;
}

video.onended = () => {
  if (shareWatched() >= ENOUGH_PLAYED) change(({ watched }) => (watched[step] = true));
  refresh();
};
video.onerror = () => {
  byId("broken").hidden = false;
  refresh();
};
video.ontimeupdate = () => (byId("played").value = video.currentTime / video.duration || 0);
video.onplay = video.onpause = video.onemptied = () =>
  byId("play").querySelector("use").setAttribute("href", video.paused ? "#i-play" : "#i-pause");
video.onclick = byId("play").onclick = () => (video.paused ? play(video) : video.pause());
// Nor is a video that runs out of sight.
document.onvisibilitychange = () => document.hidden && video.pause();

byId("again").onclick = () => playFromStart(video);
byId("back").onclick = () => visit(step - 1);
byId("next").onclick = () => visit(step + 1);
byId("all").onclick = () => visit(END);
byId("theme").onclick = switchTheme;
byId("save").onclick = () => {
  download();
  byId("send").hidden = false;
};
addEventListener("storage", () => {
  load();
  refresh();
});

byId("file").textContent = fileName;
byId("questions").append(...study.questions.map((each) => element("div", { class: "card" }, prompt(each), scale(each))));
load();
go(state.step);
