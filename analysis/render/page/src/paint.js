// Draws the lanes of a scene, in steps or in time.
import { label } from "page/canvas.js";
import { clamp, count, moment, roundUp } from "page/format.js";
import { BARRIER, COLLECTIVE, REGION } from "page/scene.js";
import { colour, inkOn, shade } from "page/theme.js";

export const AXIS_HEIGHT = 22;
const LEVEL_HEIGHT = 15;
/** Events are drawn one by one from this many pixels each, and messages up to this many a pixel. */
const EVENT_PIXELS = 5;
const MESSAGES_PER_PIXEL = 1.5;

/**
 * @typedef {object} Layout
 * @property {number} height Of a row.
 * @property {number} levels Of regions, above the events.
 * @property {number} bar The height of an event.
 */

/** @param {import("page/scene.js").Scene} scene @param {"time" | "logical"} axis @param {number} rows @returns {Layout} */
export function layoutOf(scene, axis, rows) {
  const hasEvents = scene.data.total_events > 0;
  const bar = hasEvents ? clamp(Math.floor(190 / rows), 11, axis === "time" ? 24 : 34) : 0;
  const room = hasEvents ? Math.floor((280 / rows - bar - 6) / LEVEL_HEIGHT) : Math.max(1, Math.floor(500 / rows / LEVEL_HEIGHT));
  const levels = axis === "time" ? clamp(room, 0, Math.max(scene.spans.levels, hasEvents ? 0 : 1)) : 0;
  return { height: levels * LEVEL_HEIGHT + bar + clamp(Math.floor(64 / rows), 3, 14), levels, bar };
}

/** One frame of one canvas. */
export class Painter {
  /**
   * @param {import("page/view.js").View} view
   * @param {"time" | "logical"} axis
   * @param {CanvasRenderingContext2D} pen
   * @param {number} width
   */
  constructor(view, axis, pen, width) {
    this.view = view;
    this.scene = view.scene;
    this.axis = axis;
    this.pen = pen;
    this.width = width;
    this.range = view.range[axis];
    this.places = view.scene[axis];
    this.layout = layoutOf(view.scene, axis, view.rows.length);
  }

  /** Far places are held near, since a canvas draws huge shapes badly. @param {number} place */
  x(place) {
    return clamp(((place - this.range[0]) / (this.range[1] - this.range[0])) * this.width, -1e6, 1e6);
  }

  /** The top of a row's events. @param {number} at */
  top(at) {
    return at * this.layout.height + this.layout.levels * LEVEL_HEIGHT + 2;
  }

  /** The middle of an event's row. @param {number} row */
  y(row) {
    return this.top(this.view.rowOf[this.scene.lane[row]]) + this.layout.bar / 2;
  }

  /** @param {number} row */
  isVisible(row) {
    return this.places.exit[row] >= this.range[0] && this.places.start[row] <= this.range[1];
  }

  /** @param {import("page/strip.js").Strip[]} strips @param {number} scale The lateness of the last shade. */
  paint(strips, scale) {
    this.#axis();
    const isFine = strips.map((strip, at) => {
      const room = this.width - strip.isSummed.reduce((sum, it) => sum + it, 0);
      return strip.events * EVENT_PIXELS <= room * this.view.rows[at].lanes.length;
    });
    this.view.rows.forEach(({ lanes }, at) => {
      const hasBoxes = isFine[at] && lanes.length === 1;
      this.#strip(strips[at], at, scale, hasBoxes);
      if (hasBoxes) this.#events(lanes[0], at, scale);
      if (lanes.length === 1 && this.axis === "time") this.#spans(lanes[0], at, hasBoxes);
    });
    if (isFine.every(Boolean)) this.#messages();
    this.#selection();
  }

  #axis() {
    const { pen, range, width, axis } = this;
    const bottom = this.view.rows.length * this.layout.height;
    const every = Math.max(1, roundUp(((range[1] - range[0]) / width) * 85));
    pen.textAlign = "center";
    for (let tick = Math.ceil(range[0] / every); tick * every <= range[1]; tick++) {
      const x = Math.round(this.x(tick * every + (axis === "time" ? 0 : 0.5)));
      pen.fillStyle = colour("faint");
      pen.fillRect(x, 0, 1, bottom + 4);
      const text = axis === "time" ? moment(tick * every, every) : count(tick * every || 0);
      const half = pen.measureText(text).width / 2;
      pen.fillStyle = colour("soft");
      if (x > -1 && x < width + 1) pen.fillText(text, clamp(x, half, width - half), bottom + 13);
    }
    pen.textAlign = "left";
  }

  /** In time, a bar is as tall as the share that was spent computing. @param {import("page/strip.js").Strip} strip @param {number} at @param {number} scale @param {boolean} hasBoxes */
  #strip({ lateness, waiting, isSummed }, at, scale, hasBoxes) {
    const [{ pen }, { bar }, top] = [this, this.layout, this.top(at)];
    for (let x = 0; x < this.width; x++) {
      if (hasBoxes && !isSummed[x]) continue;
      const idle = this.axis === "time" ? waiting[x] : 0;
      if (idle > 0.01) this.#wait(x, x + 1, top);
      if (Number.isNaN(lateness[x])) continue;
      pen.fillStyle = shade("late", lateness[x] / scale);
      pen.fillRect(x, top + (bar * idle) / 2, 1, bar * (1 - idle));
    }
  }

  /** @param {number} left @param {number} right @param {number} top */
  #wait(left, right, top) {
    this.pen.fillStyle = colour("wait");
    this.pen.fillRect(left, top + this.layout.bar / 2 - 1.5, Math.max(right - left, 0.6), 3);
  }

  /** @param {number} lane @param {number} at @param {number} scale */
  #events(lane, at, scale) {
    const [{ pen, scene, places }, { bar }, top] = [this, this.layout, this.top(at)];
    const { lateness, exit_lateness: exitLateness } = scene.events;
    for (let row = scene.first[lane]; row < scene.first[lane + 1]; row++) {
      if (!this.isVisible(row)) continue;
      const [start, enter, exit] = [places.start[row], places.enter[row], places.exit[row]].map((place) => this.x(place));
      const gap = this.axis === "logical" && enter - start > 5 ? 1 : 0;
      pen.fillStyle = shade("late", lateness[row] / scale);
      pen.fillRect(start + gap, top, Math.max(0.5, enter - start - (gap || (scene.isTasks && enter - start > 4) ? 1 + gap : 0)), bar);
      if (this.axis === "time" || !scene.isRanks) {
        if (exit > enter) this.#wait(enter, exit, top);
      } else {
        pen.fillStyle = shade("late", exitLateness[row] / scale);
        pen.beginPath();
        pen.roundRect(enter + gap / 2, top + bar * 0.2, exit - enter - gap, bar * 0.6, bar);
        pen.fill();
        [pen.strokeStyle, pen.lineWidth] = [colour("wait"), 1];
        if (gap) pen.stroke();
        pen.fillStyle = inkOn(exitLateness[row] / scale);
        if (bar >= 20 && exit - enter > 48) label(pen, scene.name(row).replace(/^MPI_/, ""), enter + 2, exit, top + bar / 2);
      }
      pen.fillStyle = inkOn(lateness[row] / scale);
      if (bar >= 14 && enter - start > 90) label(pen, `${scene.isRanks ? "work before " : ""}${scene.site(row)}`, Math.max(0, start), Math.min(enter, this.width), top + bar / 2);
    }
  }

  /** @param {number} lane @param {number} at @param {boolean} hasBoxes */
  #spans(lane, at, hasBoxes) {
    const { pen, layout, scene: { spans, names } } = this;
    const reached = new Float64Array(layout.levels).fill(-1);
    for (let span = spans.first[lane]; span < spans.first[lane + 1]; span++) {
      if (spans.end[span] < this.range[0] || spans.start[span] > this.range[1]) continue;
      const [left, right, depth] = [Math.max(0, this.x(spans.start[span])), Math.min(this.width, this.x(spans.end[span])), spans.depth[span]];
      if (spans.role[span] !== REGION && layout.bar > 0) {
        if (right - left < (hasBoxes ? 0.5 : 3)) continue;
        pen.clearRect(left, this.top(at), right - left, layout.bar);
        this.#wait(left, right, this.top(at));
        pen.fillStyle = colour("soft");
        if (layout.bar >= 20 && right - left > 90) label(pen, names[spans.name[span]], left, right, this.top(at) + layout.bar / 2 - 8);
      } else if (right > reached[depth] + 1) {
        const top = at * layout.height + depth * LEVEL_HEIGHT + 2;
        reached[depth] = right;
        pen.fillStyle = colour(spans.role[span] === REGION ? "region" : "line");
        pen.fillRect(left, top, Math.max(1, right - left - (right - left > 3 ? 1 : 0)), LEVEL_HEIGHT - 1);
        pen.fillStyle = colour("ink");
        label(pen, names[spans.name[span]], left, right, top + LEVEL_HEIGHT / 2);
      }
    }
  }

  /** Where an edge meets an event's call. @param {number} row @param {"enter" | "exit"} end @returns {Range2} */
  #end(row, end) {
    const { start, enter, exit } = this.places;
    if (this.scene.isTasks) return [this.x(end === "enter" ? enter[row] : start[row]), this.y(row)];
    return [this.x(this.axis === "time" ? this.places[end][row] : (enter[row] + exit[row]) / 2), this.y(row)];
  }

  #messages() {
    const { pen, scene } = this;
    /** @type {Map<string, Range2[]>} Edges that look alike are drawn once. */
    const edges = new Map();
    for (let at = 0; at < scene.send.length && edges.size <= MESSAGES_PER_PIXEL * this.width; at++) {
      const [send, receive] = [scene.send[at], scene.send[at] + scene.events.receive[at]];
      if (this.places.enter[send] > this.range[1] || this.places.exit[receive] < this.range[0]) continue;
      const ends = [this.#end(send, "enter"), this.#end(receive, "exit")];
      // A task's edge may leave in the middle of its work, at a time that the page does not hold.
      const isTimeless = scene.isTasks && ends[0][0] > ends[1][0] + 1;
      if (isTimeless || (ends[0][1] === ends[1][1] && !(scene.isTasks && this.axis === "logical"))) continue;
      edges.set(ends.flat().map(Math.round).join(), ends);
    }
    if (edges.size > MESSAGES_PER_PIXEL * this.width) edges.clear();
    // The members of a collective are joined by an upright line.
    for (let row = 0; row < scene.size && this.axis === "logical"; row++) {
      if (![COLLECTIVE, BARRIER].includes(scene.events.kind[row]) || !this.isVisible(row)) continue;
      const [end, key] = [this.#end(row, "exit"), `${scene.step[row]}`];
      const [above, below] = edges.get(key) ?? [end, end];
      edges.set(key, [end[1] < above[1] ? end : above, end[1] > below[1] ? end : below]);
    }
    pen.beginPath();
    for (const [from, to] of edges.values()) {
      pen.moveTo(...from);
      const bow = from[1] === to[1] && from[0] < to[0] ? Math.min(this.layout.bar, (to[0] - from[0]) / 2) : 0;
      pen.quadraticCurveTo((from[0] + to[0]) / 2, (from[1] + to[1]) / 2 - bow, ...to);
    }
    [pen.strokeStyle, pen.lineWidth, pen.globalAlpha] = [colour("edge"), 1, clamp(this.width / 6 / edges.size, 0.15, this.axis === "time" ? 0.25 : 0.4)];
    pen.stroke();
    pen.globalAlpha = 1;
  }

  /** Adds to the path an arrow to an event from the one that it waited for. @param {number} waiter */
  #arrow(waiter) {
    const [{ pen }, late] = [this, this.scene.awaited(waiter)];
    if (late < 0 || this.y(late) === this.y(waiter)) return;
    const [from, to] = [this.#end(late, "enter"), this.#end(waiter, "exit")];
    const angle = Math.atan2(to[1] - from[1], to[0] - from[0]);
    pen.moveTo(...from);
    pen.lineTo(...to);
    for (const turn of [-0.45, 0.45]) {
      pen.moveTo(...to);
      pen.lineTo(to[0] - 8 * Math.cos(angle + turn), to[1] - 8 * Math.sin(angle + turn));
    }
  }

  /** With a halo, so that it shows on any shade. @param {string} name @param {number} thickness */
  #stroke(name, thickness) {
    for (const [paint, more] of /** @type {const} */ ([["card", 2], [name, 0]])) {
      [this.pen.strokeStyle, this.pen.lineWidth, this.pen.lineCap] = [colour(paint), thickness + more, "round"];
      this.pen.stroke();
    }
  }

  /** @param {number} row @param {"enter" | "exit"} until @param {string} name @param {number} thickness */
  #outline(row, until, name, thickness) {
    const [left, right] = [Math.max(-9, this.x(this.places.start[row])), Math.min(this.width + 9, this.x(this.places[until][row]))];
    if (!this.isVisible(row)) return;
    this.pen.beginPath();
    this.pen.roundRect(left - 0.5, this.y(row) - this.layout.bar / 2 - 0.5, right - left + 1, this.layout.bar + 1, 2);
    this.#stroke(name, thickness);
  }

  #selection() {
    if (!this.view.selection) return;
    const { row, trail, victims } = this.view.selection;
    const drawn = new Map(victims.map((it) => [`${this.#end(it, "exit").map(Math.round)}`, it]));
    for (const [waiters, thickness] of /** @type {const} */ ([[[...drawn.values()], 1.5], [trail.waits, 2.5]])) {
      this.pen.beginPath();
      waiters.forEach((waiter) => this.#arrow(waiter));
      this.#stroke("accent", thickness);
    }
    if (row !== trail.origin) this.#outline(row, "exit", "ink", 1.5);
    if (trail.origin >= 0) this.#outline(trail.origin, "enter", "accent", 3);
  }
}

/** The region that is drawn at a place, or -1. @param {import("page/scene.js").Scene} scene @param {number} lane @param {number} time @param {number} y Within the row. @param {Layout} layout */
export function spanAt({ spans }, lane, time, y, layout) {
  const level = Math.floor((y - 2) / LEVEL_HEIGHT);
  for (let span = spans.first[lane]; span < spans.first[lane + 1]; span++) {
    const isOnBar = spans.role[span] !== REGION && layout.bar > 0;
    const isThere = isOnBar ? level >= layout.levels : spans.depth[span] === level && level < layout.levels;
    if (isThere && spans.start[span] <= time && time <= spans.end[span]) return span;
  }
  return -1;
}
