// The hosts' load, on the time axis of the timelines.
import { DASHES, HUES, chart, plain } from "page/charts.js";
import { card, empty, h, prose } from "page/dom.js";
import { percent, plural, timeUnit } from "page/format.js";
import { colour } from "page/theme.js";

const COMMAND = "LAGGARD_METRICS_PERIOD=100ms laggard run -- ./app";

/** @param {number} value @param {string} measure */
function amount(value, measure) {
  if (measure === "share") return percent(value);
  const power = Math.min(4, Math.max(0, Math.floor(Math.log10(value) / 3)));
  return `${Number((value / 1000 ** power).toPrecision(3))} ${["", "k", "M", "G", "T"][power]}${measure}`;
}

/** @param {Data} data */
export function loadView({ metrics: { figures, hosts, omitted }, run }) {
  /** @type {Range2 | null} */
  let shown = null;
  const [size, unit] = timeUnit(run.duration_ns);
  const values = (/** @type {number} */ at) => hosts.flatMap((host) => host.periods.map((period) => period.values[at]));
  const flat = figures.filter((_, at) => values(at).includes(0) && !values(at).some(Boolean)).map(([title]) => title);

  // A chart of one value would be a level line.
  const isOne = values(0).length === 1;
  const tiles = figures.map(([title, measure], at) => {
    const [value] = values(at);
    return isOne && !!value && h("div", { class: "card" }, h("h3", {}, title), h("p", { class: "big" }, amount(value, measure)));
  });
  const charts = figures.flatMap(([title, measure], at) => {
    if (isOne || !values(at).some(Boolean)) return [];
    const figure = () => ({
      traces: hosts.map(({ name, periods }, number) => ({
        name: plain(name),
        mode: "lines",
        // A period is a level line, and one that was not measured a gap.
        x: periods.flatMap(({ start, end }) => [start / size, end / size]),
        y: periods.flatMap((period) => [period.values[at], period.values[at]]),
        line: { color: hosts.length > 1 ? HUES[number % HUES.length] : colour("local"), dash: DASHES[number % DASHES.length] },
      })),
      x: { ticksuffix: ` ${unit}`, range: [0, run.duration_ns / size] },
      y: measure === "share" ? { tickformat: ".2~p", rangemode: "tozero" } : { tickformat: ".3~s", ticksuffix: measure, rangemode: "tozero" },
      layout: {
        showlegend: hosts.length > 1 && hosts.length <= HUES.length,
        shapes: (shown ? [shown] : []).map(([from, to]) => ({
          type: "rect", yref: "paper", x0: from / size, x1: to / size, y0: 0, y1: 1,
          fillcolor: colour("soft"), opacity: 0.15, line: { color: colour("ink"), width: 1 },
        })),
      },
    });
    return [{ title, ...chart(`${title}, over time`, 170, figure) }];
  });
  const notes = [
    "These are whole hosts, whichever program used them.",
    !isOne && "When the timelines show part of the run, a band marks it.",
    flat.length > 0 && `Zero throughout: ${flat.join("; ")}.`,
    hosts.every((host) => host.periods.length < 4) && `For more than a few samples: \`${COMMAND}\``,
    omitted > 0 && `${plural(omitted, "more host")} did not fit in this page.`,
  ];
  let timer = 0;
  return {
    children: hosts.length === 0
      ? [empty("The run has no samples of its hosts' load.", COMMAND)]
      : [
          isOne ? h("div", { class: "figures" }, ...tiles) : h("div", { class: "charts" }, ...charts.map(({ title, element }) => card(h("h3", {}, title), element))),
          h("p", { class: "small" }, ...prose(notes.filter(Boolean).join(" "))),
        ],
    /** @param {Range2 | null} period */
    mark(period) {
      shown = period;
      clearTimeout(timer);
      timer = setTimeout(() => charts.forEach(({ draw }) => draw()), 300);
    },
  };
}
