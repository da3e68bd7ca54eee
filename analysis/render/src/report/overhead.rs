//! What Laggard cost the run, and what it left out to cost no more.

use laggard_report::Overview;
use laggard_units::{duration, percent};
use laggard_words::plural;

/// From this share of the run, and this time, the report begins by saying so.
const DISTORTING: f64 = 0.1;
const DISTORTING_NS: f64 = 20e6;

/// What must be read before any finding, if Laggard changed the run's timing.
pub fn distortion(run: &Overview) -> Option<String> {
    let share = run.overhead_share.filter(|&share| share >= DISTORTING)?;
    let added_ns = share * run.duration_ns as f64;
    let advice = match run.has_budget {
        true => "Its events are too short even to count cheaply: try fewer and longer ones",
        false => "`laggard run --mode auto` costs least, without counters or samples",
    };
    (added_ns >= DISTORTING_NS).then(|| {
        format!(
            "Laggard distorted this run: about {} of it, {}, is not the program's, and short events look longer than they are. {advice}.",
            percent(share),
            duration(added_ns as u64)
        )
    })
}

/// Says that the figures marked `~` are estimates.
pub fn thinning(run: &Overview) -> Option<String> {
    (run.skipped > 0).then(|| {
        format!(
            "To keep to its budget, Laggard only counted {}: times marked ~ are estimates. --mode trace keeps every event.",
            plural(run.skipped, "short event")
        )
    })
}

/// A time, marked if it is an estimate.
pub fn marked(time: String, is_estimate: bool) -> String {
    if is_estimate { format!("~{time}") } else { time }
}
