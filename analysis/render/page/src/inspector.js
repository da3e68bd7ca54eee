// The chosen event in words: what it did, and where its delay came from.
import { facts, h, link } from "page/dom.js";
import { capital, count, duration, moment, percent, plural } from "page/format.js";

/** @typedef {import("page/view.js").View} View */

/** @param {View} view @param {Finding[]} findings @param {number} row */
function findingOf({ scene }, findings, row) {
  const lane = scene.lane[row];
  return findings.find(({ evidence }) => {
    if (evidence.view !== "event" || evidence.site !== scene.site(row)) return false;
    const isThread = scene.isRanks ? evidence.threads.length === 0 : evidence.threads.includes(scene.data.numbers[lane] ?? -1);
    return isThread && evidence.ranks.includes(scene.data.rank ?? lane);
  });
}

/** @param {View} view @param {import("page/view.js").Selection} selection @param {Finding[]} findings @param {Node | undefined} deeper */
function originOf(view, { row, trail, victims }, findings, deeper) {
  const [{ scene, follower }, { origin }] = [view, trail];
  if (origin < 0) {
    const outside = trail.rows.reduce((sum, it) => sum + scene.events.idle[it], 0);
    const why = trail.isCut ? "The way leads out of the events that this page holds."
      : trail.rows.some((it) => follower.withGaps.has(it)) ? "Calls on the way were dropped, so what happened there is unknown."
      : outside >= trail.delay / 2 ? "The time went on other MPI calls or waits, whose partners are not followed here."
      : "No one stretch ran long enough: a late start, work done in turn, transfers, or many small delays.";
    return h("div", { class: "origin stack" }, h("h3", {}, "No single origin"), h("p", {}, why));
  }
  const finding = findingOf(view, findings, origin);
  const causes = (scene.isTasks ? [] : follower.causes(origin)).filter(({ share }) => share >= 0.15);
  const [who, step] = [scene.who(scene.lane[origin]), count(scene.step[origin])];
  const peer = scene.isTasks ? origin : follower.baseline(origin);
  const usualWork = scene.work(peer) - (scene.isTasks ? follower.excess(origin) : 0);
  const usual = `${scene.step[peer] === scene.step[origin] ? "its peers'" : "the usual"} ${duration(Math.max(0, usualWork))}`;
  const held = victims.filter((it) => scene.lane[it] !== scene.lane[origin]);
  const waited = held.reduce((sum, it) => sum + scene.events.wait[it], 0);
  const others = plural(new Set(held.map((it) => scene.lane[it])).size, scene.isRanks ? "rank" : "thread");
  return h(
    "div",
    { class: "origin stack" },
    h("h3", {}, origin === row ? "The delay begins here" : h("span", {}, "Origin: ", link(`${who}, step ${step}`, () => view.visit(origin, false)))),
    h("p", {}, `${scene.isTasks ? `A task on ${who}` : capital(who)} took ${duration(follower.excess(origin))} longer than ${usual}, ${scene.isRanks ? "before" : "in"} ${scene.site(origin)}.`),
    facts([
      ["Cause", causes.map(({ cause, share }) => (share > 0.995 && cause === "unknown" ? cause : `${percent(share)} ${cause}`)).join("; ")],
      ["Held up", held.length > 0 && `${others}, for ${duration(waited)}${scene.data.grids ? " or more" : ""}`],
      ["Over the run", finding?.facts.find(([name]) => name === "Why")?.[1]],
      ["Try", finding?.facts.find(([name]) => name === "Try")?.[1]],
    ]),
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
    const words = scene.isTasks ? `${before} ${late < 0 ? "" : `${scene.site(late)} on `}` : `${waited} in ${scene.name(waiter)} for `;
    return h("li", {}, words, late < 0 ? "one that is not kept" : link(scene.who(scene.lane[late]), () => view.visit(late, false)));
  });
  return [
    h("h3", {}, `${capital(scene.who(scene.lane[row]))}, step ${count(scene.step[row])}`),
    facts([
      ["Task", scene.isTasks && scene.site(row)],
      ["From", moment(time.start[row], Math.max(1, (time.exit[row] - time.start[row]) / 10))],
      ["Worked", view.follower.withGaps.has(row) ? "unknown, since calls were dropped" : duration(scene.work(row))],
      ["Other waits", events.idle[row] > events.stretch[row] / 20 && duration(events.idle[row])],
      ["Lateness", duration(events.lateness[row]) + (events.own[row] > 0 && !scene.isTasks ? `, of which ${duration(events.own[row])} is new` : "")],
      ["Then", events.inside[row] > 0 && `${duration(events.inside[row])} ${scene.isTasks ? "waiting or suspended" : `in ${scene.name(row)}`}`],
    ]),
    hops.length > 0 && h("ol", { class: "trail", "aria-label": isWait ? "Why it waited" : "Why it was late" }, ...hops),
    trail.delay > 0
      ? originOf(view, selection, findings, intoThreads(trail.origin))
      : h("p", { class: "soft" }, scene.isTasks ? "It took no longer than its peers, and no thread waited to start it." : "It was on time, and waited for nobody."),
  ];
}
