//! The totals of a job, or of the centre's files.

use laggard_io::slurm::Match;
use laggard_io::{Job, Summary, lmt};
use serde::Serialize;

use super::Centre;

/// The fields are the keys of the JSON. Each is `None` if its input was not given.
#[derive(Serialize)]
pub struct Totals {
    /// All that was read of it.
    #[serde(skip)]
    pub job: Option<Job>,
    /// Its sums, by interface.
    #[serde(flatten)]
    pub summary: Option<Summary>,
    /// What Slurm knew of it.
    pub slurm: Option<Match>,
    /// The jobs in the output of `sacct`.
    pub sacct_jobs: Option<usize>,
    /// The sums of LMT's counters.
    pub lmt: Option<lmt::Totals>,
}

impl Totals {
    /// The job's notes say why, if Slurm's records lack it.
    pub fn of(mut job: Option<Job>, centre: Centre) -> Self {
        Self {
            slurm: job.as_mut().and_then(|job| centre.find_job(job)),
            summary: job.as_ref().map(Summary::of),
            sacct_jobs: Some(centre.slurm.len()).filter(|it| *it > 0),
            lmt: centre.lmt.map(|(_, totals)| totals),
            job,
        }
    }
}
