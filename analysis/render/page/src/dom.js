// Builds elements. A string only ever becomes a text node or an attribute's value.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | undefined | (() => void)>} Attributes */

/**
 * @template {HTMLElement | SVGElement} E
 * @param {E} element
 * @param {Attributes} attributes A function listens for the event of that name.
 * @param {Child[]} children
 */
function complete(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined) element.setAttribute(name, String(value));
  }
  return fill(element, ...children);
}

/**
 * Replaces an element's children.
 * @template {Element} E
 * @param {E} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
  return element;
}

/**
 * The same, but the control with the same `data-key` keeps the keyboard's focus.
 * @param {Element} element
 * @param {Child[]} children
 */
export function refill(element, ...children) {
  const focused = document.activeElement;
  const key = element.contains(focused) ? focused?.getAttribute("data-key") : null;
  fill(element, ...children);
  const same = key && element.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (same instanceof HTMLElement || same instanceof SVGElement) same.focus({ preventScroll: true });
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return complete(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  return complete(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {Child[]} children */
export const card = (...children) => h("div", { class: "card stack" }, ...children);

/** @param {string} text @param {() => void} click */
export const link = (text, click) => h("button", { class: "plain link", click }, text);

/** A text that wraps after a name's scopes sooner than inside one. @param {string} text @returns {Child[]} */
export const breakable = (text) => text.split(/(?<=::)/).flatMap((part, at) => (at > 0 ? [h("wbr"), part] : [part]));

/** A sentence, with what it quotes in backticks as code. @param {string} text */
export const prose = (text) => text.split(/`([^`]+)`/).flatMap((part, at) => (at % 2 ? [h("code", {}, part)] : breakable(part)));

/** @param {[string, Child][]} rows Those without a value are left out. */
export function facts(rows) {
  const pairs = rows.filter(([, value]) => value);
  return h("dl", {}, ...pairs.flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, ...(typeof value === "string" ? prose(value) : [value]))]));
}

/** What stands for a view without data. @param {string} why @param {string} command */
export const empty = (why, command) =>
  h("div", { class: "card empty" }, h("span", {}, ...prose(`${why} Try:`)), h("code", {}, command));

/** @param {string} colour One of the style sheet's. @param {string} text */
export const legend = (colour, text) =>
  h("span", { class: "key" }, h("i", { class: "swatch", style: `background: var(--${colour})` }), text);

/**
 * @param {string} label
 * @param {string[]} options
 * @param {(at: number) => void} choose
 */
export function menu(label, options, choose) {
  const items = options.map((option) => h("option", {}, option));
  const select = h("select", { "aria-label": label }, ...items);
  select.addEventListener("change", () => choose(select.selectedIndex));
  select.hidden = options.length < 2;
  return select;
}

/** Runs once, when an element comes near the window. @param {Element} element @param {() => void} act */
export function whenNear(element, act) {
  const observer = new IntersectionObserver(
    (entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      observer.disconnect();
      act();
    },
    { rootMargin: "100px" },
  );
  observer.observe(element);
}

/** The text of an element that holds gzip in base 64. @param {string} id */
export function unpack(id) {
  const binary = atob(document.getElementById(id)?.textContent ?? "");
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}
