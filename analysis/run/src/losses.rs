//! What a run lacks, because its processes or its files ended early.

use anyhow::Result;
use laggard_dump::tables::{CALL_GAPS, Process, WARNINGS};
use laggard_dump::{Run, UNRECORDED};
use laggard_words::plural;

/// What a run lacks.
pub struct Losses {
    /// Whether it has a process, and all closed their files.
    pub is_complete: bool,
    /// A sentence for each lack.
    pub warnings: Vec<String>,
}

impl Losses {
    /// Call it after reading the run, which may find files that are cut short.
    pub fn of(run: &Run) -> Result<Self> {
        let all = run.processes().len() + run.lost().len();
        let unfinished = all - run.processes().iter().filter(|it| run.has_finished(it)).count();
        let mut warnings = Vec::new();
        let (mut terminated, mut is_staged) = (0, false);
        for process in run.processes().iter().filter(|it| !run.has_finished(it)) {
            let has_written_all = run.process(process)?.0.signal.is_some();
            terminated += usize::from(has_written_all);
            is_staged =
                is_staged || !has_written_all && crate::load::staging(run, process).is_some();
        }
        if unfinished > 0 && terminated == unfinished {
            warnings.push(
                "the run is incomplete: SIGTERM ended it, and everything up to then is kept".into(),
            );
        } else if unfinished > 0 {
            warnings.push(format!(
                "the run is incomplete, so its last second may be missing: {} did not finish (killed, crashed or still running)",
                if all == 1 { "the program".into() } else { format!("{unfinished} of {all} processes") }
            ));
        }
        warnings.extend(run.read(&WARNINGS, UNRECORDED)?.into_iter().map(|row| row.text));
        if is_staged {
            warnings.push(
                "its last seconds are in node-local storage until `laggard repair` has been run on each host".into(),
            );
        }
        if let [first, others @ ..] = &run.cut_files()?[..] {
            let (others, their) = match others.len() {
                0 => (" is".into(), "its"),
                count => (format!(" and {} are", plural(count as u64, "other file")), "their"),
            };
            warnings.push(format!(
                "the run is incomplete: {}{others} cut short, so {their} last rows may be missing",
                first.display()
            ));
        }
        Ok(Self { is_complete: all > 0 && warnings.is_empty(), warnings })
    }
}

/// Whether some table ended early, or some process went unrecorded, for want of room.
pub fn ran_short(run: &Run) -> bool {
    let was_cut = |(row, _): (Process, u32)| row.traced_ns.or(row.communicated_ns).is_some();
    run.has(&WARNINGS, UNRECORDED)
        || run
            .processes()
            .iter()
            .any(|it| run.has(&CALL_GAPS, it) || run.process(it).is_ok_and(was_cut))
}

/// The warning of a command that reads single spans, if some process has only a sample of them.
pub fn sampled_trace<'a>(processes: impl IntoIterator<Item = &'a Process>) -> Option<String> {
    let skipped = processes.into_iter().filter_map(|it| it.skipped).fold(0, u64::saturating_add);
    (skipped > 0).then(|| {
        format!(
            "the trace is a sample: to keep to the budget, {} only counted; --mode trace keeps every event",
            if skipped == 1 { "1 short span was".into() } else { format!("{} were", plural(skipped, "short span")) }
        )
    })
}
