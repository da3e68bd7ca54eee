// The machine, the objects, the source lines and the samples, all brushed together.
import { Brushes, sideOf, sums } from "page/brushes.js";
import { perFrame } from "page/canvas.js";
import { card, empty, fill, h, legend, menu, prose, refill, svg, whenNear } from "page/dom.js";
import { count, percent, plural, timeUnit } from "page/format.js";
import { parallel } from "page/parallel.js";
import { ring } from "page/ring.js";
import { onTheme, swatches } from "page/theme.js";

const MOST_RANKED = 40;

/** @param {import("page/brushes.js").Sum} sum */
function describe({ local, remote, timed, cycles }) {
  const share = local + remote > 0 ? `${percent(remote / (local + remote))} remote` : "nodes unknown";
  return share + (timed > 0 ? `, ${count(cycles / timed)} cycles` : "");
}

/** @param {Sample[]} all @param {boolean} isSummary @returns {import("page/parallel.js").Axis<Sample>[]} */
function axesOf(all, isSummary) {
  const [size, unit] = timeUnit(all.reduce((most, it) => Math.max(most, it.time ?? 0), 0));
  const lack = isSummary ? "needs --mode trace" : undefined;
  return [
    { title: "Index, % of the object", value: (it) => it.index && (100 * it.index[0]) / it.index[1], range: [0, 100], lack: lack ?? "needs laggard_track" },
    { title: "CPU", value: (it) => it.cpu, isWhole: true, lack },
    { title: "CPU's node", value: (it) => it.cpu_node, isWhole: true, lack },
    { title: "Page's node", value: (it) => it.page_node, isWhole: true, lack },
    { title: "Latency, cycles", value: (it) => it.latency, isLog: true, lack: "needs PEBS or IBS" },
    { title: `Time, ${unit}`, value: (it) => (it.time === undefined ? undefined : it.time / size), lack },
  ];
}

/** Most samples first. @param {"object" | "line"} field @param {string[]} names @param {Brushes<Sample>} brushes */
function ranked(field, names, brushes) {
  const all = [...sums(brushes.chosen(field), (it) => it[field])].sort((a, b) => b[1].samples - a[1].samples);
  const chosen = Number(brushes.active.get(field)?.key);
  // What is chosen stays listed, so that it can be let go.
  const listed = all.filter(([name], at) => at < MOST_RANKED || name === chosen);
  if (chosen >= 0 && !listed.some(([name]) => name === chosen)) listed.unshift([chosen, { samples: 0, local: 0, remote: 0, timed: 0, cycles: 0 }]);
  return listed.map(([name, sum]) => {
    const parts = Object.entries({ local: sum.local, remote: sum.remote, wait: sum.samples - sum.local - sum.remote });
    const bars = parts.map(([side, part]) => part >= 0.5 && h("i", { style: `background: var(--${side}); width: ${(100 * part) / all[0][1].samples}%` }));
    const click = () => brushes.toggle(field, `${name}`, (it) => it[field] === name);
    return h(
      "button",
      { click, "data-key": name, "aria-pressed": name === chosen, title: names[name] },
      h("span", { class: "clip" }, names[name]),
      h("span", { class: "small" }, sum.samples > 0 ? `${count(sum.samples)} · ${describe(sum)}` : "none of these samples"),
      h("span", { class: "meter" }, ...bars),
    );
  });
}

/** @param {Samples | null} memory */
export function memoryView(memory) {
  if (!memory?.rows.length) {
    const children = memory
      ? [empty("Addresses were to be sampled, but there are no samples.", "LAGGARD_MEMORY=1 laggard doctor ./app")]
      : [empty("No addresses were sampled.", "laggard run --memory -- ./app")];
    return { children, show() {} };
  }
  const { rows, names, hosts } = memory;
  const sources = [...new Set(rows.map((it) => it.source))].sort((a, b) => Number(names[b] === memory.source) - Number(names[a] === memory.source));
  const [soon, picture] = [perFrame(draw), svg("svg", { class: "ring", viewBox: "-200 -200 400 400", role: "group", "aria-label": "The machine" })];
  /** @type {Brushes<Sample>} */
  const brushes = new Brushes(soon);
  const lists = { object: h("div", { class: "ranked", id: "objects" }), line: h("div", { class: "ranked", id: "lines" }) };
  const [total, ramp] = [h("b", { id: "chosen", role: "status" }), h("span", { class: "key" })];
  const lines = parallel({ id: "parallel", noun: "sample", axes: axesOf(rows, memory.is_summary), paint: sideOf }, brushes);
  const hostMenu = menu("Host", hosts.map(({ name }) => name), restart);
  const sourceMenu = menu("Source of samples", sources.map((source) => `${names[source]} samples`), restart);

  function restart() {
    brushes.samples = rows.filter((it) => it.host === hostMenu.selectedIndex && it.source === sources[sourceMenu.selectedIndex]);
    brushes.active.clear();
    soon();
  }

  function draw() {
    const chosen = brushes.chosen();
    const [all, sum] = [brushes.samples, chosen].map((samples) => sums(samples, () => 0).get(0));
    const noun = `${names[sources[sourceMenu.selectedIndex]]} sample`;
    const part = brushes.active.size > 0 ? `${count(sum?.samples ?? 0)} of ` : "";
    total.textContent = `${part}${plural(all?.samples ?? 0, noun)}${sum ? `, ${describe(sum)}` : ""}`;
    refill(picture, ...ring(hosts[hostMenu.selectedIndex].parts, brushes));
    for (const field of /** @type {const} */ (["object", "line"])) refill(lists[field], ...ranked(field, names, brushes));
    fill(ramp, "no samples", swatches("amount"), "most in its ring");
    lines.draw(chosen);
  }

  /** Turns to the host and source that have most of some samples. @param {Sample[]} samples */
  function turnTo(samples) {
    const busiest = (/** @type {"host" | "source"} */ key) => [...sums(samples, (it) => it[key])].sort((a, b) => b[1].samples - a[1].samples)[0]?.[0];
    hostMenu.selectedIndex = busiest("host") ?? 0;
    sourceMenu.selectedIndex = Math.max(0, sources.indexOf(busiest("source")));
    restart();
  }

  const notes = [
    "Click a part, an arrow, an object or a line, or drag along an axis: every view then shows only those samples. Arrows lead from a page's node to the CPU's.",
    memory.is_thinned && "The page holds a random choice of the samples, so counts are estimates.",
    memory.omitted_hosts > 0 && `${plural(memory.omitted_hosts, "more host")} did not fit in this page.`,
  ];
  const sides = h("span", { class: "bar end" }, legend("local", "local"), legend("remote", "remote"), legend("wait", "unknown"));
  const coordinates = card(...lines.children);
  const top = h("div", { class: "bar" }, hostMenu, sourceMenu, total, h("button", { click: restart }, "Clear the choices"), sides);
  let hasStarted = false;
  const start = () => {
    if (hasStarted) return;
    hasStarted = true;
    turnTo(rows.filter((it) => it.source === sources[0]));
    onTheme(soon);
    new ResizeObserver(soon).observe(coordinates);
  };
  whenNear(top, start);
  whenNear(coordinates, start);
  return {
    children: [
      top,
      h("div", { class: "memory" }, card(h("h3", {}, "Machine"), picture, ramp), card(h("h3", {}, "Objects"), lists.object), card(h("h3", {}, "Source lines"), lists.line)),
      coordinates,
      h("p", { class: "small" }, ...prose(notes.filter(Boolean).join(" "))),
    ],
    /** @param {string} object */
    show(object) {
      const name = names.indexOf(object);
      if (name < 0) return;
      const test = (/** @type {Sample} */ it) => it.object === name;
      const own = rows.filter(test);
      start();
      turnTo(own.some((it) => it.source === sources[0]) ? own.filter((it) => it.source === sources[0]) : own);
      brushes.set("object", `${name}`, test);
    },
  };
}
