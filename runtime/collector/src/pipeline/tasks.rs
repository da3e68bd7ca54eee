//! The tables of a process's task graphs.

use std::io;

use laggard_dump::tables::{TASK_EDGES, TASK_GRAPHS, TASK_SITES, TASKS};
use laggard_dump::{Appender, Flushed, ProcessWriter};
use laggard_record::{Edge, Execution};
use laggard_stream::Analysis;

/// The rows that belong to the trace.
pub(crate) struct Tasks {
    executions: Appender<Execution>,
    edges: Appender<Edge>,
}

impl Tasks {
    pub fn new() -> Self {
        Self { executions: Appender::new(TASKS), edges: Appender::new(TASK_EDGES) }
    }

    pub fn take(&mut self, analysis: &mut Analysis, writer: &mut ProcessWriter) {
        let (executions, edges) = analysis.release_tasks();
        executions.for_each(|execution| self.executions.push(execution, writer));
        edges.for_each(|edge| self.edges.push(edge, writer));
    }

    /// The bytes encoded so far.
    pub fn bytes(&self) -> u64 {
        self.executions.len() + self.edges.len()
    }

    pub fn flush(&mut self, writer: &mut ProcessWriter, close: bool) -> Flushed {
        self.edges.flush(writer, close).and(self.executions.flush(writer, close))
    }
}

/// Replaces the summaries. Returns whether there are any.
pub(crate) fn write_summaries(analysis: &Analysis, writer: &mut ProcessWriter) -> io::Result<bool> {
    let (graphs, sites) = analysis.tasks();
    if graphs.is_empty() {
        return Ok(false);
    }
    writer.replace(&TASK_GRAPHS, graphs)?;
    writer.replace(&TASK_SITES, sites).map(|()| true)
}
