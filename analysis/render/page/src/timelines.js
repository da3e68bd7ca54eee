// The logical and physical timelines of one scene at a time, linked.
import * as address from "page/address.js";
import { perFrame } from "page/canvas.js";
import { card, empty, fill, h, legend, link, menu, prose } from "page/dom.js";
import { count, duration, moment, plural, roundUp } from "page/format.js";
import { inspect } from "page/inspector.js";
import { lanesView } from "page/lanes.js";
import { overview } from "page/overview.js";
import { Scene } from "page/scene.js";
import { onTheme, swatches } from "page/theme.js";
import { View } from "page/view.js";

/** The room between a click and an explanation beneath it. */
const CLEARANCE = 24;
const KEYS = "Drag to pan. After a click, the wheel zooms. Keys: arrows choose an event, Shift with them pans, + and − zoom, 0 shows all, Enter goes to the origin.";

/** The lateness of the last shade. A rare peak must not wash out the rest, nor jitter look like a delay. @param {View} view @param {import("page/strip.js").Strip[]} strips */
function scaleOf({ scene, selection }, strips) {
  const values = Float64Array.from(strips.flatMap(({ lateness }) => [...lateness].filter((ns) => ns > 0))).sort();
  const chosen = selection && selection.trail.origin >= 0 ? scene.events.lateness[selection.trail.origin] : 0;
  const most = Math.max(values[Math.floor(values.length * 0.98)] ?? 0, (values.at(-1) ?? 0) / 4, chosen, 1.5 * scene.meanWork, 1);
  const unit = roundUp(most) / 10;
  return Math.ceil(most / unit) * unit;
}

/** What a scene lacks. @param {SceneData} scene @param {number} omitted */
function notesOf({ notes, grids, events, total_events: total, kept_lanes: lanes, shorter_ns: shorter, lanes: all }, omitted) {
  const some = lanes ? `, for ${count(lanes.length)} of ${count(all)} lanes` : "";
  return [
    ...notes,
    grids && `The page holds ${count(events.kind.length)} of ${plural(total, "event")}: those around the worst delays${some}, marked under the overview. Elsewhere it has means.`,
    shorter !== null && `Regions of ${duration(shorter)} or less are left out.`,
    omitted > 0 && `${count(omitted)} more of the run's jobs and processes did not fit in this page.`,
  ].filter(Boolean).join(" ");
}

/** @param {Data} data @param {(period: Range2 | null) => void} onPeriod */
export function timelinesView({ timelines: { scenes, anchors, names, omitted }, findings }, onPeriod) {
  if (scenes.length === 0) {
    const children = [empty("No MPI calls, OpenMP barriers or traced regions were recorded.", "laggard run --mode trace -- ./app")];
    return { children, restore() {}, showAnchor() {}, showEnd() {} };
  }
  /** @type {(View | undefined)[]} A scene is unpacked when it is first shown. */
  const views = [];
  const viewOf = (/** @type {number} */ at) => (views[at] ??= new View(new Scene(scenes[at], names), changed));
  let view = viewOf(0);
  const current = () => view;

  const logical = lanesView("logical", "Timelines in logical steps", current, keepClear);
  const physical = lanesView("time", "Timelines in physical time", current, keepClear);
  const whole = overview(current, visitStep);
  const inspector = h("div", { class: "card stack inspector", id: "inspector", "aria-live": "polite" });
  const [ramp, notes] = [h("span", { class: "key end" }), h("p", { class: "small" })];
  const steps = h("div", { class: "stack" }, whole.element, h("div", { class: "bar" }, h("h3", {}, "Logical steps"), ramp), logical.element);
  const chooser = menu("Whose timelines", scenes.map(({ title }) => title), open);
  const soon = perFrame(draw);
  let worst = 0;
  /** Since the address was last written: whether the user has moved the view, or chosen something else. */
  let [hasMoved, hasChosen] = [false, false];

  /** One action may change several things, and makes one step. Walking by the arrow keys makes none. */
  function tellAddress() {
    const values = new URLSearchParams([["scene", `${views.indexOf(view)}`], ...view.toValues()]);
    if (hasChosen && !view.isWalking) address.go("timelines", values);
    else if (hasMoved && address.read().section !== "timelines") address.go("timelines", values);
    else if (hasMoved) address.amend(values);
    [hasMoved, hasChosen, view.isWalking] = [false, false, false];
  }

  /** In a narrow window the explanation lies over the foot of the timelines. @param {number} y A place in the window that it must not hide. */
  function keepClear(y) {
    const [own, other] = [inspector, pictures].map((it) => it.getBoundingClientRect());
    if (own.left < other.right && y + CLEARANCE > own.top) scrollBy(0, y + CLEARANCE - own.top);
  }

  function draw() {
    steps.hidden = view.scene.data.total_events === 0;
    const scale = scaleOf(view, logical.measure());
    physical.measure();
    [logical, physical].forEach((lanes) => lanes.draw(scale));
    whole.draw();
    fill(ramp, "lateness 0", swatches("late"), `${duration(scale)} or more`);
    const [[from, to], [first, last]] = [view.range.time, view.scene.whole.time];
    onPeriod(to - from < last - first ? [from, to] : null);
  }

  /** @param {boolean} isNewSelection */
  function changed(isNewSelection) {
    [hasMoved, hasChosen] = [true, hasChosen || isNewSelection];
    queueMicrotask(tellAddress);
    if (isNewSelection) {
      inspector.classList.toggle("chosen", view.selection !== null);
      const hadFocus = inspector.contains(document.activeElement);
      fill(inspector, ...inspect(view, findings, intoThreads));
      if (hadFocus) logical.canvas.focus({ preventScroll: true });
    }
    soon();
  }

  /** @param {number} at */
  function open(at) {
    [view, chooser.selectedIndex, worst] = [viewOf(at), at, 0];
    fill(notes, ...prose(notesOf(scenes[at], omitted)));
    notes.hidden = !notes.textContent;
    changed(true);
  }

  /** Visits the event with most new lateness among some. @param {(row: number) => boolean} test */
  function visitWorst(test) {
    let best = -1;
    view.scene.events.own.forEach((own, row, all) => (best = test(row) && (best < 0 || own > all[best]) ? row : best));
    if (best >= 0) view.visit(best, false);
    return best >= 0;
  }

  /** @param {number} step */
  function visitStep(step) {
    const reach = 20 * (view.scene.data.grids?.steps_per_column ?? 1);
    if (!visitWorst((row) => view.scene.step[row] === step)) view.show("logical", [step - reach, step + reach]);
  }

  function visitNext() {
    const { peaks, windows } = view.scene.data;
    const kept = peaks.filter(([step]) => windows.some(([first, last]) => first <= step && step <= last));
    if (kept.length > 0) visitStep(kept.sort((a, b) => b[2] - a[2])[worst++ % kept.length][0]);
  }

  /** Shows a moment for which the page has no event. @param {number} time */
  function showTime(time) {
    const reach = (view.scene.whole.time[1] - view.scene.whole.time[0]) / 40;
    view.select(-1);
    view.show("time", [time - reach, time + reach]);
    inspector.prepend(h("p", { class: "origin" }, `The delay began at ${moment(time, reach / 100)}, but the page has no event for it.`));
  }

  /** @param {number} row */
  function intoThreads(row) {
    const { isRanks, lane, time } = view.scene;
    const [from, to] = [time.start[row], time.enter[row]];
    const at = scenes.findIndex(({ rank, period }) => isRanks && rank === lane[row] && period[0] <= from && from <= period[1]);
    if (at < 0) return undefined;
    return link(`Look at the threads of rank ${lane[row]} then`, () => {
      open(at);
      if (!visitWorst((it) => from <= view.scene.time.start[it] && view.scene.time.start[it] <= to)) view.show("time", [from, to]);
    });
  }

  /** @param {string} text @param {() => void} click @param {string} [name] */
  const button = (text, click, name) => h("button", { click, "aria-label": name }, text);
  const zoom = (/** @type {number} */ factor) => () => view.zoom(steps.hidden ? "time" : "logical", factor);
  const tools = [
    button("+", zoom(0.5), "Zoom in"),
    button("−", zoom(2), "Zoom out"),
    button("Whole run", () => view.reset()),
    button("Next worst delay", visitNext),
  ];
  const keys = h("span", { class: "bar end" }, legend("wait", "in a call, barrier or wait"), legend("region", "region"), legend("accent", "the chosen delay"));
  const pictures = card(
    h("div", { class: "bar" }, chooser, ...tools),
    steps,
    h("div", { class: "bar" }, h("h3", {}, "Physical time"), keys),
    physical.element,
    notes,
  );
  onTheme(soon);
  new ResizeObserver(soon).observe(pictures);
  return {
    children: [h("div", { class: "split" }, pictures, inspector), h("p", { class: "small", id: "keys" }, KEYS)],
    /** @param {URLSearchParams} values */
    restore(values) {
      const at = Number(values.get("scene"));
      open(at in scenes ? at : 0);
      view.restore(values);
      [hasMoved, hasChosen] = [false, false];
      draw();
    },
    /** @param {number} at */
    showAnchor(at) {
      const anchor = anchors[at];
      if (!anchor) return void fill(inspector, h("p", { class: "origin" }, "The timelines of that finding are not in this page."));
      open(anchor.scene);
      if (anchor.row === null) showTime(anchor.time);
      else view.visit(anchor.row, false);
      logical.canvas.focus({ preventScroll: true });
      tellAddress();
    },
    showEnd() {
      open(0);
      const last = view.scene.whole.logical[1];
      view.select(-1);
      if (steps.hidden) view.reset();
      else view.show("logical", [last - 40, last]);
      tellAddress();
    },
  };
}
