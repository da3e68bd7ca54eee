// The findings in words, each with a way to its evidence.
import { facts, h, prose } from "page/dom.js";
import { capital, percent, plural } from "page/format.js";

const ACTIONS = {
  event: "Show its worst delay",
  memory: "Show its accesses",
  end: "Show the last moments",
  profile: "Show the profile",
};
/** Further ones are folded away, so that the timelines stay near. */
const LISTED = 5;

/** @param {Data} data @param {(finding: Finding) => void} show */
export function findingsView({ findings, verdict, warnings }, show) {
  const cards = findings.map((finding, at) => {
    const { share, headline, evidence } = finding;
    const [isOpen, isNote] = [at === 0 && !finding.is_slight, finding.facts.length === 0];
    const [title, lines] = [h("h3", { class: isNote && !isOpen ? "note" : "" }, headline), facts(finding.facts)];
    const words = isOpen || isNote ? h("div", {}, title, lines) : h("details", {}, h("summary", {}, title), lines);
    const cost = share !== null && h("p", { class: "soft" }, h("b", { class: isOpen ? "big" : "" }, percent(share)), " of the run");
    const button = h("button", { class: isOpen ? "primary" : "plain link", click: () => show(finding) }, ACTIONS[evidence.view]);
    return h("article", { class: "card finding" }, words, h("aside", {}, cost, button));
  });
  // Those about memory come last only because their cost is unknown, so the first is always shown.
  const ofMemory = findings.findIndex(({ evidence }) => evidence.view === "memory");
  const rest = cards.filter((_, at) => cards.length > LISTED + 1 && at >= LISTED && at !== ofMemory);
  return [
    verdict && h("p", { class: "card verdict" }, verdict),
    ...cards.filter((card) => !rest.includes(card)),
    rest.length > 0 && h("details", {}, h("summary", {}, plural(rest.length, "more finding")), h("div", { class: "stack" }, ...rest)),
    warnings.length > 0 &&
      h("ul", { class: "card warnings", "aria-label": "Warnings" }, ...warnings.map((text) => h("li", {}, ...prose(`${capital(text)}.`)))),
  ];
}
