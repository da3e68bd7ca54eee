// Parallel coordinates from an analysis's section, over a table of the lines that are chosen.
import { Brushes } from "page/brushes.js";
import { perFrame } from "page/canvas.js";
import { h, legend } from "page/dom.js";
import { count } from "page/format.js";
import { parallel } from "page/parallel.js";
import { table } from "page/table.js";
import { onTheme } from "page/theme.js";

/** @typedef {[name: string, values: (number | null)[]]} Line */

/** @param {Block & {kind: "parallel"}} block */
export function linesView({ axes, lines }) {
  const soon = perFrame(draw);
  /** @type {Brushes<Line>} */
  const brushes = new Brushes(soon);
  brushes.samples = lines;
  const scales = axes.map(({ title, is_log: isLog }, at) => ({ title, isLog, value: (/** @type {Line} */ it) => it[1][at] ?? undefined }));
  const view = parallel({ id: "jobs-parallel", noun: "job", axes: scales, paint: () => "local", marked: lines[0] }, brushes);
  const columns = axes.map(({ title, unit }, at) => ({ title, unit, value: (/** @type {Line} */ it) => it[1][at] }));
  const list = table([{ title: "Job", unit: "text", value: (it) => it[0] }, ...columns], lines, 0);
  const total = h("b", { role: "status" });

  function draw() {
    const chosen = new Set(brushes.chosen());
    total.textContent = `${count(chosen.size)} of ${count(lines.length)} chosen`;
    view.draw([...chosen]);
    list.filter((it) => chosen.has(it));
  }
  new ResizeObserver(soon).observe(view.children[0]);
  onTheme(soon);
  const hint = h("span", { class: "small" }, "Drag along an axis to choose a range, and click it to undo that.");
  return [h("div", { class: "bar" }, legend("remote", lines[0][0]), total, hint), ...view.children, list.element];
}
