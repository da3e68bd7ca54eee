// One of the two timelines: its labels and canvas, and what the pointer and keys do there.
import { onHover, onPress, prepare } from "page/canvas.js";
import { h, refill } from "page/dom.js";
import { capital, count, duration, percent, plural } from "page/format.js";
import { AXIS_HEIGHT, Painter, layoutOf, spanAt } from "page/paint.js";
import { stripOf } from "page/strip.js";

/** @typedef {import("page/view.js").View} View */

/**
 * @param {import("page/view.js").Axis} axis
 * @param {string} description
 * @param {() => View} current
 * @param {(y: number) => void} clicked Is told where in the window an event was chosen.
 */
export function lanesView(axis, description, current, clicked) {
  const canvas = h("canvas", { id: axis, tabindex: 0, role: "application", "aria-label": description, "aria-describedby": "keys" });
  const labels = h("div", { class: "labels" });
  /** @type {import("page/strip.js").Strip[]} */
  let strips = [];
  /** @type {unknown} */
  let labelled;

  /** @param {number} x @param {number} y */
  function pointed(x, y) {
    const { scene, rows, range } = current();
    const layout = layoutOf(scene, axis, rows.length);
    const [at, pixel] = [Math.floor(y / layout.height), (range[axis][1] - range[axis][0]) / canvas.clientWidth];
    const [line, place] = [rows.at(at), range[axis][0] + x * pixel];
    const lane = line?.lanes.length === 1 ? line.lanes[0] : -1;
    const row = lane < 0 ? -1 : scene.nearest(axis, lane, place, 3 * pixel);
    const span = lane < 0 || axis !== "time" ? -1 : spanAt(scene, lane, place, y % layout.height, layout);
    return { at, line, row, span, inCall: scene.isTasks ? undefined : place > scene[axis].enter[row] };
  }

  onHover(canvas, (x, y) => {
    const [{ scene }, { at, line, row, span, inCall }] = [current(), pointed(x, y)];
    if (span >= 0) return `${scene.names[scene.spans.name[span]]}\n${duration(scene.spans.end[span] - scene.spans.start[span])}`;
    if (row >= 0) {
      const { inside, lateness, wait } = scene.events;
      const what = scene.isTasks
        ? `${scene.site(row)}: ${duration(scene.work(row))} of work, ${duration(lateness[row])} more than its peers`
        : inCall
        ? `${duration(inside[row])} in ${scene.name(row)}, and waited ${duration(wait[row])}`
        : `${duration(scene.work(row))} of work before ${scene.site(row)}, ending ${duration(lateness[row])} late`;
      return `${capital(scene.who(scene.lane[row]))}, step ${count(scene.step[row])}\n${what}`;
    }
    const [late, idle] = [strips[at]?.lateness[Math.floor(x)], strips[at]?.waiting[Math.floor(x)]];
    if (!line || !(late >= 0)) return undefined;
    const who = line.lanes.length > 1 ? `${plural(line.lanes.length, scene.isRanks ? "rank" : "thread")}; click to open them` : capital(line.label);
    const waiting = axis === "time" ? `, and ${percent(idle)} of the time in calls or barriers` : "";
    return `${who}\nMean lateness ${duration(late)}${waiting}${strips[at].isSummed[Math.floor(x)] ? "\nThe page has only sums here" : ""}`;
  });

  onPress(canvas, (x, y) => {
    const [view, { line, row, inCall }] = [current(), pointed(x, y)];
    const range = view.range[axis];
    return {
      drag: (now) => view.pan(axis, (x - now) / canvas.clientWidth, range),
      click() {
        if (line?.isOpen !== undefined) return view.toggle(line.key);
        view.select(row, inCall);
        return clicked(canvas.getBoundingClientRect().top + y);
      },
    };
  });

  canvas.addEventListener("wheel", (wheel) => {
    // Until the canvas is chosen, the wheel scrolls the page.
    if (document.activeElement !== canvas && !wheel.ctrlKey && !wheel.metaKey) return;
    wheel.preventDefault();
    const [view, unit] = [current(), wheel.deltaMode === 0 ? 1 : 30];
    const [from, to] = view.range[axis];
    if (Math.abs(wheel.deltaX) > Math.abs(wheel.deltaY)) view.pan(axis, (wheel.deltaX * unit) / canvas.clientWidth);
    else view.zoom(axis, Math.exp((wheel.deltaY * unit) / 400), from + ((to - from) * wheel.offsetX) / canvas.clientWidth);
  }, { passive: false });

  /** Of a row on the screen, the event at a place that waited or was late most; or -1. @param {number[]} lanes @param {number} place */
  function eventOf(lanes, place) {
    const { scene } = current();
    const rows = lanes.map((lane) => scene.nearest(axis, lane, place)).filter((row) => row >= 0);
    const weight = (/** @type {number} */ row) => scene.events.wait[row] + scene.events.lateness[row];
    return rows.reduce((best, row) => (weight(row) > weight(best) ? row : best), rows[0] ?? -1);
  }

  /** @param {number} along @param {number} down By rows on the screen, of which a closed group is one. */
  function move(along, down) {
    const view = current();
    const { scene, selection, rows, range } = view;
    if (scene.size === 0) return view.pan(axis, along / 4);
    if (selection && down === 0) return scene.lane[selection.row + along] === scene.lane[selection.row] && view.step(axis, selection.row + along);
    const place = selection ? scene[axis].enter[selection.row] : (range[axis][0] + range[axis][1]) / 2;
    const at = selection ? view.rowOf[scene.lane[selection.row]] : -1;
    // The chosen lane stands under its closed group, which it would otherwise never leave upwards.
    const own = rows.findLast((it, above) => above < at && it.depth < rows[at].depth);
    const beyond = selection && down < 0 ? rows.slice(0, at).reverse() : rows.slice(at + 1);
    const next = beyond.filter((it) => it !== own).map(({ lanes }) => eventOf(lanes, place)).find((row) => row >= 0);
    return next !== undefined && view.step(axis, next);
  }

  canvas.addEventListener("keydown", (key) => {
    const view = current();
    const origin = view.selection?.trail.origin ?? -1;
    /** @type {Record<string, (() => void) | undefined>} */
    const actions = {
      ArrowLeft: () => (key.shiftKey ? view.pan(axis, -0.25) : move(-1, 0)),
      ArrowRight: () => (key.shiftKey ? view.pan(axis, 0.25) : move(1, 0)),
      ArrowUp: () => move(0, -1),
      ArrowDown: () => move(0, 1),
      "+": () => view.zoom(axis, 0.5),
      "=": () => view.zoom(axis, 0.5),
      "-": () => view.zoom(axis, 2),
      0: () => view.reset(),
      Enter: () => origin >= 0 && view.visit(origin, false),
      Escape: () => view.select(-1),
    };
    if (!actions[key.key] || key.ctrlKey || key.metaKey || key.altKey) return;
    key.preventDefault();
    actions[key.key]?.();
  });

  /** @param {View} view @param {number} height */
  function relabel(view, height) {
    const { row = -1, trail } = view.selection ?? {};
    const marked = [row, trail?.origin ?? -1].map((it) => view.scene.lane[it]);
    const items = view.rows.map(({ key, label, lanes, depth, isOpen }) => {
      const style = `height: ${height}px; padding-left: ${8 * depth}px`;
      if (isOpen === undefined) return h("div", { style, class: marked.includes(lanes[0]) ? "marked" : "" }, h("span", { class: "clip" }, label));
      const attributes = { style, class: "plain link", title: label, "data-key": key, "aria-expanded": isOpen, click: () => view.toggle(key) };
      return h("button", attributes, h("span", { class: "clip" }, `${isOpen ? "▾" : "▸"} ${label}`));
    });
    refill(labels, ...items);
  }

  return {
    element: h("div", { class: "lanes" }, labels, canvas),
    canvas,
    /** Finds what is in view, and returns it. */
    measure() {
      const { scene, rows, range } = current();
      return (strips = rows.map(({ lanes }) => stripOf(scene, axis, lanes, range[axis], Math.max(1, canvas.clientWidth))));
    },
    /** @param {number} scale */
    draw(scale) {
      const view = current();
      const { height } = layoutOf(view.scene, axis, view.rows.length);
      const { pen, width } = prepare(canvas, view.rows.length * height + AXIS_HEIGHT);
      new Painter(view, axis, pen, width).paint(strips, scale);
      if (labelled !== view.rows) relabel(view, height);
      labelled = view.rows;
      canvas.dataset.range = view.range[axis].join(" ");
    },
  };
}
