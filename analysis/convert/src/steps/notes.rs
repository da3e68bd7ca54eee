//! What the rows cannot say themselves. It goes to standard error, a line for each thing.

use laggard_clocks::Clocks;
use laggard_steps::Doubts;
use laggard_units::duration;
use laggard_words::plural;

/// Each begins with `approximate:`, for scripts.
pub fn doubts(doubts: Doubts) -> Vec<String> {
    let since = doubts.forced_since.unwrap_or_default();
    let forced = format!(
        "from {since} ns on had to be placed before their phases were known to be complete; --exact lifts the limit on memory"
    );
    let all = [
        (doubts.unmatched_messages, "message", "had only one end recorded"),
        (doubts.unmatched_collectives, "collective", "lacked a member"),
        (doubts.lost_partners, "communication", "had an end whose record was lost"),
        (doubts.forced_events, "event", &forced),
        (
            doubts.forced_global,
            "event",
            "got phase numbers and global lateness too early; --exact lifts the limit on memory",
        ),
        (doubts.misordered, "receive", "stayed posted too long to be sure of the matching send"),
        (doubts.cycles, "cycle", "of messages and collectives had to be broken"),
    ];
    let found = all.into_iter().filter(|(count, ..)| *count > 0);
    found
        .map(|(count, noun, what)| format!("approximate: {} {what}", plural(count, noun)))
        .collect()
}

/// Each begins with `clocks:`. One clock needs none.
pub fn clocks(clocks: &Clocks) -> Vec<String> {
    let (domains, mut notes) = (clocks.domains(), Vec::new());
    let mut errors: Vec<u64> = domains.iter().filter_map(|domain| domain.error_ns).collect();
    errors.sort_unstable_by(|one, other| other.cmp(one));
    if let [first, second, ..] = errors[..] {
        let corrected = domains.iter().filter(|at| at.error_ns.is_some() && at.is_corrected());
        let (count, most) =
            (corrected.clone().count(), corrected.map(|at| at.offset_ns.unsigned_abs()).max());
        let by = most.map_or(String::new(), |ns| format!(", by up to {}", duration(ns)));
        let bound = first.saturating_add(second);
        let how = if clocks.slack_ns() == 0 { "at most" } else { "about" };
        notes.push(format!(
            "clocks: corrected {count} of {}{by}; lateness is off by {how} {bound} ns",
            domains.len()
        ));
    }
    if clocks.slack_ns() > 0 {
        let slack = duration(clocks.slack_ns());
        notes.push(format!("clocks: no steady drift explains every message; some still arrive up to {slack} before they are sent"));
    }
    let unknown: Vec<_> = domains.iter().filter(|domain| domain.error_ns.is_none()).collect();
    if let [first, ..] = unknown[..] {
        notes.push(format!(
            "clocks: communication does not bound {} of {}, first rank {}'s, so lateness there is off by an unknown amount",
            unknown.len(), domains.len(), first.first_rank));
    }
    notes
}
