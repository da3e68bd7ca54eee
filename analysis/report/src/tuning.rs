//! What `--tune` did to a run's files, and what that gained.

use std::collections::BTreeMap;
use std::sync::Arc;

use laggard_dump::tables::IoFile;
use serde::Serialize;

/// What was done to one file.
#[derive(Clone, Default, Serialize)]
pub struct Tuned {
    /// As it was recorded.
    pub path: String,
    /// The reads during which the kernel was asked to read ahead. It is 0 where `hints` has any.
    pub reads_ahead: u64,
    /// Those that were added to its opening.
    pub hints: Vec<String>,
    /// An estimate, for the process that gained most or took longest. It is negative for a loss.
    pub saved_ns: Option<i64>,
}

#[derive(Default)]
struct Sum {
    tuned: Tuned,
    bytes: f64,
    longest_ns: u64,
    untuned_bandwidth: Option<f64>,
}

/// By path and interface.
#[derive(Default)]
pub struct Tuning(BTreeMap<(Arc<str>, Arc<str>), Sum>);

impl Tuning {
    pub fn add(&mut self, row: &IoFile) {
        if row.reads_ahead.is_none() && row.added_hints.is_none() {
            return;
        }
        let sum = self.0.entry((row.path.clone(), row.interface.clone())).or_default();
        crate::add(&mut sum.tuned.reads_ahead, row.reads_ahead.unwrap_or(0));
        sum.tuned.saved_ns = sum.tuned.saved_ns.max(row.saved_ns);
        sum.tuned.hints =
            row.added_hints.iter().flat_map(|it| it.lines()).map(Into::into).collect();
        sum.bytes += row.bytes_read as f64 + row.bytes_written as f64;
        let time_ns =
            [row.read_ns, row.write_ns, row.metadata_ns].into_iter().fold(0, u64::saturating_add);
        sum.longest_ns = sum.longest_ns.max(time_ns);
        sum.untuned_bandwidth = row.untuned_bandwidth;
    }

    /// The largest gains and losses first.
    pub fn finish(self, most: usize) -> Vec<Tuned> {
        let tuned = |((path, _), sum): ((Arc<str>, _), Sum)| {
            let by_hints = sum
                .untuned_bandwidth
                .map(|it| (sum.bytes / it * 1e9 - sum.longest_ns as f64) as i64);
            Tuned { path: path.to_string(), saved_ns: by_hints.or(sum.tuned.saved_ns), ..sum.tuned }
        };
        let mut all: Vec<_> = self.0.into_iter().map(tuned).collect();
        all.sort_by_key(|it| std::cmp::Reverse(it.saved_ns.map(i64::unsigned_abs)));
        all.truncate(most);
        all
    }
}
