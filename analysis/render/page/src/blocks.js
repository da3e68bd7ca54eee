// The parts from which an analysis can make a section, with no code of its own here.
import { chart, plain } from "page/charts.js";
import { card, empty, facts, h, prose } from "page/dom.js";
import { capital, cell, timeUnit } from "page/format.js";
import { linesView } from "page/lines.js";
import { plot } from "page/plot.js";
import { table } from "page/table.js";
import { colour } from "page/theme.js";

/** @param {Block} block */
export function showBlock(block) {
  switch (block.kind) {
    case "empty":
      return empty(block.why, block.command);
    case "note": {
      const words = h("p", {}, block.lead, ...prose(block.text));
      return block.facts.length > 0 ? card(words, facts(block.facts)) : words;
    }
    case "plot":
      return card(h("h3", {}, block.title), plot(block));
    case "parallel":
      return card(h("h3", {}, block.title), ...linesView(block));
    case "figures": {
      const tiles = block.figures.map(([title, value, unit, note]) =>
        h("div", { class: "card" }, h("h3", {}, title), h("p", { class: "big" }, cell(value, unit)), h("p", { class: "small" }, ...prose(note))),
      );
      return h("div", { class: "figures" }, ...tiles);
    }
    case "table": {
      const columns = block.columns.map(([title, unit], at) => ({ title: capital(title), unit, value: (/** @type {Cell[]} */ row) => row[at] }));
      return block.rows.length > 0 && card(h("h3", {}, block.title), table(columns, block.rows, block.omitted).element);
    }
    case "bars": {
      const [size, unit] = timeUnit(Math.max(...block.series.flatMap(([, values]) => values)));
      const figure = () => ({
        traces: block.series.map(([name, values], at) => ({
          type: "bar",
          name: plain(name),
          x: block.at,
          y: values.map((ns) => ns / size),
          marker: { color: colour(["local", "remote", "wait"][at % 3]) },
        })),
        x: { title: { text: plain(block.axis) }, dtick: block.at.length <= 32 ? 1 : undefined },
        y: { ticksuffix: ` ${unit}`, hoverformat: ".3~r" },
        layout: { barmode: "stack", bargap: block.at.length > 128 ? 0 : 0.25, legend: { orientation: "h", traceorder: "normal", y: 1.15 } },
      });
      return card(h("h3", {}, block.title), chart(block.title, 260, figure).element);
    }
  }
}
