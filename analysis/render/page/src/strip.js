// Means by pixel, for rows with more events than can be told apart.

/** @typedef {import("page/scene.js").Scene} Scene */

class Means {
  /** @param {number} width */
  constructor(width) {
    this.width = width;
    // Both hold changes from the pixel before, until `finish`.
    this.sums = new Float64Array(width + 2);
    this.weights = new Float64Array(width + 2);
    /** The weight at each pixel, after `finish`. */
    this.covers = new Float64Array(width);
  }

  /** @param {number} from @param {number} to @param {number} value */
  add(from, to, value, weight = 1) {
    if (to <= 0 || from >= this.width || to <= from) return;
    this.#edge(Math.max(0, from), value, weight);
    this.#edge(Math.min(this.width, to), value, -weight);
  }

  /** @param {number} x @param {number} value @param {number} weight */
  #edge(x, value, weight) {
    const pixel = Math.floor(x);
    const later = (x - pixel) * weight;
    this.weights[pixel] += weight - later;
    this.weights[pixel + 1] += later;
    this.sums[pixel] += (weight - later) * value;
    this.sums[pixel + 1] += later * value;
  }

  /** NaN where there is nothing. */
  finish() {
    let [sum, weight] = [0, 0];
    return Float64Array.from({ length: this.width }, (_, pixel) => {
      sum += this.sums[pixel];
      this.covers[pixel] = weight += this.weights[pixel];
      return weight > 1e-6 ? Math.max(0, sum / weight) : NaN;
    });
  }
}

/**
 * @typedef {object} Strip
 * @property {Float64Array} lateness
 * @property {Float64Array} waiting The share of the time in calls and barriers.
 * @property {Uint8Array} isSummed Whether the pixel comes from the overview, and has no events.
 * @property {number} events How many are in view.
 */

/**
 * @param {Scene} scene
 * @param {"time" | "logical"} axis
 * @param {number[]} lanes
 * @param {Range2} range
 * @param {number} width
 * @returns {Strip}
 */
export function stripOf(scene, axis, lanes, [from, to], width) {
  const { start, enter, exit } = scene[axis];
  const x = (/** @type {number} */ place) => ((place - from) / (to - from)) * width;
  const [late, idle, summedLate, summedIdle] = [0, 1, 2, 3].map(() => new Means(width));
  let events = 0;
  for (const lane of lanes) {
    for (let row = scene.first[lane]; row < scene.first[lane + 1]; row++) {
      if (exit[row] < from || start[row] > to) continue;
      events++;
      late.add(x(start[row]), x(axis === "time" ? enter[row] : exit[row]), scene.events.lateness[row]);
      idle.add(x(start[row]), x(enter[row]), 0);
      idle.add(x(enter[row]), x(exit[row]), 1);
    }
  }
  const strip = { lateness: late.finish(), waiting: idle.finish(), isSummed: new Uint8Array(width), events };
  const { grids, period } = scene.data;
  if (!grids) return strip;

  const present = lanes.filter((lane) => scene.first[lane] < scene.first[lane + 1]).length;
  const members = new Uint32Array(grids.bands);
  for (const lane of lanes) members[grids.band_of[lane]]++;
  const [origin, size, cells] =
    axis === "time" ? [period[0], grids.ns_per_column, grids.time_lateness] : [-1, grids.steps_per_column, grids.step_lateness];
  members.forEach((weight, band) => {
    for (let [column, cell] = [0, band]; weight > 0 && cell < cells.length; column++, cell += grids.bands) {
      const [left, right] = [x(origin + column * size), x(Math.min(origin + (column + 1) * size, scene.whole[axis][1]))];
      if (cells[cell] >= 0) summedLate.add(left, right, cells[cell], weight);
      if (axis === "time" && grids.time_waiting[cell] >= 0) summedIdle.add(left, right, grids.time_waiting[cell] / 100, weight);
    }
  });
  const [lateness, waiting] = [summedLate.finish(), summedIdle.finish()];
  // Inside a window, a gap between the events of a lane that is kept is a real one.
  const windows = scene.data.is_crowded ? [] : scene.data.windows;
  const exact = windows.map((steps) => (axis === "time" ? periodOf(scene, lanes, steps) : [steps[0] - 1, steps[1] + 1]).map(x));
  for (let pixel = 0; pixel < width; pixel++) {
    // The few of a group that a window reaches at some time cannot speak for it.
    const isCovered = axis === "time" && present > 1 ? idle.covers[pixel] > present / 2 : !Number.isNaN(strip.waiting[pixel]);
    if (isCovered || (present > 0 && exact.some(([left, right]) => left < pixel && pixel + 1 < right))) continue;
    [strip.lateness[pixel], strip.waiting[pixel], strip.isSummed[pixel]] = [lateness[pixel], waiting[pixel], 1];
  }
  return strip;
}

/** The time for which a window of steps holds all of some lanes. @param {Scene} scene @param {number[]} lanes @param {Range2} steps */
function periodOf({ first, step, time }, lanes, [from, to]) {
  const period = [-Infinity, Infinity];
  for (const lane of lanes) {
    let [row, last] = [first[lane], first[lane + 1] - 1];
    while (row <= last && step[row] < from) row++;
    while (row <= last && step[last] > to) last--;
    if (row <= last) [period[0], period[1]] = [Math.max(period[0], time.start[row]), Math.min(period[1], time.exit[last])];
  }
  return Number.isFinite(period[0]) ? period : [0, 0];
}
