//! What a job's summary has beside its origins, as the text that is kept with the tables.

use laggard_origins::{Key, Origin};
use serde::{Deserialize, Serialize};

use crate::across::{Job, Summary};

#[derive(Serialize, Deserialize)]
pub struct Totals {
    /// The hash of the names whose ids these use.
    pub names: u64,
    pub jobs: Vec<JobTotals>,
}

#[derive(Serialize, Deserialize)]
pub struct JobTotals {
    job: Job,
    /// These are the job's, and no part of its JSON.
    sent_bytes: u64,
    elapsed_ns: Vec<u64>,
    starts_ns: Vec<u64>,
    site_delay_counts: Vec<(u32, Vec<u64>)>,
    duration_ns: u64,
    is_imported: bool,
    warnings: Vec<String>,
}

impl JobTotals {
    pub fn of(summary: &Summary) -> Self {
        let Summary { job, site_delay_counts, duration_ns, is_imported, warnings, .. } = summary;
        Self {
            job: job.clone(),
            sent_bytes: job.sent_bytes,
            elapsed_ns: job.by_rank.iter().map(|rank| rank.elapsed_ns).collect(),
            starts_ns: job.by_rank.iter().map(|rank| rank.start_ns).collect(),
            site_delay_counts: site_delay_counts.clone(),
            duration_ns: *duration_ns,
            is_imported: *is_imported,
            warnings: warnings.clone(),
        }
    }

    /// Whether it could be that of a job of so many ranks, among so many sites.
    pub fn fits(&self, ranks: u32, sites: usize) -> bool {
        self.job.ranks == ranks
            && self.site_delay_counts.iter().all(|(it, _)| (*it as usize) < sites)
    }

    pub fn with_origins(self, origins: Vec<(Key, Origin)>) -> Summary {
        let Self { mut job, site_delay_counts, duration_ns, is_imported, warnings, .. } = self;
        job.sent_bytes = self.sent_bytes;
        job.by_rank.iter_mut().zip(self.elapsed_ns).for_each(|(rank, ns)| rank.elapsed_ns = ns);
        job.by_rank.iter_mut().zip(self.starts_ns).for_each(|(rank, ns)| rank.start_ns = ns);
        Summary { job, origins, site_delay_counts, duration_ns, is_imported, warnings }
    }
}
