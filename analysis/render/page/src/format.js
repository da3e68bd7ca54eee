// Numbers to the digits that the text report has. A page can show µ, and an axis needs no decimal at 0%.

/** @type {[number, string][]} */
const TIME_UNITS = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]];

/** The unit in which a time reads best, and its size. @param {number} ns */
export const timeUnit = (ns) => TIME_UNITS.find(([size]) => Math.abs(ns) >= size * 0.9995) ?? TIME_UNITS[3];

/** @param {number} value */
const digits = (value) => value.toFixed(Number(Math.abs(value) < 99.95) + Number(Math.abs(value) < 9.995));

/** @param {number} ns */
export function duration(ns) {
  const [size, unit] = timeUnit(ns);
  return `${size === 1 ? Math.round(ns) : digits(ns / size)} ${unit}`;
}

/** A moment, exact to `precision`. @param {number} ns @param {number} precision */
export function moment(ns, precision) {
  const [size, unit] = timeUnit(Math.max(Math.abs(ns), precision));
  const decimals = Math.max(0, Math.min(9, Math.ceil(Math.log10(size / precision) - 1e-9)));
  return `${(ns / size).toFixed(decimals)} ${unit}`;
}

/** @param {number} share */
export const percent = (share) => `${(share * 100).toFixed(Number(share > 0 && share < 0.0995))}%`;

const GROUPED = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
/** @param {number} value */
export const count = (value) => GROUPED.format(value);

/** @param {number} value @param {string} noun */
export const plural = (value, noun) => `${count(value)} ${noun}${Math.round(value) === 1 ? "" : "s"}`;

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

const SIGNIFICANT = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
/** @param {Cell} value @param {Unit} unit */
export function cell(value, unit) {
  if (typeof value !== "number") return value ?? "unknown";
  if (unit === "ratio") return value.toFixed(1);
  if (unit === "number") return SIGNIFICANT.format(value);
  return unit === "ns" ? duration(value) : unit === "share" ? percent(value) : count(value);
}

/** Numbers in order, as `0-3,8`, with at most `most` runs. @param {number[]} numbers */
export function runs(numbers, most = 2) {
  /** @type {Range2[]} */
  const found = [];
  for (const number of numbers) {
    const last = found.at(-1);
    if (last?.[1] === number - 1) last[1] = number;
    else found.push([number, number]);
  }
  const shown = found.slice(0, most).map(([from, to]) => (from === to ? from : `${from}-${to}`));
  return shown.join(",") + (found.length > most ? "…" : "");
}

/** The least of 1, 2 and 5 times a power of ten that is `value` or more. @param {number} value */
export function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 5].find((factor) => factor * power >= value) ?? 10);
}

/** @param {number} value @param {number} least @param {number} most */
export const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
