// Parallel coordinates: a line for each sample or job, and a brush on each axis.
import { onPress, prepare } from "page/canvas.js";
import { h } from "page/dom.js";
import { clamp, count, roundUp } from "page/format.js";
import { colour } from "page/theme.js";

const [HEIGHT, TOP, BOTTOM] = [260, 34, 234];
/** A line passes under an axis on which it has no value. Across it, it would seem to have one. */
const UNKNOWN = 252;
/** The least room for an axis's title and limits. In a narrow window the picture scrolls. */
const AXIS_WIDTH = 136;
/** More lines add nothing that can be seen. */
const [MOST_CHOSEN, MOST_OTHERS] = [2500, 600];

/**
 * @template T
 * @typedef {object} Axis
 * @property {string} title
 * @property {(sample: T) => number | undefined} value
 * @property {boolean} [isWhole] Whether each value has a band, within which lines are spread.
 * @property {boolean} [isLog]
 * @property {Range2} [range] If it does not follow the values.
 * @property {string} [lack] Why it might have no values.
 */

/** Between an axis's values and heights. @template T @param {Axis<T>} axis @param {T[]} samples */
function scaleOf({ value, isWhole, isLog, range }, samples) {
  const [warp, unwarp] = isLog ? [Math.log1p, Math.expm1] : [Number, Number];
  let [least, most] = [Infinity, -Infinity];
  for (const it of samples) [least, most] = [Math.min(least, value(it) ?? Infinity), Math.max(most, value(it) ?? -Infinity)];
  if (range && least <= most) [least, most] = range;
  const [low, high] = isWhole || least === most ? [warp(least) - 0.5, warp(most) + 0.5] : [warp(least), warp(most)];
  return {
    least,
    most,
    hasGaps: least <= most && samples.some((it) => value(it) === undefined),
    y: (/** @type {number} */ at) => BOTTOM - clamp((warp(at) - low) / (high - low), 0, 1) * (BOTTOM - TOP),
    at: (/** @type {number} */ y) => unwarp(low + clamp((BOTTOM - y) / (BOTTOM - TOP), 0, 1) * (high - low)),
  };
}

/** Round values within a range. @template T @param {Axis<T>} axis @param {number} least @param {number} most */
function ticksOf({ isWhole, isLog }, least, most) {
  const every = Math.max(isWhole ? 1 : 1e-3, roundUp((most - least) / 6));
  const round = (/** @type {unknown} */ _, /** @type {number} */ at) =>
    isLog && most > 8 * least ? [1, 3][at % 2] * 10 ** (at >> 1) : Number(((Math.ceil(least / every) + at) * every).toPrecision(6));
  const ticks = Array.from({ length: 16 }, round).filter((it) => least <= it && it <= most);
  return ticks.length > 0 ? ticks : [least];
}

/**
 * @template T
 * @param {{id: string, noun: string, axes: Axis<T>[], paint: (sample: T) => string, marked?: T}} view
 * @param {import("page/brushes.js").Brushes<T>} brushes
 */
export function parallel(view, brushes) {
  const canvas = h("canvas", { id: view.id, role: "img", "aria-label": `Each ${view.noun} as a line across ${view.axes.length} axes` });
  canvas.style.touchAction = "pan-x";
  const axes = view.axes.map((axis) => {
    /** @type {HTMLInputElement[]} */
    const inputs = ["from", "to"].map((end) =>
      h("input", { type: "number", step: "any", placeholder: end, "aria-label": `${axis.title}, ${end}`, input: () => brush(axis, inputs) }),
    );
    return { ...axis, inputs, scale: scaleOf(axis, []) };
  });
  const x = (/** @type {number} */ at) => ((at + 0.5) * canvas.clientWidth) / axes.length;
  const limits = (/** @type {HTMLInputElement[]} */ inputs) =>
    inputs.map((input, end) => (input.value === "" ? (end ? Infinity : -Infinity) : input.valueAsNumber));

  /** @param {Axis<T>} axis @param {HTMLInputElement[]} inputs */
  function brush({ title, value }, inputs) {
    const [from, to] = limits(inputs);
    const test = (/** @type {T} */ it) => from <= (value(it) ?? NaN) && (value(it) ?? NaN) <= to;
    brushes.set(title, "", inputs.some((input) => input.value !== "") ? test : null);
  }

  onPress(canvas, (pressedX, pressedY) => {
    const axis = axes[clamp(Math.floor((pressedX / canvas.clientWidth) * axes.length), 0, axes.length - 1)];
    /** @param {number[]} values */
    const set = (values) => {
      const { least, most } = axis.scale;
      if (least > most) return;
      const text = (/** @type {number} */ it) => `${axis.isWhole ? clamp(Math.round(it), least, most) : Number(it.toPrecision(4))}`;
      axis.inputs.forEach((input, end) => (input.value = values.length > 0 ? text(values[end]) : ""));
      brush(axis, axis.inputs);
    };
    return { drag: (_, y) => set([Math.max(y, pressedY), Math.min(y, pressedY)].map(axis.scale.at)), click: () => set([]) };
  });

  /** @param {CanvasRenderingContext2D} pen @param {T[]} samples @param {number} most @param {(sample: T) => string} paint */
  function lines(pen, samples, most, paint) {
    const drawn = Math.min(samples.length, most);
    pen.globalAlpha = clamp(5 / Math.sqrt(drawn), 0.07, 0.7);
    for (let line = 0; line < drawn; line++) {
      // The golden ratio spreads both the choice and the places in a band evenly.
      const spread = (line * 0.6180339887) % 1;
      const sample = samples[Math.floor(((line + (drawn < samples.length ? spread : 0)) * samples.length) / drawn)];
      pen.beginPath();
      axes.forEach(({ value, scale, isWhole }, at) => {
        const found = value(sample);
        if (found !== undefined) pen.lineTo(x(at), scale.y(found + (isWhole ? 0.4 * (spread - 0.5) : 0)));
        else if (scale.hasGaps) pen.lineTo(x(at), UNKNOWN);
      });
      pen.strokeStyle = colour(paint(sample));
      pen.stroke();
    }
    pen.globalAlpha = 1;
  }

  /** @param {T[]} chosen */
  function draw(chosen) {
    const { pen } = prepare(canvas, HEIGHT);
    axes.forEach((axis) => (axis.scale = scaleOf(axis, brushes.samples)));
    const isChosen = new Set(chosen);
    lines(pen, brushes.samples.filter((it) => !isChosen.has(it)), MOST_OTHERS, () => "line");
    lines(pen, chosen, MOST_CHOSEN, view.paint);
    pen.lineWidth = 3;
    if (view.marked) lines(pen, [view.marked], 1, () => "remote");
    axes.forEach(({ title, scale: { least, most, y, hasGaps }, inputs, isWhole, lack }, at) => {
      for (const input of inputs) {
        input.disabled = least > most;
        // A number that is being typed, such as `0.` or `-`, has no value yet that could be put back.
        if (!brushes.active.has(title) && input !== document.activeElement) input.value = "";
      }
      [pen.fillStyle, pen.textAlign] = [colour(least > most ? "line" : "ink"), "center"];
      pen.fillRect(Math.round(x(at)), TOP, 1, BOTTOM - TOP);
      pen.fillStyle = colour("ink");
      pen.fillText(title, x(at), 8);
      pen.fillStyle = colour("soft");
      if (least > most) return pen.fillText(lack ?? "unknown", x(at), 22);
      if (brushes.active.has(title)) {
        const [from, to] = limits(inputs).map((it, end) => y(Math.max(0, it) + (isWhole ? (end - 0.5) * 0.8 : 0) - (it < 0 ? 0.5 : 0)));
        [pen.strokeStyle, pen.lineWidth] = [colour("ink"), 2];
        pen.strokeRect(Math.round(x(at)) - 6.5, to, 14, from - to);
      }
      const isLast = at === axes.length - 1;
      const left = x(at) + (isLast ? 10 : -10);
      pen.textAlign = isLast ? "left" : "right";
      [pen.strokeStyle, pen.lineWidth, pen.fillStyle, pen.lineJoin] = [colour("card"), 4, colour("ink"), "round"];
      const label = (/** @type {string} */ text, /** @type {number} */ height) => {
        pen.strokeText(text, left, height);
        pen.fillText(text, left, height);
      };
      for (const tick of ticksOf(axes[at], least, most)) label(Number.isInteger(tick) ? count(tick) : `${tick}`, y(tick));
      if (hasGaps) label("unknown", UNKNOWN);
      return undefined;
    });
  }
  const boxes = h("div", { class: "limits" }, ...axes.map(({ inputs }) => h("div", {}, ...inputs)));
  return { children: [h("div", { class: "scroll" }, h("div", { style: `min-width: ${AXIS_WIDTH * axes.length}px` }, canvas, boxes))], draw };
}
