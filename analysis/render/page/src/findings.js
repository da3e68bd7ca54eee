// The ledger, and the findings in words, each with a way to its evidence.
import { facts, h, prose } from "page/dom.js";
import { capital, percent, plural } from "page/format.js";
import { besidePeers } from "page/functions.js";
import { ledgerView, mark } from "page/ledger.js";

const ACTIONS = {
  event: "Show its worst delay",
  memory: "Show its accesses",
  end: "Show the last moments",
  io: "Show the I/O",
  profile: "Show the profile",
};
/** Further ones are folded away, so that the timelines stay near. */
const LISTED = 5;

/** @param {Data} data @param {(finding: Finding) => void} show */
export function findingsView({ findings, ledger, verdict, warnings }, show) {
  const costed = findings.filter(({ part }) => part !== null);
  const cards = findings.map((finding, at) => {
    const { share, headline, evidence } = finding;
    const [isOpen, isNote] = [at === 0 && !finding.is_slight, finding.facts.length === 0];
    const number = costed.includes(finding) && mark(finding, costed.indexOf(finding) + 1);
    const title = h("h3", { class: isNote && !isOpen ? "note" : "" }, ...prose(headline));
    const body = [facts(finding.facts), besidePeers(finding)];
    const words = isOpen || isNote ? h("div", {}, title, ...body) : h("details", {}, h("summary", {}, title), ...body);
    const cost = share !== null && h("p", { class: "soft" }, h("b", { class: isOpen ? "big" : "" }, percent(share)), " of the run");
    const button = h("button", { class: isOpen ? "primary" : "plain link", click: () => show(finding) }, ACTIONS[evidence.view]);
    return h("article", { class: "card finding" }, h("div", { class: "numbered" }, number, words), h("aside", {}, cost, button));
  });
  // A hang matters more than all that came before it.
  const hang = cards[findings.findIndex(({ evidence }) => evidence.view === "end")];
  // Those about memory come last only because their cost is unknown, so the first is always shown.
  const ofMemory = findings.findIndex(({ evidence }) => evidence.view === "memory");
  const rest = cards.filter((_, at) => cards.length > LISTED + 1 && at >= LISTED && at !== ofMemory);
  return [
    hang,
    verdict && h("p", { class: "card verdict" }, ...prose(verdict)),
    ledgerView(ledger, costed, show),
    ...cards.filter((card) => card !== hang && !rest.includes(card)),
    rest.length > 0 && h("details", {}, h("summary", {}, plural(rest.length, "more finding")), h("div", { class: "stack" }, ...rest)),
    warnings.length > 0 &&
      h("ul", { class: "card warnings", "aria-label": "Warnings" }, ...warnings.map((text) => h("li", {}, ...prose(`${capital(text)}.`)))),
  ];
}
