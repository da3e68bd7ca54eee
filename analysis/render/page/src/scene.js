// A scene's columns, unpacked. An event is a row: a stretch of work, and the call or barrier that ends it.
import { clamp } from "page/format.js";

export const [SEND, RECEIVE, COLLECTIVE, BARRIER, TASK] = [0, 1, 2, 3, 4];
export const [REGION, IDLE, LOCK_WAIT] = [0, 1, 2];

/** @param {number[]} differences */
function summed(differences) {
  const sums = Float64Array.from(differences);
  for (let at = 1; at < sums.length; at++) sums[at] += sums[at - 1];
  return sums;
}

/** Where each lane's rows begin, and then where the last one's end. @param {Float64Array} lanes @param {number} size */
function starts(lanes, size) {
  const first = new Uint32Array(size + 1);
  for (const lane of lanes) first[lane + 1]++;
  for (let lane = 0; lane < size; lane++) first[lane + 1] += first[lane];
  return first;
}

/** @param {number} value @param {number[]} from In order. @param {number[]} to */
function interpolate(value, from, to) {
  let [low, high] = [0, from.length - 1];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (from[middle] <= value) low = middle;
    else high = middle;
  }
  return to[low] + (to[high] - to[low]) * clamp((value - from[low]) / (from[high] - from[low]) || 0, 0, 1);
}

export class Scene {
  /** @param {SceneData} data @param {string[]} names */
  constructor(data, names) {
    const { events } = data;
    this.data = data;
    this.names = names;
    this.events = events;
    this.isRanks = data.rank === null;
    this.isTasks = data.are_tasks;
    this.lane = summed(events.lane_by);
    this.step = summed(events.step_by);
    this.size = this.lane.length;
    this.first = starts(this.lane, data.lanes);
    this.send = summed(events.send_by);

    const columns = () => ({ start: new Float64Array(this.size), enter: new Float64Array(this.size), exit: new Float64Array(this.size) });
    /** Each event's place on the two axes. */
    this.time = columns();
    this.logical = columns();
    const { time, logical } = this;
    let [from, to] = data.period;
    let work = 0;
    for (let row = 0; row < this.size; row++) {
      time.start[row] = (time.exit[row - 1] ?? 0) + events.gap[row];
      time.enter[row] = time.start[row] + events.stretch[row];
      time.exit[row] = time.enter[row] + events.inside[row];
      from = Math.min(from, time.start[row]);
      to = Math.max(to, time.exit[row]);
      work += this.work(row);
      // Step k reaches from k to k + 1. A thread's stretch is widened over its fork and barrier.
      const step = this.step[row];
      const after = this.lane[row - 1] === this.lane[row] ? logical.exit[row - 1] : -1;
      logical.start[row] = this.isRanks ? step - 1 : clamp(after, step - 1.25, step);
      logical.enter[row] = this.isRanks ? step : step + 1.25;
      logical.exit[row] = this.isRanks ? step + 1 : step + 1.75;
    }
    if (this.isTasks) this.#shareSteps();
    this.meanWork = work / Math.max(1, this.size);
    /** @type {{time: Range2, logical: Range2}} */
    this.whole = { time: [from, Math.max(to, from + 1)], logical: [this.isTasks ? 0 : -1, data.last_step + (this.isRanks || this.isTasks ? 1 : 2)] };
    this.spans = this.#spans();
    this.knots = this.#knots();

    const isUsed = (/** @type {number} */ lane) =>
      this.isRanks || data.numbers[lane] !== null || this.spans.first[lane] < this.spans.first[lane + 1];
    this.lanes = Array.from({ length: data.lanes }, (_, lane) => lane).filter(isUsed);
    this.areNumbersDistinct = new Set(this.lanes.map((lane) => data.numbers[lane] ?? lane)).size === this.lanes.length;
    if (this.areNumbersDistinct) this.lanes.sort((a, b) => (data.numbers[a] ?? a) - (data.numbers[b] ?? b));
  }

  /** The tasks that one thread ran at one step share its width. The rest is left for their edges. */
  #shareSteps() {
    const { lane, step, logical } = this;
    for (let [first, end] = [0, 0]; first < this.size; first = end) {
      while (lane[end] === lane[first] && step[end] === step[first]) end++;
      const width = 0.7 / (end - first);
      for (let row = first; row < end; row++) {
        logical.start[row] = step[row] + 0.15 + (row - first) * width;
        logical.enter[row] = logical.exit[row] = logical.start[row] + width;
      }
    }
  }

  #spans() {
    const { lane_by: laneBy, start_by: startBy, duration, name, role } = this.data.spans;
    const [lane, start] = [summed(laneBy), summed(startBy)];
    const end = start.map((time, row) => time + duration[row]);
    const depth = new Uint16Array(lane.length);
    /** @type {number[]} */
    const open = [];
    let levels = 0;
    for (let row = 0; row < lane.length; row++) {
      if (lane[row] !== lane[row - 1]) open.length = 0;
      while (open.length > 0 && open[open.length - 1] <= start[row]) open.pop();
      depth[row] = open.length;
      if (role[row] === REGION || this.size === 0) levels = Math.max(levels, open.push(end[row]));
    }
    return { first: starts(lane, this.data.lanes), start, end, depth, name, role, levels };
  }

  /** Steps and the times at which they began, both rising, by which one view follows the other. */
  #knots() {
    /** @type {Map<number, number>} */
    const begun = new Map(this.data.grids ? this.data.peaks.map(([step, time]) => [step, time]) : []);
    for (let row = 0; row < this.size; row++) {
      const [place, time] = [this.logical.start[row], this.time.start[row]];
      if (time < (begun.get(place) ?? Infinity)) begun.set(place, time);
    }
    const knots = { logical: [this.whole.logical[0] - 1e-6], time: [this.whole.time[0]] };
    for (const place of Float64Array.from(begun.keys()).sort()) {
      knots.logical.push(place);
      knots.time.push(Math.max(begun.get(place) ?? 0, knots.time[knots.time.length - 1]));
    }
    knots.logical.push(this.whole.logical[1]);
    knots.time.push(this.whole.time[1]);
    return knots;
  }

  /** The same part of the run on the other axis. @param {"time" | "logical"} axis @param {Range2} range */
  across(axis, range) {
    const [from, to] = [this.knots[axis], this.knots[axis === "time" ? "logical" : "time"]];
    return /** @type {Range2} */ (range.map((value) => interpolate(value, from, to)));
  }

  /** @param {number} row */
  work(row) {
    return Math.max(0, this.events.stretch[row] - this.events.idle[row]);
  }

  /** The event that a row waited for, or -1. @param {number} row */
  awaited(row) {
    return this.events.awaited[row] === 0 ? -1 : row + this.events.awaited[row];
  }

  /** @param {number} lane */
  who(lane) {
    if (this.isRanks) return `rank ${lane}`;
    return `thread ${this.data.numbers[lane] ?? lane}${this.areNumbersDistinct ? "" : ` (#${lane})`}`;
  }

  /** @param {number} row */
  name(row) {
    return this.names[this.events.name[row]];
  }

  /** @param {number} row */
  site(row) {
    return this.names[this.events.site[row]];
  }

  /** The event of a lane that is nearest to a place, or -1. @param {"time" | "logical"} axis @param {number} lane @param {number} place */
  nearest(axis, lane, place, within = Infinity) {
    const { start, exit } = this[axis];
    let best = -1;
    for (let row = this.first[lane]; row < this.first[lane + 1]; row++) {
      const distance = Math.max(0, start[row] - place, place - exit[row]);
      // Of two that hold it, the shorter is a nested team's.
      if (distance < within || (distance === 0 && exit[row] - start[row] < exit[best] - start[best])) [best, within] = [row, distance];
    }
    return best;
  }
}
