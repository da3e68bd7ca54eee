//! Finds the job and the step in which a program ran.

use serde::Serialize;

use super::Row;

/// How far the clocks of a node and of Slurm's controller may differ.
const SLACK_S: i64 = 60;

/// What Slurm knew of a program.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[allow(missing_docs)]
pub struct Match {
    pub job: String,
    /// `None` if no step holds most of the program's time.
    pub step: Option<String>,
    pub user: Option<String>,
    pub account: Option<String>,
    pub partition: Option<String>,
    /// The job's.
    pub state: Option<String>,
    /// The step's, or else the job's.
    pub nodes: Option<u32>,
    /// The same.
    pub node_list: Option<String>,
}

impl Match {
    /// `rows` all have the program's job id. Ids are reused and jobs requeued, so those from
    /// another time do not count. The step is the one that fits the program's period best.
    pub fn find(rows: &[&Row], start: i64, end: i64) -> Option<Self> {
        let period = |row: &Row| (row.start.unwrap_or(start), row.end.unwrap_or(i64::MAX / 2));
        let overlap = |row: &Row| period(row).1.min(end) - period(row).0.max(start);
        let near = || rows.iter().copied().filter(|it| overlap(it) >= -SLACK_S);
        let job = near().filter(|it| it.step.is_none()).max_by_key(|it| overlap(it));
        let misfit = |row: &&Row| {
            // These two last as long as the job, and hold only what no other step does.
            let is_wrapper =
                ["batch", "extern"].iter().position(|it| row.step.as_deref() == Some(it));
            (is_wrapper, period(row).0.abs_diff(start) + period(row).1.abs_diff(end))
        };
        let holds = |row: &&Row| row.start.is_some() && 2 * overlap(row) >= end - start;
        let step = near().filter(|it| it.step.is_some()).filter(holds).min_by_key(misfit);
        let (whole, part) = (job.or(step)?, step.or(job)?);
        Some(Self {
            job: whole.job.clone(),
            step: part.step.clone(),
            user: whole.user.clone(),
            account: whole.account.clone(),
            partition: whole.partition.clone(),
            state: whole.state.clone(),
            nodes: part.nodes.or(whole.nodes),
            node_list: part.node_list.clone().or(whole.node_list.clone()),
        })
    }
}
