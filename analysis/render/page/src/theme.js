// Light and dark. The style sheet has the colours; canvases and charts read them from here.
import { h } from "page/dom.js";
import { clamp } from "page/format.js";

const SHADES = 64;
const KEY = "laggard-theme";
const root = document.documentElement;
const system = matchMedia("(prefers-color-scheme: dark)");
/** @type {(() => void)[]} */
const listeners = [];
/** @type {Map<string, string[]>} */
const known = new Map();

/** @param {boolean} isDark */
function use(isDark) {
  root.dataset.theme = isDark ? "dark" : "light";
  known.clear();
  listeners.forEach((listener) => listener());
}

/** The user's last choice, after storing a new one. A browser may refuse storage to a file. @param {string} [choice] */
function remembered(choice) {
  try {
    if (choice) localStorage.setItem(KEY, choice);
    return localStorage.getItem(KEY);
  } catch {
    return choice;
  }
}
const followSystem = () => use((remembered() ?? (system.matches ? "dark" : "light")) === "dark");
followSystem();
system.addEventListener("change", followSystem);

/** @param {() => void} listener */
export const onTheme = (listener) => listeners.push(listener);

export const themeButton = () => h("button", { click: () => use(remembered(root.dataset.theme === "dark" ? "light" : "dark") === "dark") }, "Light or dark");

/** A colour, or the shades of a ramp. @param {string} name */
function shades(name) {
  let found = known.get(name);
  if (!found) {
    const stops = getComputedStyle(root).getPropertyValue(`--${name}`).trim().split(/\s+/);
    const channel = (/** @type {number} */ stop, /** @type {number} */ at) => parseInt(stops[stop].slice(at, at + 2), 16);
    const mixed = (/** @type {unknown} */ _, /** @type {number} */ step) => {
      const place = (step / (SHADES - 1)) * (stops.length - 1);
      const [low, high, part] = [Math.floor(place), Math.ceil(place), place % 1];
      return `rgb(${[1, 3, 5].map((at) => Math.round(channel(low, at) * (1 - part) + channel(high, at) * part))})`;
    };
    known.set(name, (found = stops.length > 1 ? Array.from({ length: SHADES }, mixed) : stops));
  }
  return found;
}

/** @param {string} name */
export const colour = (name) => shades(name)[0];

/** @param {"late" | "amount"} ramp @param {number} share */
export const shade = (ramp, share) => shades(ramp)[Math.round(clamp(share || 0, 0, 1) * (SHADES - 1))];

/** The colour of text on such a shade. @param {number} share */
export const inkOn = (share) => colour(share > 0.55 ? "card" : "ink");

/** @param {"late" | "amount"} ramp */
export const swatches = (ramp) => h("i", { class: "ramp", style: `background: linear-gradient(90deg, ${shades(ramp)})` });
