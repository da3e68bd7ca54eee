// The choices that several views share. Each view makes one, and obeys those of the others.

/** @typedef {{samples: number, local: number, remote: number, timed: number, cycles: number}} Sum */

/** @param {Sample} sample @returns {"local" | "remote" | "wait"} Its colour. */
export const sideOf = ({ cpu_node: cpu, page_node: page }) =>
  cpu === undefined || page === undefined ? "wait" : cpu === page ? "local" : "remote";

/**
 * @template K
 * @param {Sample[]} samples
 * @param {(sample: Sample) => K} keyOf
 */
export function sums(samples, keyOf) {
  /** @type {Map<K, Sum>} */
  const all = new Map();
  for (const sample of samples) {
    const [key, side] = [keyOf(sample), sideOf(sample)];
    const sum = all.get(key) ?? { samples: 0, local: 0, remote: 0, timed: 0, cycles: 0 };
    sum.samples += sample.weight;
    if (side !== "wait") sum[side] += sample.weight;
    sum.timed += sample.latency === undefined ? 0 : sample.weight;
    sum.cycles += (sample.latency ?? 0) * sample.weight;
    all.set(key, sum);
  }
  return all;
}

/** @template T */
export class Brushes {
  /** @param {() => void} changed */
  constructor(changed) {
    this.changed = changed;
    /** @type {T[]} Those that can be chosen. */
    this.samples = [];
    /** @type {Map<string, {key: string, test: (sample: T) => boolean}>} By the view or axis that made it. */
    this.active = new Map();
  }

  /** @param {string} owner @param {string} key What was chosen. @param {((sample: T) => boolean) | null} test */
  set(owner, key, test) {
    if (test) this.active.set(owner, { key, test });
    else this.active.delete(owner);
    this.changed();
  }

  /** @param {string} owner @param {string} key */
  has(owner, key) {
    return this.active.get(owner)?.key === key;
  }

  /** @param {string} owner @param {string} key @param {(sample: T) => boolean} test */
  toggle(owner, key, test) {
    this.set(owner, key, this.has(owner, key) ? null : test);
  }

  /** The samples that pass every choice but one's own. @param {string} [except] */
  chosen(except) {
    const tests = [...this.active].filter(([owner]) => owner !== except).map(([, { test }]) => test);
    return this.samples.filter((sample) => tests.every((test) => test(sample)));
  }
}
