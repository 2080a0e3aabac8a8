// Light or dark: the system's choice until the button is pressed.

const system = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;
const announce = () => document.dispatchEvent(new Event("themechange"));

system.addEventListener("change", announce);

export const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : system.matches);

export function switchTheme() {
  root.dataset.theme = isDark() ? "light" : "dark";
  announce();
}
