// The data of a page, as `src/page` writes them. That side explains each field.
// Times are in nanoseconds since the run's first process started.

type Range2 = [number, number];
type Unit = "text" | "count" | "ns" | "share" | "ratio" | "number" | "Hz" | "B" | "B/s";
type Cell = string | number | null;

interface Data {
  version: string;
  run: {
    command: string | null;
    processes: number;
    threads: number | null;
    duration_ns: number;
    records: number;
  };
  complete: boolean;
  warnings: string[];
  verdict: string | null;
  ledger: [part: string, ns: number][];
  findings: Finding[];
  timelines: {
    scenes: SceneData[];
    omitted: number;
    anchors: ({ scene: number; row: number | null; time: number } | null)[];
    names: string[];
  };
  memory: Samples | null;
  profile: { regions: Region[]; omitted: number; bins_per_octave: number };
  metrics: { figures: [string, Unit][]; hosts: HostLoad[]; omitted: number };
  sections: Section[];
}

/** The page of a command other than `report`. */
interface Sections {
  version: string;
  title: string;
  sections: Section[];
}

interface Section {
  id: string;
  title: string;
  blocks: Block[];
}

interface Finding {
  headline: string;
  facts: [string, string][];
  share: number | null;
  is_slight: boolean;
  part: string | null;
  functions: { name: string; own_ns: number; peer_ns: number }[];
  evidence:
    | { view: "event"; anchor: number; site: string; ranks: number[]; threads: number[] }
    | { view: "memory"; object: string }
    | { view: "end" }
    | { view: "io" }
    | { view: "profile" };
}

interface SceneData {
  title: string;
  rank: number | null;
  are_tasks: boolean;
  lanes: number;
  numbers: (number | null)[];
  groups: number[][];
  period: Range2;
  notes: string[];
  total_events: number;
  last_step: number;
  windows: Range2[];
  kept_lanes: number[] | null;
  is_crowded: boolean;
  peaks: [step: number, time: number, own: number][];
  grids: Grids | null;
  events: Record<EventColumn, number[]> & { with_gaps: number[]; elsewhere: [row: number, lane: number][]; delays: Delay[] };
  spans: Record<"lane_by" | "start_by" | "duration" | "name" | "role", number[]>;
  shorter_ns: number | null;
}

type EventColumn =
  | "lane_by" | "step_by" | "kind" | "name" | "site" | "gap" | "stretch" | "inside" | "idle"
  | "lateness" | "exit_lateness" | "own" | "awaited" | "wait" | "wait_name" | "origin" | "send_by" | "receive";

interface Delay {
  lane: number;
  row: number | null;
  ns: number;
  held: number;
  held_ns: number;
  causes: number[] | null;
  late_thread: number | null;
}

interface Grids {
  band_of: number[];
  bands: number;
  steps_per_column: number;
  ns_per_column: number;
  step_lateness: number[];
  time_lateness: number[];
  time_waiting: number[];
}

interface Samples {
  source: string | null;
  is_summary: boolean;
  is_thinned: boolean;
  hosts: { name: string; parts: Part[] }[];
  omitted_hosts: number;
  names: string[];
  rows: Sample[];
}

interface Part {
  kind: "node" | "l3" | "l2" | "core";
  index: number | null;
  cpus: number[];
}

interface Sample {
  source: number;
  host: number;
  object: number;
  line: number;
  weight: number;
  cpu?: number;
  cpu_node?: number;
  page_node?: number;
  index?: [at: number, of: number];
  latency?: number;
  time?: number;
}

interface Region {
  name: string;
  kind: string;
  count: number;
  total_ns: number;
  exclusive_ns: number;
  min_ns: number;
  p50_ns: number | null;
  p99_ns: number | null;
  max_ns: number;
  sites?: string[];
  bins: Range2[];
}

interface HostLoad {
  name: string;
  periods: { start: number; end: number; values: (number | null)[] }[];
}

type Block =
  | { kind: "figures"; figures: [title: string, value: Cell, unit: Unit, note: string][] }
  | { kind: "table"; title: string; columns: [string, Unit][]; rows: Cell[][]; omitted: number }
  | { kind: "bars"; title: string; axis: string; at: number[]; series: [string, number[]][] }
  | { kind: "plot"; title: string; x: Axis; y: Axis; series: Series[] }
  | { kind: "parallel"; title: string; axes: Axis[]; lines: [name: string, values: (number | null)[]][] }
  | { kind: "note"; lead: string; text: string; facts: [string, string][] }
  | { kind: "empty"; why: string; command: string };

interface Axis {
  title: string;
  unit: Unit;
  is_log: boolean;
}

interface Series {
  name: string;
  mark: "points" | "line" | "path" | "bars" | "spans";
  look: number | null;
  x: Cell[];
  y: Cell[];
}

/** The part of plotly.js that the page calls. */
declare const Plotly: {
  react(into: HTMLElement, traces: object[], layout: object, config: object): Promise<unknown>;
};
