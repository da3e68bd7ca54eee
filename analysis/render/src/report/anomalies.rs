//! What a triggered run found and kept.

use std::fmt::Write;

use laggard_report::long_run::{Incident, Triggered};
use laggard_units::{duration, percent};
use laggard_words::{plural, wrap};

use super::more;

const SHOWN: usize = 3;

pub(super) fn text(it: &Triggered, all: bool, room: usize) -> String {
    let with_rank = it.has_ranks;
    let row = |it: &Incident| {
        let mut words = it.words(with_rank);
        if let Some(state) = &it.state {
            let resource = it.resource.as_ref().map(|name| format!(", {name} overloaded"));
            let _ = write!(words, " (host {state}{})", resource.unwrap_or_default());
        }
        let lead = format!("  {:>8}  ", duration(it.at_ns));
        words += match (it.kept, it.kept_from_start) {
            (false, _) => "; not kept",
            (_, false) => "; only its end was kept",
            _ => "",
        };
        wrap(&lead, &words)
    };
    let mut left = room.saturating_sub(2);
    let fits = |row: &String| left.checked_sub(row.lines().count()).map(|it| left = it).is_some();
    let rows: Vec<String> = match all {
        true => it.incidents.iter().map(row).collect(),
        false => it.incidents.iter().take(SHOWN).map(row).take_while(fits).collect(),
    };
    let title = match it.incidents.len() {
        0 => "No anomalies".into(),
        count => format!("Anomalies{}", more(rows.len(), count)),
    };
    let share = percent(it.kept_spans as f64 / it.spans.max(1) as f64);
    format!("\n{title}: {share} of {} kept\n{}", plural(it.spans, "span"), rows.concat())
}
