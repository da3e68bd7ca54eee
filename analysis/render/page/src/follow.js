// Follows a delay back to where it began, among the events that the page holds. `docs/page.md` has the rules.
import { LOCK_WAIT } from "page/scene.js";

/** @typedef {import("page/scene.js").Scene} Scene */
/**
 * @typedef {object} Trail
 * @property {number} delay What is being explained, in ns.
 * @property {number[]} rows The stretches that were passed, latest first.
 * @property {number[]} waits The events among the way that waited for the next.
 * @property {number} origin The last of `rows`, or -1 if none explains enough.
 * @property {boolean} isCut Whether the way left the events that are kept.
 */

const [FEW_HOPS, MOST_HOPS] = [3, 256];
const MOST_WAITERS = 600;
const CAUSES = ["more work", "preempted", "blocked", "page faults", "I/O", "waiting for a lock"];

export class Follower {
  /** @param {Scene} scene */
  constructor(scene) {
    this.scene = scene;
    /** @type {Map<string, number>} The baseline of each set of peers that has been needed. */
    this.baselines = new Map();
    /** The rows whose work is unknown. They are neither origins nor baselines. */
    this.withGaps = new Set(scene.events.with_gaps);
    /** @type {Record<"step" | "site" | "awaited", Map<number, number[]>>} Rows, by each of those. */
    this.by = { step: new Map(), site: new Map(), awaited: new Map() };
    for (let row = 0; row < scene.size; row++) {
      add(this.by.step, scene.step[row], row);
      add(this.by.site, scene.events.site[row], row);
      if (scene.awaited(row) >= 0) add(this.by.awaited, scene.awaited(row), row);
    }
  }

  /** The event that a row is compared with: a peer at its step, or else a usual one at its site. @param {number} row */
  baseline(row) {
    const { scene } = this;
    const [step, name, site] = [scene.step[row], scene.events.name[row], scene.events.site[row]];
    const isPeer = (/** @type {number} */ other) =>
      scene.isRanks ? scene.events.name[other] === name : scene.time.exit[other] === scene.time.exit[row];
    const atStep = this.#median(`${step} ${scene.isRanks ? name : scene.time.exit[row]}`, true, () => this.by.step.get(step)?.filter(isPeer));
    const isAlike = (/** @type {number} */ other) => scene.events.name[other] === name && scene.events.kind[other] === scene.events.kind[row];
    const usual = () => this.#median(`site ${site} ${name} ${scene.events.kind[row]}`, false, () => this.by.site.get(site)?.filter(isAlike));
    return atStep >= 0 ? atStep : usual() >= 0 ? usual() : row;
  }

  /** The lower median by work, or -1 for one row. @param {string} key @param {boolean} arePeers @param {() => number[] | undefined} find */
  #median(key, arePeers, find) {
    let found = this.baselines.get(key);
    if (found === undefined) {
      const work = (/** @type {number} */ row) => this.scene.work(row);
      const rows = (find() ?? []).filter((row) => !this.withGaps.has(row)).sort((a, b) => work(a) - work(b));
      const [least, median, most] = [rows[0], rows[(rows.length - 1) >> 1], rows[rows.length - 1]];
      // Where most peers are late, the median would hide that.
      const hides = arePeers && work(most) - work(median) < (work(most) - work(least)) / 2;
      this.baselines.set(key, (found = rows.length < 2 ? -1 : hides ? least : median));
    }
    return found;
  }

  /** How much longer a stretch worked than its baseline, unless that is only jitter. @param {number} row */
  excess(row) {
    if (this.scene.isTasks) return this.scene.events.lateness[row];
    if (this.withGaps.has(row)) return 0;
    const usual = this.scene.work(this.baseline(row));
    const excess = this.scene.work(row) - usual;
    return excess > usual / 32 ? excess : 0;
  }

  /**
   * @param {number} row
   * @param {boolean} isWait Whether to explain its wait, and not why it came late.
   * @returns {Trail}
   */
  back(row, isWait) {
    const { scene } = this;
    const { wait, lateness, exit_lateness: exitLateness, gap } = scene.events;
    const delay = isWait ? wait[row] : Math.max(lateness[row], this.excess(row));
    const since = scene.isTasks ? scene.time.start[row] - delay : scene.time.enter[row] - (isWait ? 0 : delay);
    /** @type {Trail} */
    const trail = { delay, rows: [], waits: isWait ? [row] : [], origin: -1, isCut: false };
    let [at, most, sum, found] = [isWait ? scene.awaited(row) : row, 0, 0, [0, 0]];
    while (delay > 0 && trail.rows.length < MOST_HOPS) {
      if ((trail.isCut = at < 0)) break;
      const excess = this.excess(at);
      trail.rows.push(at);
      if (excess > most) [most, found] = [excess, [trail.rows.length, trail.waits.length]];
      if ((sum += excess) >= 0.75 * delay) break;
      if (scene.isTasks && scene.time.start[at] > since && scene.awaited(at) >= 0) {
        trail.waits.push(at);
        at = scene.awaited(at);
        continue;
      }
      if (!scene.isRanks) break;
      const before = at - 1;
      if (scene.lane[before] !== scene.lane[at] || gap[at] > delay / 8) {
        trail.isCut = scene.data.grids !== null;
        break;
      }
      // It was on time when the delay had not yet begun.
      if (scene.time.exit[before] <= since && exitLateness[before] < delay / 8) break;
      if (wait[before] > 0) trail.waits.push(before);
      at = wait[before] > 0 ? scene.awaited(before) : before;
    }
    if (most > 0 && most >= delay / 4) {
      [trail.rows.length, trail.waits.length] = found;
      [trail.origin, trail.isCut] = [trail.rows[found[0] - 1], false];
    } else {
      // Beyond its first few hops, a way that leads nowhere says nothing.
      [trail.rows, trail.waits] = [trail.rows.slice(0, FEW_HOPS), trail.waits.slice(0, FEW_HOPS)];
    }
    return trail;
  }

  /** The events whose waits lead back to an origin. @param {number} origin */
  victims(origin) {
    const { scene } = this;
    const [reached, victims, least] = [new Set([origin]), /** @type {number[]} */ ([]), this.excess(origin) / 8];
    for (const row of reached) {
      if (reached.size > MOST_WAITERS + scene.lanes.length) break;
      for (const waiter of this.by.awaited.get(row) ?? []) {
        if (scene.isTasks) reached.add(waiter);
        if (scene.events.wait[waiter] < least || this.back(waiter, true).origin !== origin) continue;
        victims.push(waiter);
        if (scene.isRanks && scene.lane[waiter + 1] === scene.lane[waiter]) reached.add(waiter + 1);
      }
      if (scene.isRanks && scene.lane[row + 1] === scene.lane[row] && scene.events.wait[row] < least) reached.add(row + 1);
    }
    return victims;
  }

  /** A stretch's excess by cause, largest first. Each is measured against the baseline's. @param {number} row */
  causes(row) {
    const [peer, excess] = [this.baseline(row), this.excess(row)];
    const [own, usual] = [this.#parts(row), this.#parts(peer)];
    const more = own.map((ns, at) => Math.max(0, ns - usual[at]));
    const lock = Math.min(excess, more.pop() ?? 0);
    const io = Math.min(excess - lock, more.pop() ?? 0);
    // What is unknown of the baseline may have been any of the others.
    const unknown = Math.max(0, usual.reduce((rest, ns) => rest - ns, this.scene.work(peer)));
    const grown = more.map((ns) => Math.max(0, ns - unknown));
    const seen = grown.reduce((sum, ns) => sum + ns);
    const parts = [...grown.map((ns) => ns * Math.min(1, (excess - lock - io) / Math.max(1, seen))), io, lock];
    const shares = parts.map((ns, at) => ({ cause: CAUSES[at], share: ns / excess }));
    shares.push({ cause: "unknown", share: 1 - shares.reduce((sum, it) => sum + it.share, 0) });
    return shares.sort((a, b) => b.share - a.share);
  }

  /** @param {number} row */
  #parts(row) {
    const { events, spans, time, lane } = this.scene;
    let lock = 0;
    for (let span = spans.first[lane[row]]; span < spans.first[lane[row] + 1]; span++) {
      const isInside = spans.start[span] >= time.start[row] && spans.end[span] <= time.enter[row];
      if (isInside && spans.role[span] === LOCK_WAIT) lock += spans.end[span] - spans.start[span];
    }
    return [...events.causes.map((thousandths) => (thousandths[row] / 1000) * events.stretch[row]), lock];
  }
}

/** @param {Map<number, number[]>} lists @param {number} key @param {number} row */
function add(lists, key, row) {
  if (!lists.get(key)?.push(row)) lists.set(key, [row]);
}
