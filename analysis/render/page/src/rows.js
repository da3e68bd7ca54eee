// The rows of a picture. Many lanes start folded into their groups, which open a level at a time.
import { runs } from "page/format.js";

/** The most lanes that are listed together, and the parts into which more are divided. */
const MOST_LISTED = 24;
const PARTS = 8;

/** @typedef {{key: string, label: string, lanes: number[], depth: number, isOpen?: boolean}} Row */

/**
 * @param {import("page/scene.js").Scene} scene
 * @param {Set<string>} open The keys of the groups that are open.
 * @param {Set<number>} pinned Lanes that get rows of their own even in a closed group.
 * @returns {Row[]} An open group has a row with no lanes, by which to close it.
 */
export function rowsOf(scene, open, pinned) {
  /** @param {number} lane @param {number} depth @returns {Row} */
  const single = (lane, depth) => ({ key: `lane ${lane}`, label: scene.who(lane), lanes: [lane], depth });

  /** @param {number[]} lanes @param {string} key @param {number} depth @returns {Row[]} */
  function inside(lanes, key, depth) {
    if (lanes.length <= MOST_LISTED) return lanes.map((lane) => single(lane, depth));
    const each = Math.ceil(lanes.length / Math.min(PARTS, Math.ceil(lanes.length / 16)));
    const parts = Array.from({ length: Math.ceil(lanes.length / each) }, (_, at) => lanes.slice(at * each, (at + 1) * each));
    return parts.flatMap((part, at) => group(part, `${key}.${at}`, depth));
  }

  /** @param {number[]} lanes @param {string} key @param {number} depth @returns {Row[]} */
  function group(lanes, key, depth) {
    if (lanes.length === 1) return [single(lanes[0], depth)];
    const [isOpen, label] = [open.has(key), `${scene.isRanks ? "ranks" : "threads"} ${runs(scene.areNumbersDistinct ? lanes.map((lane) => scene.data.numbers[lane] ?? lane) : lanes)}`];
    const [apart, rest] = [true, false].map((wanted) => lanes.filter((lane) => pinned.has(lane) === wanted));
    const below = isOpen ? inside(lanes, key, depth + 1) : apart.map((lane) => single(lane, depth + 1));
    return [{ key, label, lanes: isOpen ? [] : rest, depth, isOpen }, ...below];
  }

  const grouped = new Set(scene.data.groups.flat());
  const groups = [...scene.data.groups, scene.lanes.filter((lane) => !grouped.has(lane))].filter((lanes) => lanes.length > 0);
  if (groups.length < 2 || scene.lanes.length <= MOST_LISTED) return inside(scene.lanes, "all", 0);
  return groups.flatMap((lanes, at) => group(lanes, `group ${at}`, 0));
}
