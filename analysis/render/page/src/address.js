// The address holds what is shown, as in `#timelines?scene=0&event=812`. So it can be sent, reloaded and gone back to.

/** Browsers refuse to change it many times a second, as dragging would. */
const PAUSE_MS = 100;

/** @type {URLSearchParams | undefined} What is yet to be written. */
let pending;
let timer = 0;

export function read() {
  const [section, query] = location.hash.slice(1).split("?");
  return { section, values: new URLSearchParams(query) };
}

/** @param {string} section @param {URLSearchParams} values */
const hashOf = (section, values) => `#${section}${values.size > 0 ? `?${values}` : ""}`.replaceAll("%2C", ",");

function flush() {
  if (pending) history.replaceState(null, "", hashOf("timelines", pending));
  pending = undefined;
}

/** Makes a new step, which Back undoes. @param {string} section @param {URLSearchParams} [values] By default they stay. */
export function go(section, values) {
  flush();
  const hash = hashOf(section, values ?? read().values);
  if (hash !== location.hash) history.pushState(null, "", hash);
}

/** Changes the timelines' view within the present step. @param {URLSearchParams} values */
export function amend(values) {
  pending = values;
  if (timer) return;
  flush();
  timer = setTimeout(() => {
    timer = 0;
    flush();
  }, PAUSE_MS);
}

/** Calls `show` now, and whenever the user changes the address. @param {(address: ReturnType<typeof read>) => void} show */
export function follow(show) {
  addEventListener("popstate", () => {
    pending = undefined;
    show(read());
  });
  show(read());
}
