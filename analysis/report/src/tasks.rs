//! Task graphs in the report: lateness by site, the critical path and the available parallelism.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use laggard_record::{Context, ContextId, Kind, TaskGraph, TaskSite};
use laggard_run::labels::{Labels, Place};
use laggard_run::load::Summaries;
use laggard_words::plural;
use serde::Serialize;

/// The task graphs of one parallel construct, or those of the adapter interface, in all processes.
#[derive(Clone, Serialize)]
pub struct Graph {
    /// `None` for the adapter interface.
    pub parallel: Option<String>,
    /// Those that were recorded whole. The sums that may be `None` are over these.
    pub graphs: u64,
    /// Those of them that lack edges.
    pub approximate: u64,
    /// Those that lost records.
    pub unknown: u64,
    /// The graphs whose tasks were only counted and sampled. If any, the sites' times are estimates.
    pub thinned: u64,
    /// The most in one graph.
    pub threads: u32,
    /// Of all graphs.
    pub tasks: u64,
    /// The largest in one graph.
    pub steps: Option<u64>,
    /// Of all tasks.
    pub work_ns: Option<u64>,
    /// That of the chain with most work.
    pub critical_ns: Option<u64>,
    /// The one over the other.
    pub parallelism: Option<f64>,
    /// From the first start to the last end.
    pub elapsed_ns: Option<u64>,
    /// Threads' idle time while another worked.
    pub idle_ns: Option<u64>,
    /// Most work first.
    pub critical_path: Vec<Share>,
    /// Most waiting first, and then most work on the critical path.
    pub sites: Vec<Site>,
}

impl Graph {
    /// The work of its tasks, whether their graphs are whole or not.
    pub fn tasks_ns(&self) -> u64 {
        self.sites.iter().fold(0, |sum, site| site.work_ns.saturating_add(sum))
    }
}

/// One site's part of a critical path.
#[derive(Clone, Serialize)]
pub struct Share {
    /// Where the tasks are created.
    pub site: String,
    /// `task`, or `parallel` for threads' own code.
    pub kind: &'static str,
    /// Its work on the path.
    pub work_ns: u64,
}

/// The tasks that are created at one place.
#[derive(Clone, Serialize)]
pub struct Site {
    /// That place.
    pub site: String,
    /// Their number.
    pub tasks: u64,
    /// The same, with each resumption.
    pub executions: u64,
    /// Their sum.
    pub work_ns: u64,
    /// The longest.
    pub max_ns: u64,
    /// Between being ready and starting.
    pub queued_ns: u64,
    /// The executions that ran longer than their peers.
    pub late: u64,
    /// By how much, in total.
    pub lateness_ns: u64,
    /// The waiting that they caused.
    pub wait_ns: u64,
    /// Their work on the critical path.
    pub critical_ns: u64,
}

#[derive(Default)]
struct Sum {
    graph: TaskGraph,
    sites: BTreeMap<(Kind, Place), TaskSite>,
}

/// Sums by parallel construct.
#[derive(Default)]
pub(crate) struct Tasks(BTreeMap<Option<Place>, Sum>);

impl Tasks {
    pub fn add(&mut self, summaries: &Summaries, contexts: &[Context], places: &[Place]) {
        let team =
            |id: ContextId| places.get(id.index()).filter(|_| id != ContextId::ROOT).cloned();
        for row in &summaries.task_graphs {
            self.0.entry(team(row.context)).or_default().graph.add(row);
        }
        for row in &summaries.task_sites {
            let at = row.context.index();
            let Some((context, place)) = contexts.get(at).zip(places.get(at)) else { continue };
            let sites = &mut self.0.entry(team(row.graph)).or_default().sites;
            sites.entry((context.kind, place.clone())).or_default().add(row);
        }
    }

    /// Most work first.
    pub fn finish(self, labels: &Labels, warnings: &mut Vec<String>) -> Vec<Graph> {
        let mut all = TaskGraph::default();
        self.0.values().for_each(|sum| all.add(&sum.graph));
        warnings.extend(doubts(&all));
        let has_tasks = |(_, sum): &(_, Sum)| {
            sum.graph.graphs > 0 || sum.graph.unknown > 0 || sum.graph.thinned.is_some()
        };
        let sums = self.0.into_iter().filter(has_tasks);
        let mut graphs: Vec<_> = sums.map(|(team, sum)| describe(team, sum, labels)).collect();
        graphs.sort_by_key(|graph| Reverse(graph.work_ns.max(Some(graph.tasks_ns()))));
        graphs
    }
}

fn describe(team: Option<Place>, Sum { graph, sites: rows }: Sum, labels: &Labels) -> Graph {
    let (mut sites, mut critical_path) = (Vec::new(), Vec::new());
    for ((kind, place), row) in rows {
        let site = labels.site(&place);
        if row.critical_ns > 0 {
            let (site, kind) = (site.clone(), kind.name());
            critical_path.push(Share { site, kind, work_ns: row.critical_ns });
        }
        if kind == Kind::Task {
            sites.push(Site {
                site,
                tasks: row.tasks,
                executions: row.executions,
                work_ns: row.work_ns,
                max_ns: row.max_ns,
                queued_ns: row.queued_ns,
                late: row.late,
                lateness_ns: row.lateness_ns,
                wait_ns: row.wait_ns,
                critical_ns: row.critical_ns,
            });
        }
    }
    critical_path.sort_by_key(|share| Reverse(share.work_ns));
    sites.sort_by_key(|site| Reverse((site.wait_ns, site.critical_ns, site.work_ns)));
    let known = |value: u64| Some(value).filter(|_| graph.graphs > 0);
    let critical_ns = known(graph.critical_ns);
    Graph {
        parallel: team.map(|team| labels.site(&team)),
        graphs: graph.graphs,
        approximate: graph.approximate,
        unknown: graph.unknown,
        thinned: graph.thinned.unwrap_or(0),
        threads: graph.threads,
        tasks: sites.iter().fold(0, |sum, site| site.tasks.saturating_add(sum)),
        steps: known(graph.steps),
        work_ns: known(graph.work_ns),
        critical_ns,
        parallelism: critical_ns.filter(|&ns| ns > 0).map(|ns| graph.work_ns as f64 / ns as f64),
        elapsed_ns: known(graph.elapsed_ns),
        idle_ns: known(graph.idle_ns),
        critical_path,
        sites,
    }
}

fn doubts(all: &TaskGraph) -> Vec<String> {
    let mut warnings = Vec::new();
    if all.unknown > 0 {
        warnings.push(format!(
            "steps and critical paths are unknown for {} that lost records",
            plural(all.unknown, "task graph")
        ));
    }
    let faults = [
        (all.unfinished_tasks, "task", "never ended"),
        (all.unknown_tasks, "call", "named a task that had ended or was already running"),
        (all.unmatched_receives, "receive", "had no send"),
        (all.unmatched_sends, "send", "had no receive"),
    ];
    let faults = faults.into_iter().filter(|(count, ..)| *count > 0);
    let faults: Vec<_> =
        faults.map(|(n, noun, what)| format!("{} {what}", plural(n, noun))).collect();
    match (all.approximate, faults.join(", ")) {
        (0, faults) if faults.is_empty() => {}
        (0, faults) => warnings.push(format!("among the tasks, {faults}")),
        (count, faults) => warnings.push(format!(
            "edges are missing from {}, so the critical path may be too short: {}",
            plural(count, "task graph"),
            if faults.is_empty() {
                "too many tasks, addresses or messages were pending at once"
            } else {
                &faults
            }
        )),
    }
    warnings
}
