// The whole run at a glance: where delays began, which steps are kept, and what is in view.
import { onHover, onPress, prepare } from "page/canvas.js";
import { h } from "page/dom.js";
import { clamp, count, duration } from "page/format.js";
import { colour } from "page/theme.js";

const HEIGHT = 40;

/** @param {() => import("page/view.js").View} current @param {(step: number) => void} visit */
export function overview(current, visit) {
  const canvas = h("canvas", { role: "img", "aria-label": "The largest new delay in each part of the run" });
  const x = (/** @type {number} */ step) => {
    const [first, last] = current().scene.whole.logical;
    return ((step - first) / (last - first)) * canvas.clientWidth;
  };
  /** The tallest within reach. @param {number} at */
  const peakNear = (at) =>
    current().scene.data.peaks.filter(([step]) => Math.abs(x(step) - at) < 6).sort((a, b) => b[2] - a[2]).at(0);

  onHover(canvas, (at) => {
    const peak = peakNear(at);
    return peak && `A delay of ${duration(peak[2])} began at step ${count(peak[0])}`;
  });
  onPress(canvas, (pressed) => {
    const [view, peak] = [current(), peakNear(pressed)];
    const [from, to] = view.range.logical;
    const drag = (/** @type {number} */ at) => view.pan("logical", (at - (x(from) + x(to)) / 2) / (x(to) - x(from)), [from, to]);
    return { drag, click: () => (peak ? visit(peak[0]) : drag(pressed)) };
  });

  function draw() {
    const { scene, range } = current();
    const { peaks, grids, windows } = scene.data;
    const { pen, width } = prepare(canvas, HEIGHT + 5);
    pen.fillStyle = colour("faint");
    pen.fillRect(0, 0, width, HEIGHT);
    const most = Math.max(scene.meanWork, ...peaks.map(([, , own]) => own), 1);
    pen.fillStyle = colour("remote");
    // By their roots, so that one great delay does not flatten the rest.
    for (const [step, , own] of peaks) {
      pen.fillRect(x(step) - 1, HEIGHT, clamp(width / peaks.length - 1, 1.5, 6), -(HEIGHT - 3) * Math.sqrt(own / most));
    }
    pen.fillStyle = colour("accent");
    for (const [first, last] of grids ? windows : []) pen.fillRect(x(first) - 1, HEIGHT + 2, x(last) - x(first) + 2, 3);
    const [left, right] = range.logical.map(x);
    [pen.fillStyle, pen.globalAlpha] = [colour("card"), 0.5];
    pen.fillRect(0, 0, left, HEIGHT);
    pen.fillRect(right, 0, width - right, HEIGHT);
    [pen.strokeStyle, pen.globalAlpha] = [colour("soft"), 1];
    if (right - left < width - 1) pen.strokeRect(Math.round(left) - 1.5, 0.5, Math.round(right - left) + 3, HEIGHT - 1);
  }
  const caption = h("div", { class: "labels" }, h("div", { style: `height: ${HEIGHT}px` }, "new delays"));
  return { element: h("div", { class: "lanes" }, caption, canvas), draw };
}
