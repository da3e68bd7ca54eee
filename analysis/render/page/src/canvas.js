// What the canvases share: sharp pixels, labels, dragging and a tooltip.
import { h } from "page/dom.js";

export const FONT = '11px system-ui, "Liberation Sans", sans-serif';

/** Clears a canvas, and scales it to CSS pixels. @param {HTMLCanvasElement} canvas @param {number} height */
export function prepare(canvas, height) {
  const width = Math.max(1, canvas.clientWidth);
  canvas.style.height = `${height}px`;
  [canvas.width, canvas.height] = [width, height].map((size) => Math.round(size * devicePixelRatio));
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  [pen.font, pen.textBaseline] = [FONT, "middle"];
  return { pen, width };
}

/**
 * Writes as much of a text as fits between two places.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} text
 * @param {number} left @param {number} right @param {number} y
 */
export function label(pen, text, left, right, y) {
  const room = right - left - 8;
  if (room < 24) return;
  const fits = Math.floor((text.length * room) / pen.measureText(text).width);
  pen.fillText(fits >= text.length ? text : `${text.slice(0, fits - 2)}…`, left + 4, y, room);
}

/** Makes a function that draws once in the next frame, however often it is called. @param {() => void} draw */
export function perFrame(draw) {
  let isDue = false;
  return () => {
    if (isDue) return;
    isDue = true;
    requestAnimationFrame(() => {
      isDue = false;
      draw();
    });
  };
}

/**
 * Tells a drag from a click. Places are in the canvas's CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {(x: number, y: number) => {drag: (x: number, y: number) => void, click: () => void}} press
 */
export function onPress(canvas, press) {
  canvas.addEventListener("pointerdown", (down) => {
    if (down.button !== 0) return;
    const [gesture, ended] = [press(down.offsetX, down.offsetY), new AbortController()];
    const options = { signal: ended.signal };
    let hasMoved = false;
    canvas.setPointerCapture(down.pointerId);
    canvas.addEventListener("pointermove", (move) => {
      hasMoved ||= Math.hypot(move.clientX - down.clientX, move.clientY - down.clientY) > 3;
      if (hasMoved) gesture.drag(move.offsetX, move.offsetY);
    }, options);
    canvas.addEventListener("pointerup", () => hasMoved || gesture.click(), options);
    canvas.addEventListener("lostpointercapture", () => ended.abort(), options);
  });
}

const tip = h("div", { class: "tip", hidden: true });

/** @param {HTMLCanvasElement} canvas @param {(x: number, y: number) => string | undefined} describe */
export function onHover(canvas, describe) {
  document.body.append(tip);
  canvas.addEventListener("pointermove", (move) => {
    tip.textContent = (move.buttons === 0 && describe(move.offsetX, move.offsetY)) || "";
    tip.hidden = !tip.textContent;
    const { clientWidth, clientHeight } = document.documentElement;
    const isLow = move.clientY + 16 + tip.offsetHeight > clientHeight;
    tip.style.left = `${Math.max(0, Math.min(move.clientX + 14, clientWidth - tip.offsetWidth - 4))}px`;
    tip.style.top = `${isLow ? move.clientY - 8 - tip.offsetHeight : move.clientY + 16}px`;
  });
  for (const name of ["pointerleave", "pointerdown"]) canvas.addEventListener(name, () => (tip.hidden = true));
}
