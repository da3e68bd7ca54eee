// What the timelines show of one scene: the range on each axis, the rows, and the chosen event.
import { Follower } from "page/follow.js";
import { clamp } from "page/format.js";
import { rowsOf } from "page/rows.js";

/** @typedef {"time" | "logical"} Axis */
/** @typedef {{row: number, isWait: boolean, trail: import("page/follow.js").Trail, victims: number[]}} Selection */

/** @type {Axis[]} */
const AXES = ["logical", "time"];
const NARROWEST = { time: 20, logical: 6 };
/** One step may hold thousands of tasks. */
const NARROWEST_FOR_TASKS = { time: 20, logical: 1e-4 };
/** The steps that are shown around an event, and the lanes that it may bring out of their groups. */
const STEPS_AROUND = 44;
const MOST_PINNED = 10;

export class View {
  /** @type {Follower | undefined} */
  #follower;

  /** @param {import("page/scene.js").Scene} scene @param {(isNewSelection: boolean) => void} changed */
  constructor(scene, changed) {
    this.scene = scene;
    this.changed = changed;
    this.narrowest = scene.isTasks ? NARROWEST_FOR_TASKS : NARROWEST;
    this.range = { ...scene.whole };
    /** @type {Selection | null} */
    this.selection = null;
    /** Whether that was reached by an arrow key. */
    this.isWalking = false;
    /** @type {Set<string>} */
    this.open = new Set();
    /** @type {import("page/rows.js").Row[]} */
    this.rows = [];
    /** By lane. */
    this.rowOf = new Int32Array(scene.data.lanes);
    this.#arrange();
  }

  get follower() {
    return (this.#follower ??= new Follower(this.scene));
  }

  #arrange() {
    const { row, trail, victims } = this.selection ?? {};
    const wanted = trail ? [row ?? -1, trail.origin, ...trail.rows, ...(victims ?? [])].filter((it) => it >= 0) : [];
    const lanes = [...new Set(wanted.map((it) => this.scene.lane[it]))];
    this.rows = rowsOf(this.scene, this.open, new Set(lanes.slice(0, MOST_PINNED)));
    this.rows.forEach((it, at) => it.lanes.forEach((lane) => (this.rowOf[lane] = at)));
  }

  /** What an address needs to show the same. */
  toValues() {
    const values = new URLSearchParams();
    if (this.selection) values.set(this.selection.isWait ? "wait" : "event", `${this.selection.row}`);
    for (const axis of AXES) {
      if (`${this.range[axis]}` !== `${this.scene.whole[axis]}`) values.set(axis, `${this.range[axis].map((it) => Number(it.toFixed(axis === "time" ? 0 : 6)))}`);
    }
    if (this.open.size > 0) values.set("open", [...this.open].join());
    return values;
  }

  /** The reverse. What makes no sense in this scene is passed over. @param {URLSearchParams} values */
  restore(values) {
    this.range = { ...this.scene.whole };
    for (const axis of AXES) {
      const [from, to] = (values.get(axis) ?? "").split(",").map(Number);
      if (Number.isFinite(to - from) && from < to) this.#set(axis, [from, to]);
    }
    this.open = new Set(values.get("open")?.split(","));
    const row = Number(values.get("wait") ?? values.get("event") ?? -1);
    this.select(Number.isInteger(row) && row < this.scene.size ? row : -1, values.has("wait"));
  }

  /** Opens or closes a group. @param {string} key */
  toggle(key) {
    if (!this.open.delete(key)) this.open.add(key);
    this.#arrange();
    this.changed(false);
  }

  /** @param {Axis} axis @param {Range2} range */
  #set(axis, [from, to]) {
    const [first, last] = this.scene.whole[axis];
    const length = Math.min(last - first, Math.max(this.narrowest[axis], to - from));
    const start = clamp((from + to - length) / 2, first, last - length);
    this.range[axis] = [start, start + length];
  }

  /** Moves one view, and the other with it. @param {Axis} axis @param {Range2} range */
  show(axis, range) {
    this.#set(axis, range);
    this.#set(axis === "time" ? "logical" : "time", this.scene.across(axis, this.range[axis]));
    this.changed(false);
  }

  /** @param {Axis} axis @param {number} factor Below 1 is closer. @param {number} [about] The place that stays. */
  zoom(axis, factor, about) {
    const [from, to] = this.range[axis];
    const chosen = this.selection ? this.scene[axis].enter[this.selection.row] : NaN;
    const fixed = about ?? (from <= chosen && chosen <= to ? chosen : (from + to) / 2);
    const allowed = Math.max(factor, this.narrowest[axis] / (to - from));
    this.show(axis, [fixed + (from - fixed) * allowed, fixed + (to - fixed) * allowed]);
  }

  /** @param {Axis} axis @param {number} share Of the width. */
  pan(axis, share, [from, to] = this.range[axis]) {
    this.show(axis, [from + (to - from) * share, to + (to - from) * share]);
  }

  reset() {
    this.range = { ...this.scene.whole };
    this.changed(false);
  }

  /** @param {number} row -1 for none. @param {boolean} [inCall] Whether its call was meant, or its stretch. */
  select(row, inCall) {
    this.selection = null;
    if (row >= 0) {
      const { wait, lateness } = this.scene.events;
      const wasOnTime = lateness[row] === 0 && !this.follower.own.has(row);
      const isWait = wait[row] > 0 && ((inCall ?? wait[row] > lateness[row]) || wasOnTime);
      const trail = this.follower.back(row, isWait);
      this.selection = { row, isWait, trail, victims: trail.delay ? this.follower.victims(trail.delay) : [] };
    }
    this.#arrange();
    this.changed(true);
  }

  /** Selects an event, and brings it and its trail close. @param {number} row @param {boolean} [inCall] */
  visit(row, inCall) {
    this.select(row, inCall);
    const { logical, time } = this.scene;
    const rows = [row, ...(this.selection?.trail.rows ?? [])];
    const [from, to] = [Math.min(...rows.map((it) => logical.start[it])), Math.max(...rows.map((it) => logical.exit[it]))];
    const width = this.scene.isTasks ? (logical.exit[row] - logical.start[row]) * 1.5 : 1;
    const margin = Math.max(4 * width, (STEPS_AROUND * width - (to - from)) / 2);
    this.show("logical", [from - margin, to + margin]);
    const [begin, end] = [Math.min(...rows.map((it) => time.start[it])), Math.max(...rows.map((it) => time.exit[it]))];
    const edge = (end - begin) / 12;
    // Tasks of one step may run at any time, so theirs says little.
    if (this.scene.isTasks) this.#set("time", [begin - 6 * edge, end + 6 * edge]);
    else this.#set("time", [Math.min(this.range.time[0], begin - edge), Math.max(this.range.time[1], end + edge)]);
  }

  /** Selects an event, and pans only if it is out of view. @param {Axis} axis @param {number} row */
  step(axis, row) {
    const [[from, to], place] = [this.range[axis], this.scene[axis].enter[row]];
    this.select(row);
    this.isWalking = true;
    if (place < from || place > to) this.pan(axis, (place - (from + to) / 2) / (to - from));
  }
}
