// A host as rings: NUMA nodes inside, then caches, then CPUs. Arrows carry data from pages to CPUs.
import { sums } from "page/brushes.js";
import { svg } from "page/dom.js";
import { plural, runs } from "page/format.js";
import { inkOn, shade } from "page/theme.js";

const [INNER, OUTER] = [112, 196];
const TITLES = { node: "node", l3: "L3", l2: "L2", core: "core", cpu: "CPU" };

/** @param {number} turn From the top, clockwise. @param {number} radius */
const point = (turn, radius) => [radius * Math.sin(2 * Math.PI * turn), -radius * Math.cos(2 * Math.PI * turn)];

/** @param {number} from @param {number} to @param {number} inner @param {number} outer */
function sector(from, to, inner, outer) {
  const arc = (/** @type {number} */ radius, /** @type {number} */ sweep, /** @type {number} */ end) =>
    [(from + to) / 2, end].map((turn) => `A${radius} ${radius} 0 0 ${sweep} ${point(turn, radius)}`).join("");
  return `M${point(from, outer)}${arc(outer, 1, to)}L${point(to, inner)}${arc(inner, 0, from)}Z`;
}

/** The CPUs around the ring, with those that share a part together. A node with only memory gets one place. @param {Part[]} parts */
function placesOf(parts) {
  /** @type {Map<number, number[]>} */
  const paths = new Map();
  for (const kind of ["node", "l3", "l2", "core"]) {
    parts.forEach((part, at) => {
      for (const cpu of part.kind === kind ? membersOf(part, at) : []) paths.set(cpu, [...(paths.get(cpu) ?? []), at]);
    });
  }
  const key = (/** @type {number} */ cpu) => (paths.get(cpu) ?? []).map((at) => String(at).padStart(6, "0")).join();
  return new Map([...paths.keys()].sort((a, b) => key(a).localeCompare(key(b)) || a - b).map((cpu, at) => [cpu, at]));
}

/** @param {Part} part @param {number} at */
const membersOf = (part, at) => (part.cpus.length > 0 ? part.cpus : [-1 - at]);

/** @param {Part[]} parts @param {import("page/brushes.js").Brushes<Sample>} brushes */
export function ring(parts, brushes) {
  const [places, samples] = [placesOf(parts), brushes.chosen("ring")];
  const [byCpu, byNode] = [sums(samples, (it) => it.cpu), sums(samples, (it) => it.page_node)];
  const cpus = [...places.keys()].filter((cpu) => cpu >= 0).map((cpu) => ({ kind: "cpu", index: cpu, cpus: [cpu] }));
  // A ring that would only repeat the CPUs' is left out.
  const isShared = (/** @type {string} */ kind) => parts.some((it) => it.kind === kind && it.cpus.length > 1);
  const hasCpus = samples.length === 0 || [...byCpu.keys()].some((cpu) => cpu !== undefined);
  const kinds = /** @type {(keyof TITLES)[]} */ (hasCpus ? ["node", ...["l3", "l2", "core"].filter(isShared), "cpu"] : ["node"]);
  const depth = (OUTER - INNER) / kinds.length;
  /** @type {Map<number | null, number>} Each node's middle. */
  const middles = new Map();

  /** @param {string} key @param {string} name @param {(sample: Sample) => boolean} test @param {import("page/dom.js").Attributes} shape @param {boolean} isStop */
  function control(key, name, test, shape, isStop) {
    const click = () => brushes.toggle("ring", key, test);
    const roles = { role: "button", tabindex: isStop ? 0 : -1, "data-key": key, "aria-label": name, "aria-pressed": brushes.has("ring", key) };
    const element = svg("path", { ...shape, ...roles, click }, svg("title", {}, name));
    element.addEventListener("keydown", (press) => {
      if (!(press instanceof KeyboardEvent) || !["Enter", " "].includes(press.key)) return;
      press.preventDefault();
      click();
    });
    return element;
  }

  const sectors = kinds.flatMap((kind, level) => {
    const own = [...parts, ...cpus].flatMap((part, at) => (part.kind === kind ? [{ ...part, at }] : []));
    const amounts = own.map((part) =>
      kind === "node" ? (byNode.get(part.index ?? -1)?.samples ?? 0) : part.cpus.reduce((sum, cpu) => sum + (byCpu.get(cpu)?.samples ?? 0), 0),
    );
    const most = Math.max(1, ...amounts);
    return own.flatMap((part, at) => {
      const slots = membersOf({ ...part, kind: "node" }, part.at).map((cpu) => places.get(cpu) ?? 0);
      const [from, to] = [Math.min(...slots), Math.max(...slots) + 1].map((slot) => slot / places.size + 0.5);
      const [inner, share] = [INNER + level * depth, amounts[at] / most];
      const title = `${TITLES[kind]} ${part.index ?? ""}`.trim();
      const where = kind === "node" ? " of its memory" : kind === "cpu" ? "" : ` on CPUs ${runs(part.cpus, 4)}`;
      const members = new Set(part.cpus);
      const test = (/** @type {Sample} */ it) => (kind === "node" ? it.page_node === part.index : members.has(it.cpu ?? -1));
      const shape = { class: "part", d: sector(from, to, inner, inner + depth - 2), fill: shade("amount", share) };
      const [[x, y], room] = [point((from + to) / 2, inner + depth / 2 - 1), (to - from) * 2 * Math.PI * inner];
      const text = room > 60 ? title : room > 16 ? `${part.index ?? ""}` : "";
      if (kind === "node") middles.set(part.index, (from + to) / 2);
      const turn = depth > 50 || room <= 60 ? 0 : ((((from + to) * 180 + 90) % 180) - 90);
      return [
        control(`${kind} ${at}`, `${title}: ${plural(amounts[at], "sample")}${where}`, test, shape, own.length <= 32),
        svg("text", { x, y, fill: inkOn(share), transform: `rotate(${turn} ${x} ${y})` }, text),
      ];
    });
  });

  const routes = [...sums(samples, (it) => `${it.page_node} ${it.cpu_node}`)];
  const busiest = Math.max(...routes.map(([, sum]) => sum.samples));
  const arrows = routes.flatMap(([key, sum]) => {
    const [page, cpu] = key.split(" ").map(Number);
    const [source, target] = [middles.get(page), middles.get(cpu)];
    if (source === undefined || target === undefined) return [];
    // Data leave a node on one side of its middle and arrive on the other, so that no two arrows meet.
    const spread = Math.min(0.1, 0.2 / middles.size);
    const half = Math.max(0.75, (Math.min(11, 26 / middles.size) * sum.samples) / busiest);
    const d = page === cpu ? arrow(source - spread, target + spread, half, 0.5) : arrow(source - spread / 3, target + spread / 3, half, 0.2);
    const name = `${plural(sum.samples, "sample")} of node ${page}'s memory by CPUs of node ${cpu}`;
    const shape = { class: "part", d, style: `fill: var(--${page === cpu ? "local" : "remote"})` };
    return [control(`route ${key}`, name, (it) => it.page_node === page && it.cpu_node === cpu, shape, routes.length <= 32)];
  });
  return [...sectors, ...arrows];
}

/** A ribbon between two turns, bent towards the centre. @param {number} from @param {number} to @param {number} half Its half width. @param {number} pull */
function arrow(from, to, half, pull) {
  const controls = [point(from, INNER - 3), point(from, INNER * pull), point(to, INNER * pull), point(to, INNER - 17)];
  const middle = (/** @type {number} */ t) => {
    const weights = [(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t * t * (1 - t), t ** 3];
    return [0, 1].map((axis) => controls.reduce((sum, it, at) => sum + it[axis] * weights[at], 0));
  };
  const beside = (/** @type {number} */ t, /** @type {number} */ by) => {
    const [[x, y], [nextX, nextY]] = [middle(t), middle(t + 1e-3)];
    const angle = Math.atan2(nextY - y, nextX - x);
    return [x - by * Math.sin(angle), y + by * Math.cos(angle)];
  };
  const side = (/** @type {number} */ by) => Array.from({ length: 25 }, (_, at) => beside(at / 24, by));
  const head = [beside(1, half + 5), point(to, INNER - 2), beside(1, -half - 5)];
  return `M${[...side(half), ...head, ...side(-half).reverse()].join("L")}Z`;
}
