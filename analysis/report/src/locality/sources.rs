//! Sums of samples. Sources weigh accesses differently, so they are never added to each other.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use laggard_dump::tables::Traffic;
use laggard_locality::Source;

use super::judge::FEWEST_SAMPLES;
use super::model::{AtLevel, Counts, Latency};
use super::slowdown::Scope;
use crate::add;

/// The samples of one source.
#[derive(Default)]
pub struct Tally {
    pub counts: Counts,
    /// Writes, and those that shared a page, a line and an address.
    pub writes: [u64; 4],
    pub latency: Latency,
    levels: BTreeMap<Option<Arc<str>>, AtLevel>,
    pub places: BTreeMap<Scope, (Counts, Latency)>,
    pub threads: BTreeMap<(u32, u32), Counts>,
    pub nodes: BTreeMap<(u32, u32), u64>,
}

impl Tally {
    /// Most samples first.
    pub fn levels(&self) -> Vec<AtLevel> {
        let mut levels: Vec<AtLevel> = self.levels.values().cloned().collect();
        levels.sort_by_key(|level| Reverse(level.samples));
        levels
    }
}

fn is_hardware(source: &str) -> bool {
    Source::ALL.iter().any(|it| it.is_hardware() && it.name() == source)
}

#[derive(Default)]
pub struct BySource(BTreeMap<Arc<str>, Tally>);

impl BySource {
    pub fn add(&mut self, row: &Traffic, rank: u32, place: Scope) {
        let tally = self.0.entry(row.source.clone()).or_default();
        tally.counts.add(row);
        tally.latency.add(row);
        let writes = [row.writes, row.shared_page, row.shared_line, row.shared_address];
        tally.writes.iter_mut().zip(writes).for_each(|(sum, more)| add(sum, more));
        let (counts, latency) = tally.places.entry(place).or_default();
        counts.add(row);
        latency.add(row);
        row.thread.inspect(|&thread| tally.threads.entry((rank, thread)).or_default().add(row));
        if let Some(nodes) = row.cpu_node.zip(row.page_node) {
            add(tally.nodes.entry(nodes).or_default(), row.samples);
        }
        if is_hardware(&row.source) {
            let level = row.level.as_deref().map(str::to_owned);
            let level = tally
                .levels
                .entry(row.level.clone())
                .or_insert(AtLevel { level, ..AtLevel::default() });
            add(&mut level.samples, row.samples);
            level.latency_cycles.add(row);
        }
    }

    /// Hardware, if it has enough samples for a finding and reached as many threads as any source
    /// did; or else the source with most. With none, the counts are 0 only if a timer was running.
    pub fn best(self, has_timer: bool) -> (Option<String>, Tally) {
        let threads = |tally: &Tally| {
            tally.threads.values().filter(|it| it.samples >= Some(FEWEST_SAMPLES)).count()
        };
        let most_threads = self.0.values().map(threads).max().unwrap_or(0);
        let merit = |(source, tally): &(Arc<str>, Tally)| {
            let is_enough =
                tally.counts.samples >= Some(FEWEST_SAMPLES) && tally.threads.len() >= most_threads;
            (is_hardware(source) && is_enough, tally.counts.samples)
        };
        match self.0.into_iter().max_by_key(merit) {
            Some((source, tally)) => (Some(source.to_string()), tally),
            None if has_timer => {
                (Some("timer".into()), Tally { counts: Counts::ZERO, ..Tally::default() })
            }
            None => (None, Tally::default()),
        }
    }
}
