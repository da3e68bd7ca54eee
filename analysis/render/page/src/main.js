// Puts the page together.
import * as address from "page/address.js";
import { showBlock } from "page/blocks.js";
import { fill, h, unpack } from "page/dom.js";
import { findingsView } from "page/findings.js";
import { count, duration, plural } from "page/format.js";
import { loadView } from "page/load.js";
import { memoryView } from "page/memory.js";
import { profileView } from "page/profile.js";
import { themeButton } from "page/theme.js";
import { timelinesView } from "page/timelines.js";

/** @param {string} id */
function visit(id) {
  const section = document.getElementById(id);
  if (section) section.scrollIntoView();
  else scrollTo(0, 0);
  if (!section?.contains(document.activeElement)) section?.focus({ preventScroll: true });
}

/** @param {Section} section */
const fromBlocks = ({ id, title, blocks }) => ({ id, title, children: blocks.map(showBlock) });

/**
 * @param {string} version
 * @param {string} heading
 * @param {string} facts
 * @param {{id: string, title: string, children: import("page/dom.js").Child[]}[]} sections
 */
function lay(version, heading, facts, sections) {
  document.title = `${heading} · Laggard`;
  const links = sections.map(({ id, title }) => {
    const anchor = h("a", { href: `#${id}` }, title);
    anchor.addEventListener("click", (click) => {
      click.preventDefault();
      address.go(id);
      visit(id);
    });
    return anchor;
  });
  document.body.append(
    h("header", {}, h("nav", { "aria-label": "Sections" }, h("b", {}, "Laggard"), ...links, themeButton())),
    h(
      "main",
      {},
      h("div", { class: "run" }, h("h1", {}, heading), h("p", { class: "soft" }, facts)),
      ...sections.map(({ id, title, children }) =>
        h("section", { id, tabindex: -1, "aria-label": title }, h("h2", {}, title), h("div", { class: "stack" }, ...children)),
      ),
      h("p", { class: "small run" }, `Written by Laggard ${version}. Charts by plotly.js, under the MIT licence.`),
    ),
  );
}

/** @param {Data} data */
function build(data) {
  const load = loadView(data);
  const timelines = timelinesView(data, load.mark);
  const memory = memoryView(data.memory);
  const findings = findingsView(data, ({ evidence }) => {
    const section = evidence.view === "event" || evidence.view === "end" ? "timelines" : evidence.view;
    if (evidence.view === "memory") memory.show(evidence.object);
    if (evidence.view === "event") timelines.showAnchor(evidence.anchor);
    if (evidence.view === "end") timelines.showEnd();
    address.go(section, evidence.view === "memory" ? new URLSearchParams({ object: evidence.object }) : undefined);
    visit(section);
  });
  const sections = [
    { id: "findings", title: "Findings", children: findings },
    { id: "timelines", title: "Timelines", children: timelines.children },
    { id: "load", title: "Hosts' load", children: load.children },
    { id: "memory", title: "Memory", children: memory.children },
    { id: "profile", title: "Profile", children: profileView(data.profile) },
    ...data.sections.map(fromBlocks),
  ];

  const { command, duration_ns: length, processes, threads, records } = data.run;
  const facts = [
    duration(length),
    processes > 1 && `${count(processes)} processes`,
    threads && plural(threads, "thread"),
    plural(records, "record"),
    !data.complete && "incomplete",
  ];
  lay(data.version, command ?? "An empty run", facts.filter(Boolean).join(" · "), sections);
  address.follow(({ section, values }) => {
    timelines.restore(values);
    if (values.has("object")) memory.show(values.get("object") ?? "");
    visit(section);
  });
}

/** @param {Sections} data */
function buildSections({ version, title, sections }) {
  lay(version, title, "", sections.map(fromBlocks));
  address.follow(({ section }) => visit(section));
}

// The address says where to be, and the page is not there yet when the browser would go back to its place.
history.scrollRestoration = "manual";
const status = /** @type {HTMLElement} */ (document.getElementById("status"));
try {
  /** @type {Data | Sections} */
  const data = JSON.parse(await unpack("data"));
  status.hidden = true;
  if ("run" in data) build(data);
  else buildSections(data);
  requestAnimationFrame(() => setTimeout(() => performance.mark("usable")));
} catch (error) {
  status.hidden = false;
  fill(status, `This report cannot be opened. Was the whole file copied? ${error}`);
  throw error;
}
