// Light or dark: the system's choice until the button is pressed.

import { withStorage } from "./dom.js";

const system = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;
const announce = () => document.dispatchEvent(new Event("themechange"));

// Where there is no storage, the choice lasts as long as the page.
const kept = withStorage((storage) => storage.getItem("signdata theme"));
if (kept) root.dataset.theme = kept;
system.addEventListener("change", announce);

export const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : system.matches);

export function switchTheme() {
  root.dataset.theme = isDark() ? "light" : "dark";
  withStorage((storage) => storage.setItem("signdata theme", root.dataset.theme));
  announce();
}
