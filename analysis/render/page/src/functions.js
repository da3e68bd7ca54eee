// A late thread's or rank's functions beside its peers'.
import { breakable, h, legend } from "page/dom.js";
import { duration } from "page/format.js";

/** @param {Finding} finding */
export function besidePeers({ functions }) {
  const most = Math.max(...functions.flatMap((it) => [it.own_ns, it.peer_ns]));
  /** @param {number} ns @param {string} colour @param {string} whose */
  const bar = (ns, colour, whose) =>
    h("span", { class: "amount" }, h("i", { role: "img", "aria-label": whose, style: `width: ${(72 * ns) / most}%; background: var(--${colour})` }), ns > 0 ? duration(ns) : "none");
  const rows = functions.map(({ name, own_ns: own, peer_ns: peer }) =>
    h("li", {}, h("span", {}, ...breakable(name)), h("div", {}, bar(own, "remote", "the late one"), bar(peer, "wait", "its mean peer"))),
  );
  const keys = h("div", { class: "bar" }, h("span", { class: "soft" }, "Over the run, in"), legend("remote", "the late one"), legend("wait", "its mean peer"));
  return rows.length > 0 && h("div", { class: "functions" }, keys, h("ul", {}, ...rows));
}
