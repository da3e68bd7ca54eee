// A table that sorts by any column.
import { fill, h, prose } from "page/dom.js";
import { cell, count } from "page/format.js";

const FIRST_ROWS = 12;
/** A column of text gets room for so many characters before it wraps. The table scrolls if it must. */
const UNWRAPPED = 44;

/**
 * @template R
 * @typedef {{title: string, unit: Unit, value: (row: R) => Cell, show?: (row: R) => Node}} Column
 */

/**
 * @template R
 * @param {Column<R>[]} columns
 * @param {R[]} all
 * @param {number} omitted The rows that the page does not hold.
 * @param {number} sorted The column by which they already descend, if any.
 */
export function table(columns, all, omitted, sorted = -1) {
  const state = { rows: all, sorted, sign: -1, shown: all.length > FIRST_ROWS + 4 ? FIRST_ROWS : Infinity };
  const kind = (/** @type {Column<R>} */ column) => (column.unit === "text" ? "text" : "number");
  const heads = columns.map((column, at) => {
    const click = () => {
      state.sign = state.sorted === at ? -state.sign : column.unit === "text" ? 1 : -1;
      state.sorted = at;
      draw();
    };
    const longest = column.unit === "text" ? all.reduce((most, row) => Math.max(most, `${column.value(row)}`.length), 0) : 0;
    return h("th", { class: kind(column), scope: "col", style: `min-width: ${Math.min(longest, UNWRAPPED) + 3}ch` }, h("button", { class: "plain", click }, column.title));
  });
  const more = h("button", { class: "plain link" });
  more.addEventListener("click", () => {
    state.shown = state.shown === Infinity ? FIRST_ROWS : Infinity;
    draw();
  });
  const body = h("tbody");

  /** What is unknown comes last, either way. @param {R} first @param {R} second */
  function order(first, second) {
    const [a, b] = [first, second].map(columns[state.sorted].value);
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    const isNumeric = typeof a === "number" && typeof b === "number";
    return state.sign * (isNumeric ? a - b : String(a).localeCompare(String(b), "en", { numeric: true }));
  }

  function draw() {
    const rows = state.sorted < 0 ? state.rows : [...state.rows].sort(order);
    heads.forEach((head) => head.removeAttribute("aria-sort"));
    heads[state.sorted]?.setAttribute("aria-sort", state.sign < 0 ? "descending" : "ascending");
    const cells = (/** @type {R} */ row) =>
      columns.map((it) => h("td", { class: kind(it) }, it.show?.(row) ?? cell(it.value(row), it.unit)));
    fill(body, ...rows.slice(0, state.shown).map((row) => h("tr", {}, ...cells(row))));
    if (rows.length === 0) fill(body, h("tr", {}, h("td", { class: "soft", colspan: columns.length }, "No match")));
    more.hidden = rows.length <= FIRST_ROWS || all.length <= FIRST_ROWS + 4;
    more.textContent = state.shown === Infinity ? "Show fewer" : `Show all ${count(rows.length)}`;
  }
  draw();
  const rest = omitted > 0 && h("span", { class: "small" }, ...prose(`${count(omitted)} more are not in this page; \`--json\` has them.`));
  const grid = h("table", {}, h("thead", {}, h("tr", {}, ...heads)), body);
  return {
    element: h("div", {}, h("div", { class: "scroll" }, grid), h("div", { class: "bar" }, more, rest)),
    /** @param {(row: R) => boolean} test */
    filter(test) {
      state.rows = all.filter(test);
      draw();
    },
  };
}
