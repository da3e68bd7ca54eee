// Where the time went: every region, with the distribution of its durations.
import { chart } from "page/charts.js";
import { card, empty, h, link, svg } from "page/dom.js";
import { duration, moment } from "page/format.js";
import { table } from "page/table.js";
import { colour } from "page/theme.js";

/** @param {Data["profile"]} profile */
export function profileView({ regions, omitted, bins_per_octave: perOctave }) {
  if (regions.length === 0) return [empty("No regions, constructs or MPI calls were recorded.", "laggard doctor ./app")];
  const binned = regions.filter((region) => region.bins.length > 0);
  const first = Math.min(...binned.map(({ bins }) => bins[0][0]));
  const last = Math.max(...binned.map(({ bins }) => bins[bins.length - 1][0])) + 1;
  const edge = (/** @type {number} */ bin) => 2 ** (bin / perOctave);

  /** All are on one axis. @param {Region} region */
  function spark({ bins }) {
    if (bins.length === 0) return h("span", { class: "soft" }, "unknown");
    const most = Math.max(...bins.map(([, spans]) => spans));
    const bars = bins.map(([bin, spans]) => `M${bin} 20v${-Math.max(2, 19 * Math.sqrt(spans / most))}h1V20z`);
    const frame = { class: "spark", viewBox: `${first} 0 ${last - first} 20`, preserveAspectRatio: "none", "aria-hidden": true };
    return svg("svg", frame, svg("path", { d: `M${first} 19H${last}v1H${first}z`, style: "fill: var(--line)" }), svg("path", { d: bars.join("") }));
  }

  let chosen = binned.find((region) => region.bins.length > 3) ?? binned[0] ?? regions[0];
  const name = h("span", {}, chosen.name);
  const histogram = chart("How long the chosen region's executions took", 220, () => {
    const { bins, min_ns: least, max_ns: most } = chosen;
    const factors = most / Math.max(1, least) > 1000 ? [1] : [1, 2, 5];
    const ticks = Array.from({ length: 15 }, (_, power) => factors.map((factor) => factor * 10 ** power)).flat();
    const trace = {
      type: "bar",
      x: bins.map(([bin]) => bin + 0.5),
      y: bins.map(([, spans]) => spans),
      width: 0.92,
      hovertext: bins.map(([bin, spans]) => `${spans} from ${duration(edge(bin))} to ${duration(edge(bin + 1))}`),
      hoverinfo: "text",
      marker: { color: colour("local") },
    };
    const range = [least / 2, most * 2].map((ns) => Math.log2(Math.max(1, ns)) * perOctave);
    const x = { range, tickvals: ticks.map((ns) => Math.log2(ns) * perOctave), ticktext: ticks.map((ns) => moment(ns, ns)), showgrid: true };
    return { traces: [trace], x, y: { title: { text: "executions" }, rangemode: "tozero" } };
  });

  /** @param {Region} region */
  function choose(region) {
    [chosen, name.textContent] = [region, region.name];
    histogram.draw();
    histogram.element.scrollIntoView({ block: "nearest" });
  }
  /** @param {string} title @param {"total_ns" | "exclusive_ns" | "p50_ns" | "p99_ns" | "max_ns"} key */
  const time = (title, key) => ({ title, unit: /** @type {Unit} */ ("ns"), value: (/** @type {Region} */ it) => it[key] });
  /** @type {import("page/table.js").Column<Region>[]} */
  const columns = [
    {
      title: "Name",
      unit: "text",
      value: (it) => it.name,
      show: (it) => h("span", {}, link(it.name, () => choose(it)), it.sites && h("span", { class: "small" }, ` ${it.sites.join(", ")}`)),
    },
    { title: "Kind", unit: "text", value: (it) => it.kind },
    { title: "Count", unit: "count", value: (it) => it.count },
    time("Total", "total_ns"),
    time("Exclusive", "exclusive_ns"),
    time("Median", "p50_ns"),
    time("p99", "p99_ns"),
    time("Longest", "max_ns"),
    {
      title: binned.length > 0 ? `Spread, ${duration(edge(first))} to ${duration(edge(last))}` : "Spread",
      unit: "count",
      value: (it) => (it.p50_ns && it.p99_ns ? it.p99_ns / it.p50_ns : null),
      show: spark,
    },
  ];
  const list = table(columns, regions, omitted, 3);
  const search = h("input", { type: "search", class: "end", placeholder: "Filter by name", "aria-label": "Filter by name" });
  search.addEventListener("input", () => list.filter((it) => it.name.toLowerCase().includes(search.value.trim().toLowerCase())));
  return [
    card(h("div", { class: "bar" }, h("h3", {}, "Time, over all threads and ranks"), search), list.element),
    card(h("h3", {}, h("span", { class: "soft" }, "Durations of "), name), histogram.element),
  ];
}
