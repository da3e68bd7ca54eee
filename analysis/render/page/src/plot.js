// A plot of points, lines and bars, from an analysis's section.
import { DASHES, HUES, chart, plain } from "page/charts.js";
import { timeUnit } from "page/format.js";
import { colour } from "page/theme.js";

const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "cross", "x", "triangle-down"];
const MODES = { points: "markers", line: "lines", path: "lines+markers", bars: undefined, spans: "lines+markers" };
/** A category's label is cut to this, and shown whole on hovering. */
const LABEL = 44;

/** Whole labels for a logarithmic axis, on which plotly would write 50 as a small 5. @param {number[]} values */
function logTicks(values) {
  const [least, most] = values.filter((it) => it > 0).reduce(([a, b], it) => [Math.min(a, it), Math.max(b, it)], [Infinity, 0]);
  const decades = Math.log10(most / least);
  return { type: "log", tickformat: least >= 1 && most >= 1e6 ? ".3~s" : ",.3~r", dtick: decades > 0.8 && decades < 3.5 ? "D2" : undefined };
}

/** An axis's settings, and what it does to its values. @param {Axis} axis @param {Cell[]} all */
function ruler({ title, unit, is_log: isLog }, all) {
  const [size, name] = unit === "ns" ? timeUnit(all.reduce((/** @type {number} */ most, it) => Math.max(most, Number(it)), 0)) : [1, ""];
  const categories = unit === "text" ? [...new Set(all.map(String))] : [];
  const short = (/** @type {string} */ it) => (it.length > LABEL ? `${it.slice(0, LABEL / 2 - 1)}…${it.slice(-LABEL / 2)}` : it);
  const scale = unit === "text"
    ? { type: "category", tickvals: categories.map(plain), ticktext: categories.map(short).map(plain) }
    : { type: "linear", exponentformat: "SI", ...(isLog && logTicks(all.map((it) => Number(it) / size))), ...(unit === "share" && { tickformat: ".3~p" }) };
  const isFew = unit === "count" && !isLog && all.every((it) => Math.abs(Number(it)) <= 8);
  return {
    categories: categories.length,
    settings: { dtick: isFew ? 1 : undefined, ...scale, title: { text: plain(name ? `${title} (${name})` : title) } },
    values: (/** @type {Cell[]} */ values) => values.map((it) => (it === null ? it : unit === "text" ? plain(String(it)) : Number(it) / size)),
  };
}

/** @param {Block & {kind: "plot"}} block */
export function plot({ title, series, ...axes }) {
  const [x, y] = [ruler(axes.x, series.flatMap((it) => it.x)), ruler(axes.y, series.flatMap((it) => it.y))];
  const figure = () => ({
    traces: series.map(({ name, mark, look, ...points }) => {
      const [color, turn] = look === null ? [colour("wait"), 0] : [HUES[look % HUES.length], look];
      const common = { name: plain(name), x: x.values(points.x), y: y.values(points.y) };
      if (mark === "bars") return { ...common, type: "bar", orientation: y.categories ? "h" : "v", marker: { color } };
      if (mark === "spans") {
        // The marks at their ends show strokes that are shorter than a pixel.
        const width = look === null ? 3 : 8;
        return { ...common, mode: MODES[mark], line: { color, width }, marker: { symbol: "line-ns", size: width - 2, line: { color, width: 1 } } };
      }
      const marker = { color, symbol: SYMBOLS[turn % SYMBOLS.length], size: points.x.length > 100 ? 5 : 8, opacity: 0.75 };
      return { ...common, mode: MODES[mark], marker, line: { color, dash: DASHES[turn % DASHES.length] } };
    }),
    x: x.settings,
    y: y.categories ? { ...y.settings, autorange: "reversed" } : y.settings,
    layout: { barmode: "relative", showlegend: series.length > 1, legend: { traceorder: "normal" } },
  });
  const height = y.categories ? 90 + 24 * Math.max(y.categories, Math.min(series.length, 12)) : 340;
  return chart(title, height, figure).element;
}
