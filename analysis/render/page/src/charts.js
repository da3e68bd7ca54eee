// The standard charts. plotly.js is unpacked only when the first of them comes into view.
import { h, unpack, whenNear } from "page/dom.js";
import { colour, onTheme } from "page/theme.js";

export const HUES = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];
export const DASHES = ["solid", "dash", "dot", "dashdot", "longdash"];

/** @type {Promise<void> | undefined} */
let loading;
const load = () => (loading ??= unpack("plotly").then((source) => document.head.append(h("script", {}, source))));

/** plotly reads tags and entities in any label. @param {string} text */
export const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** @typedef {{traces: object[], x?: object, y?: object, layout?: object}} Figure */

/**
 * @param {string} description For those who cannot see it.
 * @param {number} height
 * @param {() => Figure} figure Every text in it that comes from the run must have passed `plain`.
 */
export function chart(description, height, figure) {
  const element = h("div", { class: "chart", role: "img", "aria-label": description, style: `height: ${height}px` });
  let isNear = false;
  async function draw() {
    if (!isNear) return;
    await load();
    const { traces, x, y, layout } = figure();
    const axis = { gridcolor: colour("faint"), zerolinecolor: colour("line"), automargin: true, ticklabelstandoff: 4 };
    const common = {
      height,
      margin: { l: 56, r: 12, t: 8, b: 36 },
      paper_bgcolor: colour("card"),
      plot_bgcolor: colour("card"),
      font: { family: getComputedStyle(element).fontFamily, color: colour("soft"), size: 12 },
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
      xaxis: { ...axis, ...x },
      yaxis: { ...axis, ...y },
    };
    await Plotly.react(element, traces, { ...common, ...layout }, { displayModeBar: false, responsive: true });
  }
  whenNear(element, () => {
    isNear = true;
    draw();
  });
  onTheme(draw);
  return { element, draw };
}
