// The threads' time as one bar. Under each loss are the findings that it holds, which lead to their evidence.
import { card, h } from "page/dom.js";
import { duration, percent } from "page/format.js";

/** @type {Record<string, [colour: string, meaning: string] | undefined>} */
const PARTS = {
  useful: ["#009e73", "in the program's own code"],
  imbalance: ["#d55e00", "waiting for a late peer"],
  serial: ["#e69f00", "idle while one thread ran"],
  dependence: ["#cc79a7", "waiting for peers that work in turn"],
  transfer: ["#0072b2", "in MPI, after the partner had come"],
  locks: ["#882255", "waiting for locks"],
  runtime: ["#56b4e9", "starting and scheduling threads and tasks"],
  kernel: ["#999933", "in page faults and system calls"],
  "I/O": ["#6b5bd2", "in calls on files"],
  preempted: ["#8c510a", "without a CPU"],
  serving: ["#8fd3bd", "a master waiting for its workers"],
  Laggard: ["#58636f", "waiting because of the recording"],
  tracer: ["#58636f", "waiting because of the recording"],
};
const UNKNOWN = /** @type {const} */ (["#aab3bd", "lost in a way that cannot be told"]);
/** The legend leaves out a part below this share, unless it has a finding. */
const SLIGHT = 0.005;
const MOST_MARKS = 4;

/** @param {string | null} part */
export const colourOf = (part) => (PARTS[part ?? ""] ?? UNKNOWN)[0];

/**
 * A finding's number, in the colour of its part.
 * @param {Finding} finding
 * @param {number} number
 * @param {() => void} [click]
 */
export function mark({ part, headline }, number, click) {
  const look = { class: "mark", style: `border-color: ${colourOf(part)}` };
  const control = { click, title: headline, "aria-label": `Finding ${number}: ${headline}` };
  return click ? h("button", { ...look, ...control }, `${number}`) : h("span", look, `${number}`);
}

/**
 * @param {Data["ledger"]} ledger
 * @param {Finding[]} costed In the order of their numbers.
 * @param {(finding: Finding) => void} show
 */
export function ledgerView(ledger, costed, show) {
  const whole = ledger.reduce((sum, [, ns]) => sum + ns, 0);
  const parts = ledger.map(([name, ns]) => {
    const marks = costed.flatMap((it, at) => (it.part === name ? [mark(it, at + 1, () => show(it))] : []));
    return { name, ns, share: ns / whole, marks: marks.slice(0, MOST_MARKS), meaning: (PARTS[name] ?? UNKNOWN)[1] };
  });
  parts.sort((a, b) => Number(b.name === "useful") - Number(a.name === "useful"));
  const words = parts.map(({ name, share }) => `${percent(share)} ${name}`);
  const segments = parts.map(({ name, ns, share }, at) => h("i", { style: `flex-grow: ${share}; background: ${colourOf(name)}`, title: `${words[at]}: ${duration(ns)}` }));
  const entries = parts
    .filter(({ share, marks }) => share >= SLIGHT || marks.length > 0)
    .map(({ name, share, marks, meaning }) =>
      h("li", { style: `border-color: ${colourOf(name)}` }, h("span", { class: "bar" }, h("b", {}, `${percent(share)} ${name}`), ...marks), h("span", { class: "small" }, meaning)),
    );
  const picture = card(
    h("h3", {}, "Where the time went", h("span", { class: "soft" }, `: ${duration(whole)}, over all threads`)),
    h("div", { class: "segments", role: "img", "aria-label": words.join(", ") }, ...segments),
    h("ul", { class: "parts" }, ...entries),
  );
  picture.id = "ledger";
  return whole > 0 && picture;
}
