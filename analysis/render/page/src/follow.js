// Looks up the way from an event to the delay behind it. The analysis has found every wait and its origin.

/** @typedef {import("page/scene.js").Scene} Scene */
/**
 * @typedef {object} Trail
 * @property {number[]} rows The stretches that were passed, latest first.
 * @property {number[]} waits The events along the way that waited for the next.
 * @property {Delay | undefined} delay What they waited for in the end, unless that is blamed on nobody.
 * @property {number} origin Its row, or -1 if the page lacks that.
 */

/** How far back a lane is searched for the wait that made it late, and how many hops are shown. */
const [REACH, MOST_HOPS] = [256, 256];

export class Follower {
  /** @param {Scene} scene */
  constructor(scene) {
    this.scene = scene;
    /** The rows whose work is unknown. */
    this.withGaps = new Set(scene.events.with_gaps);
    /** The delay that begins in each of some rows. Of several, the largest. */
    this.own = new Map(scene.events.delays.toSorted((a, b) => a.ns - b.ns).map((delay) => [delay.row, delay]));
    /** The lanes of the partners that the page has no event for, by their waiters' rows. */
    this.elsewhere = new Map(scene.events.elsewhere);
  }

  /** The delay that a row's wait is charged to. @param {number} row @returns {Delay | undefined} */
  delayOf(row) {
    return this.scene.events.delays[this.scene.events.origin[row] - 1];
  }

  /** The last wait of a lane, from a row backwards, that passes a test; or -1. @param {number} row @param {(row: number) => boolean} test */
  #lastWait(row, test) {
    const first = Math.max(row - REACH, this.scene.first[this.scene.lane[row]]);
    for (let at = row; at >= first; at--) if (test(at)) return at;
    return -1;
  }

  /** The wait from which a row has its lateness, or -1. @param {number} row */
  #madeLateBy(row) {
    const { wait, lateness } = this.scene.events;
    if (!this.scene.isRanks || lateness[row] === 0) return -1;
    return this.#lastWait(row, (it) => it < row && 2 * wait[it] >= lateness[row]);
  }

  /**
   * @param {number} row
   * @param {boolean} isWait Whether to explain its wait, and not why it came late.
   * @returns {Trail}
   */
  back(row, isWait) {
    const { scene } = this;
    const own = isWait ? undefined : this.own.get(row);
    // A trifle of its own does not hide a delay that it took over.
    const earlier = isWait ? row : own && 2 * own.ns >= scene.events.lateness[row] ? -1 : this.#madeLateBy(row);
    const delay = earlier < 0 ? own : this.delayOf(earlier);
    /** @type {Trail} */
    const trail = { rows: isWait ? [] : [row], waits: [], delay, origin: delay?.row ?? -1 };
    for (let waiter = earlier; waiter >= 0 && trail.waits.length < MOST_HOPS && !trail.waits.includes(waiter); ) {
      trail.waits.push(waiter);
      const late = scene.awaited(waiter);
      if (late < 0) break;
      trail.rows.push(late);
      const hasArrived = !delay || late === delay.row || (!scene.isTasks && scene.lane[late] === delay.lane);
      waiter = hasArrived ? -1 : scene.isTasks ? late : this.#lastWait(late, (it) => it < late && this.delayOf(it) === delay);
    }
    if (trail.origin >= 0 && !trail.rows.includes(trail.origin)) trail.rows.push(trail.origin);
    return trail;
  }

  /** The events whose waits are charged to a delay. @param {Delay} delay */
  victims(delay) {
    const { origin, wait, delays } = this.scene.events;
    const place = delays.indexOf(delay) + 1;
    return [...origin.keys()].filter((row) => origin[row] === place && wait[row] > 0);
  }
}
