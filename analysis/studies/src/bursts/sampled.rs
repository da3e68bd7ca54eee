//! The bursts of a process whose teams or tasks were thinned.
//!
//! What lies between two of its spans may hide others that were skipped. Only a stretch whose arrival
//! was recorded is known to hide no barrier.

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::{ARRIVALS, PROFILE};
use laggard_record::{Kind, TimelineId};
use laggard_run::survey::Named;
use rustc_hash::FxHashMap;

use super::stretches::Stretch;

/// Each thread's recorded stretches, in order.
pub struct Sampled(FxHashMap<TimelineId, Vec<(u64, u64)>>);

impl Sampled {
    /// `None` if nothing that ends a burst was skipped.
    pub fn of(run: &Run, process: &str, names: &[Named]) -> Result<Option<Self>> {
        let skipped = run.read(&PROFILE, process)?.into_iter().filter(|row| row.skipped.is_some());
        let kinds: Vec<Kind> =
            skipped.filter_map(|row| Some(names.get(row.context.index())?.kind)).collect();
        let mut stretches: FxHashMap<_, Vec<_>> = FxHashMap::default();
        // Skipped tasks may lie anywhere in a stretch.
        if kinds.contains(&Kind::Task) {
            return Ok(Some(Self(stretches)));
        }
        if !kinds.iter().any(|kind| matches!(kind, Kind::Parallel | Kind::Barrier)) {
            return Ok(None);
        }
        for row in run.rows(&ARRIVALS, process)? {
            let arrival = row?.row;
            let period = (arrival.start_ns, arrival.start_ns + arrival.duration_ns);
            stretches.entry(arrival.timeline).or_default().push(period);
        }
        stretches.values_mut().for_each(|all| all.sort_unstable_by_key(|&(_, end_ns)| end_ns));
        Ok(Some(Self(stretches)))
    }

    /// Cuts a thread's bursts down to what lies in those stretches.
    pub fn keep_whole(&self, timeline: TimelineId, bursts: &mut Vec<Stretch>) {
        let stretches = self.0.get(&timeline).map_or(&[][..], Vec::as_slice);
        bursts.retain_mut(|burst| {
            let around =
                stretches.get(stretches.partition_point(|&(_, end_ns)| end_ns < burst.end_ns));
            burst.start_ns = burst.start_ns.max(around.map_or(u64::MAX, |&(start_ns, _)| start_ns));
            burst.start_ns < burst.end_ns
        });
    }
}
