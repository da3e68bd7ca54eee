// The chosen event in words: what it did, and where its delay came from.
import { facts, h, link } from "page/dom.js";
import { capital, count, duration, moment, percent, plural } from "page/format.js";
import { besidePeers } from "page/functions.js";

/** @typedef {import("page/view.js").View} View */

const CAUSES = ["on its CPU", "preempted", "blocked", "page faults", "I/O", "waiting for a lock"];

/** @param {View} view @param {Finding[]} findings @param {Delay} delay */
function findingOf({ scene }, findings, { lane, row, late_thread: lateThread }) {
  const thread = scene.isRanks ? lateThread : (scene.data.numbers[lane] ?? -1);
  return findings.find(({ evidence }) => {
    if (evidence.view !== "event" || !evidence.ranks.includes(scene.data.rank ?? lane)) return false;
    const isThere = lateThread !== null || (row !== null && evidence.site === scene.site(row));
    return isThere && (thread === null ? evidence.threads.length === 0 : evidence.threads.includes(thread));
  });
}

/** @param {number[]} thousandths */
function causesOf(thousandths) {
  const shares = thousandths.map((part, at) => ({ cause: CAUSES[at], share: part / 1000 }));
  shares.push({ cause: "unknown", share: 1 - shares.reduce((sum, it) => sum + it.share, 0) });
  const large = shares.filter(({ share }) => share >= 0.15).sort((a, b) => b.share - a.share);
  return large.map(({ cause, share }) => `${percent(share)} ${cause}`).join("; ");
}

/** @param {View} view @param {import("page/follow.js").Trail} trail */
function noOrigin({ follower }, { rows }) {
  const why = rows.some((it) => follower.withGaps.has(it))
    ? "Calls on the way were dropped, so what happened there is unknown."
    : "No stretch is to blame for this: a late start, work done in turn, transfers, or a delay that nobody waited for.";
  return h("div", { class: "origin stack" }, h("h3", {}, "No single origin"), h("p", {}, why));
}

/** @param {View} view @param {number} chosen @param {Delay} delay @param {Finding[]} findings @param {Node | undefined} deeper */
function originOf(view, chosen, delay, findings, deeper) {
  const [{ scene }, { row }] = [view, delay];
  const finding = findingOf(view, findings, delay);
  const fact = (/** @type {string} */ label) => finding?.facts.find(([name]) => name === label)?.[1];
  const who = scene.who(delay.lane);
  const where = row === null ? "in an event that this page does not hold" : `${scene.isRanks ? "before" : "in"} ${scene.site(row)}`;
  const place = row === null ? who : link(`${who}, step ${count(scene.step[row])}`, () => view.visit(row, false));
  const isPart = !scene.isRanks && scene.data.grids !== null;
  const unknown = !fact("Why") && !scene.isTasks && "unknown: causes are not kept for a process's first 40 ms, for very short stretches, or in an imported trace";
  return h(
    "div",
    { class: "origin stack" },
    h("h3", {}, row === chosen ? "The delay begins here" : h("span", {}, "Origin: ", place)),
    h("p", {}, `${scene.isTasks ? `A task on ${who}` : capital(who)} took ${duration(delay.ns)} longer than its peers, ${where}.`),
    facts([
      ["Mostly in", delay.late_thread !== null && `its thread ${delay.late_thread}`],
      ["Cause", delay.causes ? causesOf(delay.causes) : unknown],
      ["Held up", delay.held > 0 && `${plural(delay.held, scene.isRanks ? "rank" : "thread")}, for ${duration(delay.held_ns)}${isPart ? " or more" : ""}`],
      ["Over the run", fact("Why")],
      ["Try", fact("Try")],
    ]),
    finding && besidePeers(finding),
    deeper,
  );
}

/**
 * @param {View} view
 * @param {Finding[]} findings
 * @param {(row: number) => Node | undefined} intoThreads A way to a rank's threads during a stretch.
 */
export function inspect(view, findings, intoThreads) {
  const { scene, selection } = view;
  if (scene.data.total_events === 0) {
    return [h("h3", {}, "No delays to follow"), h("p", { class: "soft" }, "Steps and lateness come from messages, collectives, barriers and tasks. These timelines have none.")];
  }
  if (!selection) {
    return [
      h("h3", {}, "Follow a delay"),
      h("p", { class: "soft" }, "Click an event to see whom it waited for, where that delay began, and why."),
      !scene.isTasks && h("p", { class: "soft" }, `A box is a stretch of work, followed by the ${scene.isRanks ? "call that ends it. Lines are messages and collectives" : "barrier that ends it"}.`),
      h("p", { class: "soft" }, scene.isTasks
        ? "A task's step follows from its edges, whichever thread ran it. Its lateness is how much longer it worked than its peers."
        : "Steps line up the events that belong together, whenever they happened. An event's lateness is how long after the first of its step it came."),
    ];
  }
  const [{ row, isWait, trail }, { events, time }] = [selection, scene];
  const hops = trail.waits.map((waiter) => {
    const late = scene.awaited(waiter);
    const waited = `${capital(scene.who(scene.lane[waiter]))} waited ${duration(events.wait[waiter])}`;
    const before = events.wait[waiter] > 0 ? `${waited} for` : "That came after";
    const words = scene.isTasks ? `${before} ${late < 0 ? "" : `${scene.site(late)} on `}` : `${waited} in ${scene.names[events.wait_name[waiter]]} for `;
    if (late >= 0) return h("li", {}, words, link(scene.who(scene.lane[late]), () => view.visit(late, false)));
    const lane = view.follower.elsewhere.get(waiter);
    return h("li", {}, words, lane === undefined ? "one that is not kept" : scene.who(lane));
  });
  return [
    h("h3", {}, `${capital(scene.who(scene.lane[row]))}, step ${count(scene.step[row])}`),
    facts([
      ["Task", scene.isTasks && scene.site(row)],
      ["From", moment(time.start[row], Math.max(1, (time.exit[row] - time.start[row]) / 10))],
      ["Worked", view.follower.withGaps.has(row) ? "unknown, since calls were dropped" : duration(scene.work(row))],
      ["Other waits", events.idle[row] > events.stretch[row] / 20 && duration(events.idle[row])],
      ["Lateness", (events.lateness[row] > 0 || row !== trail.origin) && duration(events.lateness[row]) + (events.own[row] > 0 && !scene.isTasks ? `, of which ${duration(events.own[row])} is new` : "")],
      ["Then", events.inside[row] > 0 && `${duration(events.inside[row])} ${scene.isTasks ? "waiting or suspended" : `in ${scene.name(row)}`}`],
    ]),
    hops.length > 0 && h("ol", { class: "trail", "aria-label": isWait ? "Why it waited" : "Why it was late" }, ...hops),
    trail.delay ? originOf(view, row, trail.delay, findings, trail.origin < 0 ? undefined : intoThreads(trail.origin))
      : events.wait[row] + events.lateness[row] > 0 ? noOrigin(view, trail)
      : h("p", { class: "soft" }, scene.isTasks ? "It took no longer than its peers, and no thread waited to start it." : "It was on time, and waited for nobody."),
  ];
}
