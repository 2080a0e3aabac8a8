// Starts the page: on the server's data set, or on the one sample that a saved page holds.

import { Browser } from "./browser.js";
import { byId } from "./dom.js";
import { Sheet } from "./sheet.js";
import { switchTheme } from "./theme.js";

const saved = byId("saved") && JSON.parse(byId("saved").textContent);
const sheet = new Sheet();
const browser = saved ? null : new Browser(sheet);
const { player, timeline } = sheet;

const stride = (event) => (event.shiftKey ? Math.round(player.fps) : 1);
const KEYS = {
  " ": () => player.toggle(),
  arrowleft: (event) => player.step(-stride(event)),
  arrowright: (event) => player.step(stride(event)),
  "[": () => sheet.changeSpeed(-1),
  "]": () => sheet.changeSpeed(1),
  p: () => timeline.move(-1),
  n: () => timeline.move(1),
  l: () => byId("loop").click(),
  s: () => byId("skeleton").click(),
  k: (event) => (event.shiftKey ? browser?.turn(-1) : browser?.move(-1)),
  j: (event) => (event.shiftKey ? browser?.turn(1) : browser?.move(1)),
  "/": () => byId("query")?.select(),
  "?": () => byId("keys").showModal(),
};

// A control that was worked with the mouse leaves the keys to the player; one reached by Tab keeps its own.
let clicked = null;
document.addEventListener("pointerdown", ({ target }) => (clicked = target.closest("button, select, summary, label")));

/** Whether the focused control has its own use for the key. */
function isTaken({ target, key }) {
  if (target.closest("dialog, input:not([type=range])")) return true;
  const tabbedTo = (controls) => target.matches(controls) && !clicked?.contains(target);
  if (key === " ") return tabbedTo("button, summary, select");
  if (key.startsWith("Arrow")) return tabbedTo("#zoom, select");
  return !byId("letter-keys").checked || tabbedTo("#search select");
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Tab") clicked = null;
  // German keyboards type brackets with AltGr or Option; Korean ones send no Latin letters.
  const bracket = "[]".includes(event.key);
  const modified = event.metaKey || ((event.ctrlKey || event.altKey) && !bracket);
  const latin = /^[ -~]+$/.test(event.key) && event.key !== "Process";
  const action = KEYS[(latin ? event.key : event.code.replace("Key", "")).toLowerCase()];
  if (!action || modified || event.defaultPrevented || isTaken(event)) return;
  event.preventDefault();
  if (clicked?.contains(event.target)) byId("sample").focus({ preventScroll: true });
  action(event);
});
byId("theme").addEventListener("click", switchTheme);
byId("show-keys").addEventListener("click", () => byId("keys").showModal());

if (saved) sheet.show(saved.sample);
const corpus = saved ? saved.corpus : await browser.start();
byId("corpus-title").textContent = corpus?.title ?? "";
byId("corpus-facts").textContent = corpus?.facts.join(" · ") ?? "";
