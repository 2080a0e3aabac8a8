// Searching, filtering and paging. The address holds the state, so Back and bookmarks work.

import { byId, clamp, counted, element, say } from "./dom.js";

export class Browser {
  #sheet;
  #form = byId("search");
  #page = 1;
  #pages = 1;
  #ids = [];
  #id = null;
  #requests = {};
  #searching = false; // Whether the latest step of the history is a search that is still being refined.

  constructor(sheet) {
    this.#sheet = sheet;
    const search = async () => {
      if (!(await this.#list(1))) return;
      this.#remember(this.#searching ? "replaceState" : "pushState");
      this.#searching = true;
    };
    this.#form.addEventListener("input", search);
    this.#form.addEventListener("reset", () => setTimeout(search));
    this.#form.addEventListener("submit", async (event) => {
      event.preventDefault();
      if (!(await this.#list(1)) || !this.#ids.length) return;
      byId("sample").focus();
      this.#choose(this.#ids[0]);
    });
    byId("previous-page").addEventListener("click", () => this.turn(-1));
    byId("next-page").addEventListener("click", () => this.turn(1));
    byId("page").addEventListener("change", (event) => this.#turnTo(Math.round(event.target.value) || 1));
    addEventListener("popstate", () => this.#restore());
  }

  /** Returns the description of the data set. */
  async start() {
    const corpus = await this.#get("corpus");
    if (!corpus) return null;
    byId("filters").replaceChildren(...corpus.filters.map(filterField));
    await this.#restore();
    return corpus;
  }

  /** Open the sample before or after this one, on the next page if need be. */
  async move(direction) {
    const at = this.#ids.indexOf(this.#id);
    let id = this.#ids[at < 0 ? 0 : at + direction];
    const page = this.#page + direction;
    if (id === undefined && page >= 1 && page <= this.#pages && (await this.#list(page))) {
      id = this.#ids.at(direction > 0 ? 0 : -1);
    }
    if (id !== undefined) this.#choose(id);
  }

  turn(pages) {
    this.#turnTo(this.#page + pages);
  }

  async #restore() {
    this.#searching = false;
    const state = new URLSearchParams(location.search);
    for (const field of this.#form.elements) if (field.name) field.value = state.get(field.name) ?? "";
    await this.#list(Number(state.get("page")) || 1, state.has("page") ? null : state.get("id"));
    const id = state.get("id") ?? this.#ids[0];
    if (id !== undefined && id !== this.#id) await this.#open(id);
  }

  #criteria() {
    return Object.fromEntries([...new FormData(this.#form)].filter(([, value]) => value !== ""));
  }

  #address(id) {
    return `?${new URLSearchParams({ ...this.#criteria(), page: this.#page, ...(id !== null && { id }) })}`;
  }

  #remember(method) {
    history[method](null, "", this.#address(this.#id));
  }

  async #turnTo(page) {
    if (await this.#list(clamp(page, 1, this.#pages))) this.#remember("replaceState");
  }

  #choose(id) {
    const method = id === this.#id ? "replaceState" : "pushState";
    this.#searching = false;
    this.#open(id);
    this.#remember(method);
  }

  async #open(id) {
    this.#id = id;
    this.#markCurrent();
    byId("sample").ariaBusy = "true";
    const sample = await this.#get("sample", { id });
    if (id !== this.#id) return;
    byId("sample").ariaBusy = "false";
    if (sample) this.#sheet.show(sample);
    else if (!byId("problem").hidden) {
      this.#sheet.player.pause();
      byId("sheet").hidden = true;
    }
  }

  /** Show a page, or the one that holds the sample `around`. Returns whether that happened. */
  async #list(page, around = null) {
    const criteria = this.#criteria();
    const found = await this.#get("search", { ...criteria, page, ...(around && { around }) });
    if (!found) return false;
    this.#page = found.page;
    this.#pages = found.pages;
    this.#ids = found.rows.map((row) => row.id);
    byId("results").replaceChildren(...found.rows.map((row) => this.#result(row)));
    byId("results").scrollTop = 0;
    byId("matches").textContent = found.total ? counted(found.total, "sample") : "No sample matches";
    say(byId("caveats"), found.caveats.join(" "));
    Object.assign(byId("page"), { value: found.page, max: found.pages });
    byId("pages").textContent = found.pages.toLocaleString("en");
    byId("previous-page").disabled = found.page === 1;
    byId("next-page").disabled = found.page === found.pages;
    const filters = Object.keys(criteria).filter((name) => name !== "q" && name !== "in").length;
    say(byId("filter-count"), filters ? String(filters) : null);
    this.#markCurrent();
    return true;
  }

  #result({ id, language, split, duration, pieces }) {
    const line = (...parts) => element("span", { class: "result-line" }, ...parts);
    const span = (...parts) => element("span", {}, ...parts);
    const sentence = [pieces.text, pieces.gloss].find((each) => each.join("")) ?? ["No text"];
    const link = element(
      "a",
      { href: this.#address(id) },
      element("span", { class: "result-text", lang: language, dir: "auto" }, ...highlight(sentence)),
      line(span(...highlight(pieces.id)), span(split), duration === null ? "" : span(`${duration.toFixed(1)} s`)),
    );
    const [before, ...fromHit] = pieces.gloss;
    if (fromHit.length && sentence !== pieces.gloss) {
      // The line is short, so it starts one gloss before the first hit.
      link.lastChild.before(line(span(...highlight([before.split(" ").slice(-2).join(" "), ...fromHit]))));
    }
    link.addEventListener("click", (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      this.#choose(id);
    });
    return element("li", {}, link);
  }

  #markCurrent() {
    for (const [index, link] of byId("results").querySelectorAll("a").entries()) {
      const current = this.#ids[index] === this.#id;
      link.ariaCurrent = current ? "true" : null;
      if (current) link.scrollIntoView({ block: "nearest" });
    }
  }

  /** Null when the request failed, or a newer one of its kind has taken its place. */
  async #get(route, parameters = {}) {
    this.#requests[route]?.abort();
    const { signal } = (this.#requests[route] = new AbortController());
    try {
      const response = await fetch(`${route}?${new URLSearchParams(parameters)}`, { signal });
      say(byId("problem"), response.ok ? null : await response.text());
      return response.ok ? await response.json() : null;
    } catch {
      if (!signal.aborted) say(byId("problem"), "The viewer has stopped. Run signdata view again, and open the address it prints.");
      return null;
    }
  }
}

function filterField({ name, title, options }) {
  const choices = options && [["", "Any"], ...options].map(([value, label]) => element("option", { value }, label));
  const field = choices
    ? element("select", { name }, ...choices)
    : element("input", { name, type: "number", min: 0, step: "any" });
  return element("label", {}, title, field);
}

const highlight = (pieces) => pieces.map((piece, index) => (index % 2 ? element("mark", {}, piece) : piece));
