// Text from a data set reaches the page through these helpers or textContent, never as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null) node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

/** Fill a description list from [name, value] pairs. */
export function describe(list, pairs) {
  list.replaceChildren(
    ...pairs.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]),
  );
}

/** Show a message, or hide its place when there is none. */
export function say(node, message) {
  node.textContent = message ?? "";
  node.hidden = !message;
}

/** A notebook's frame has no storage, and a browser may refuse it. */
export function withStorage(use, otherwise = () => null) {
  try {
    return use(localStorage);
  } catch {
    return otherwise();
  }
}

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function decodeBase64(text) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return bytes;
}
