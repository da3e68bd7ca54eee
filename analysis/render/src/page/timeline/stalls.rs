//! The time that threads' stretches spent waiting for locks, and in calls on files.

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::SPANS;
use laggard_record::Kind;
use laggard_run::load;

use super::event::Event;
use super::{Clock, Stay};

/// Running sums, since a nested team's stretches lie within those of the team around it.
pub struct Stalls {
    /// The lanes and times at which stretches begin and end, in order.
    edges: Vec<(u32, i64)>,
    /// For locks and for files: the waits that began before each edge.
    sums_ns: Vec<[u64; 2]>,
}

impl Stalls {
    pub fn read(run: &Run, stay: Stay, clock: &Clock, events: &[Event]) -> Result<Self> {
        let (mut is_in_mpi, mut columns) = (Vec::<bool>::new(), Vec::new());
        for context in load::contexts(run, stay.process)? {
            let is_inside = context.parent.is_some_and(|parent| is_in_mpi[parent.index()]);
            is_in_mpi.push(is_inside || context.kind == Kind::Mpi);
            columns.push(match context.kind {
                kind if kind.is_lock_wait() => Some(0),
                Kind::Io if !is_inside => Some(1),
                _ => None,
            });
        }
        let ends = events.iter().flat_map(|it| [(it.lane, it.start), (it.lane, it.enter)]);
        let mut edges: Vec<_> = ends.collect();
        edges.sort_unstable();
        let mut sums_ns = vec![[0u64; 2]; edges.len() + 1];
        if columns.iter().any(Option::is_some) {
            for span in run.rows(&SPANS, stay.process)? {
                let span = span?;
                let Some(&Some(column)) = columns.get(span.context.index()) else { continue };
                let start = (span.timeline.0, clock.time(stay.rank, span.start_ns));
                let sum = &mut sums_ns[edges.partition_point(|edge| *edge <= start)][column];
                *sum = sum.saturating_add(span.exclusive_ns());
            }
        }
        for at in 1..sums_ns.len() {
            sums_ns[at] = [0, 1].map(|it| sums_ns[at][it].saturating_add(sums_ns[at - 1][it]));
        }
        Ok(Self { edges, sums_ns })
    }

    /// For one of the events that it was read for: locks, and files.
    pub fn during(&self, event: &Event) -> [u64; 2] {
        let before = |time| self.sums_ns[self.edges.partition_point(|it| *it < (event.lane, time))];
        let (from, to) = (before(event.start), before(event.enter));
        [0, 1].map(|it| to[it].saturating_sub(from[it]))
    }
}
