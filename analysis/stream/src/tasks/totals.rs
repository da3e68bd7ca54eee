//! What outlives a graph: sums by site and by construct, and rows that wait to be written.

use std::collections::BTreeMap;

use laggard_record::{ContextId, Edge, Execution, TaskGraph, TaskSite};

use super::judge::Ended;
use super::peers::{History, Standing};

#[derive(Clone, Default)]
pub(super) struct Sums {
    graphs: BTreeMap<ContextId, TaskGraph>,
    sites: BTreeMap<ContextId, TaskSite>,
}

impl Sums {
    pub fn site(&mut self, context: ContextId, graph: ContextId) -> &mut TaskSite {
        self.sites.entry(context).or_insert_with(|| TaskSite {
            context,
            graph,
            ..TaskSite::default()
        })
    }

    pub fn add_graph(&mut self, more: &TaskGraph) {
        if *more
            != (TaskGraph { context: more.context, threads: more.threads, ..TaskGraph::default() })
        {
            let fresh = || TaskGraph { context: more.context, ..TaskGraph::default() };
            self.graphs.entry(more.context).or_insert_with(fresh).add(more);
        }
    }

    pub fn rows(self) -> (Vec<TaskGraph>, Vec<TaskSite>) {
        (self.graphs.into_values().collect(), self.sites.into_values().collect())
    }
}

#[derive(Default)]
pub(crate) struct Totals {
    /// Whether anyone takes the rows below.
    pub keeps_rows: bool,
    pub executions: Vec<Execution>,
    pub edges: Vec<Edge>,
    pub(super) sums: Sums,
    pub(super) history: History,
    graph_count: u64,
    execution_count: u64,
}

impl Totals {
    pub(super) fn new_graph(&mut self) -> u64 {
        self.graph_count += 1;
        self.graph_count - 1
    }

    pub(super) fn new_execution(&mut self) -> u64 {
        self.execution_count += 1;
        self.execution_count
    }

    /// Counts tasks whose executions will not be seen.
    pub(super) fn count_unseen(&mut self, site: ContextId, graph: ContextId, tasks: u64) {
        let site = self.sums.site(site, graph);
        (site.tasks, site.executions) = (site.tasks + tasks, site.executions + tasks);
    }

    pub(super) fn add(&mut self, graph: ContextId, ended: &Ended, standing: &Standing) {
        let Ended { row, edges, .. } = ended;
        let site = self.sums.site(row.context, graph);
        site.tasks += u64::from(row.task.is_some() && row.part == 0);
        site.executions += u64::from(standing.is_compared);
        site.work_ns += row.work_ns;
        site.max_ns = site.max_ns.max(row.work_ns);
        site.queued_ns = site.queued_ns.saturating_add(row.queued_ns);
        if row.lateness_ns > 0 {
            site.late += 1;
            site.lateness_ns += row.lateness_ns;
            site.usual_ns += standing.usual.work_ns;
        }
        if self.keeps_rows {
            self.executions.push(*row);
            self.edges.extend(edges.iter().map(|edge| Edge { execution: row.execution, ..*edge }));
        }
    }
}
