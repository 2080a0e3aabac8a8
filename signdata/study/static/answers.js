// A rater's answers: kept in the browser after every change, and saved as one file at the end.

import { byId, element, withStorage } from "./dom.js";

export const study = JSON.parse(byId("saved").textContent);
export const fileName = `answers-${study.rater}-${study.study.slice(0, 6)}.json`;

const place = `signdata-study-${study.study}-${study.rater}`;

/** `watched` and `answers` go by step: 0 is the introduction, and the trials count from 1. */
export const state = {
  // Tells a rater's second file from that of somebody else who was given the same folder.
  sitting: crypto.getRandomValues(new Uint32Array(2)).join("-"),
  revision: 0,
  step: study.introduction ? 0 : 1,
  watched: {},
  answers: {},
};

const warn = () => (byId("unsaved").hidden = false);

/** Take up what is stored, unless this page is ahead of it. Another tab may have written it. */
export function load() {
  withStorage((storage) => {
    const stored = JSON.parse(storage.getItem(place));
    if (stored?.revision > state.revision) Object.assign(state, stored);
  }, warn);
}

export function change(edit) {
  load();
  edit(state);
  state.revision += 1;
  withStorage((storage) => storage.setItem(place, JSON.stringify(state)), warn);
}

export const isRated = (step) => study.questions.every(({ name }) => state.answers[step]?.[name] != null);

export function download() {
  load();
  const { sitting, revision, answers } = state;
  const file = { format_version: study.version, study: study.study, rater: study.rater, sitting, revision, answers };
  const href = URL.createObjectURL(new Blob([JSON.stringify(file, null, 1)], { type: "application/json" }));
  element("a", { href, download: fileName }).click();
}
