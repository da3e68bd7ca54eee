// Means by pixel, for rows with more events than can be told apart.

/** @typedef {import("page/scene.js").Scene} Scene */

class Means {
  /** @param {number} width */
  constructor(width) {
    this.width = width;
    // Both hold changes from the pixel before, until `finish`.
    this.sums = new Float64Array(width + 2);
    this.weights = new Float64Array(width + 2);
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
      weight += this.weights[pixel];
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
  const windows = events > 0 ? scene.data.windows.map(([first, last]) => /** @type {Range2} */ ([first - 1, last + 1])) : [];
  const exact = windows.map((steps) => (axis === "time" ? scene.across("logical", steps) : steps).map(x));
  for (let pixel = 0; pixel < width; pixel++) {
    if (!Number.isNaN(strip.waiting[pixel]) || exact.some(([left, right]) => left < pixel && pixel + 1 < right)) continue;
    [strip.lateness[pixel], strip.waiting[pixel], strip.isSummed[pixel]] = [lateness[pixel], waiting[pixel], 1];
  }
  return strip;
}
