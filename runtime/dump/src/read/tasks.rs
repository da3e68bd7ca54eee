//! A traced process's tasks, each with the edges that lead to it.

use std::iter::Peekable;

use laggard_record::{Edge, Execution};

use super::{ReadError, Rows, Run};
use crate::tables::{TASK_EDGES, TASKS};

/// Far more than a process records for one execution.
const MOST_EDGES: usize = 4096;

/// An iterator over the executions of one process's tasks, with a batch in memory at a time.
///
/// Each comes with its step, thread, times, site and lateness, and with its incoming edges. Those of
/// one graph come in the order in which they ended, so an edge's `source` may come later: a creator
/// often outlasts its task. A run without tasks, or without a trace, has none.
///
/// ```no_run
/// # fn main() -> Result<(), laggard_dump::ReadError> {
/// let run = laggard_dump::Run::open("run".as_ref())?;
/// for task in laggard_dump::Tasks::open(&run, &run.processes()[0])? {
///     let (execution, edges) = task?;
///     println!("step {:?} follows {} others", execution.step, edges.len());
/// }
/// # Ok(()) }
/// ```
pub struct Tasks {
    executions: Rows<Execution>,
    edges: Peekable<Rows<Edge>>,
}

impl Tasks {
    /// Opens the tables `tasks` and `task_edges` of one process.
    pub fn open(run: &Run, process: &str) -> Result<Self, ReadError> {
        let edges = run.rows(&TASK_EDGES, process)?.peekable();
        Ok(Self { executions: run.rows(&TASKS, process)?, edges })
    }

    fn edges_of(&mut self, execution: Execution) -> Result<(Execution, Vec<Edge>), ReadError> {
        let is_due = |next: &Result<Edge, _>| {
            next.as_ref().map_or(true, |edge| edge.execution == execution.execution)
        };
        let edges = std::iter::from_fn(|| self.edges.next_if(is_due)).take(MOST_EDGES);
        Ok((execution, edges.collect::<Result<_, _>>()?))
    }
}

impl Iterator for Tasks {
    type Item = Result<(Execution, Vec<Edge>), ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.executions.next()?.and_then(|execution| self.edges_of(execution)))
    }
}
