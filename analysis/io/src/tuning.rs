//! Which hints a tuned run gives to files of one access pattern, from the runs before it.

use std::collections::BTreeMap;

use crate::hints::{Trial, WITH_GAPS};
use crate::quantile;

/// Each sizes a buffer, or spreads the same work over other ranks. None changes what is written, when that can be
/// seen, or whether the file is locked.
const COLLECTIVE: [&[&str]; 6] = [
    &["cb_buffer_size=4194304"],
    &["cb_config_list=*:*"],
    &["cb_buffer_size=4194304", "cb_config_list=*:*"],
    &["cb_buffer_size=1048576"],
    &["cb_buffer_size=1048576", "cb_config_list=*:*"],
    &["cb_buffer_size=67108864"],
];
const INDEPENDENT_READS: [&[&str]; 2] =
    [&["ind_rd_buffer_size=16777216"], &["ind_rd_buffer_size=1048576"]];
/// Trying ends once it has lost, in all, this many times an untuned run's time on the file.
const BUDGET: f64 = 1.0;
/// Hints are kept only if they are this much faster than none.
const WORTH: f64 = 1.03;

/// What the next run gives.
#[derive(Debug, PartialEq)]
pub struct Choice {
    /// Each `key=value`. There may be none.
    pub hints: &'static [&'static str],
    /// The median without any, in bytes a second.
    pub untuned_bandwidth: Option<f64>,
}

/// ROMIO fills the gaps of a new file with whatever its buffer held, which depends on the hints. So there are none for
/// writes that have gaps, and none for independent ones, whose buffer serves only for that.
fn sets_for(pattern: &str) -> &'static [&'static [&'static str]] {
    match pattern.starts_with("collective") {
        true if !pattern.ends_with(WITH_GAPS) => &COLLECTIVE,
        false if pattern.contains("reads") => &INDEPENDENT_READS,
        _ => &[],
    }
}

impl Choice {
    /// From the trials of one pattern. Each set of hints is tried once, and the best median is kept after that.
    pub fn after(pattern: &str, trials: &[&Trial]) -> Self {
        let sets = sets_for(pattern);
        // The first run has no hints of ours, so one that every run has is the program's.
        let is_everywhere = |line: &str| {
            trials
                .iter()
                .all(|it| it.hints.iter().flat_map(|all| all.lines()).any(|own| own == line))
        };
        let ours: Vec<&str> = sets.concat().into_iter().filter(|it| !is_everywhere(it)).collect();
        let is_ours = |line: &&str| ours.contains(line);
        let mut tried = BTreeMap::<Vec<&str>, Vec<f64>>::new();
        for trial in trials {
            let lines = trial.hints.as_deref().unwrap_or_default().lines();
            tried.entry(lines.filter(is_ours).collect()).or_default().push(trial.bandwidth);
        }
        let median = |set: &[&str]| tried.get(set).map(|it| quantile(it.iter().copied(), 0.5));
        let untuned_bandwidth = median(&[]);
        let Some(untuned) = untuned_bandwidth else {
            return Self { hints: &[], untuned_bandwidth };
        };

        let lost: f64 =
            sets.iter().filter_map(|it| median(it)).map(|it| (untuned / it - 1.0).max(0.0)).sum();
        // A set that the program's own hints override would never show as tried.
        let is_overridden = |hint: &&str| {
            let has_key = |line: &str| line.split('=').next() == hint.split('=').next();
            let mut lines =
                trials.iter().flat_map(|it| it.hints.as_deref().unwrap_or_default().lines());
            lines.any(|line| has_key(line) && !is_ours(&line))
        };
        let untried = sets.iter().find(|it| median(it).is_none() && !it.iter().any(is_overridden));
        if let Some(hints) = untried.filter(|_| lost < BUDGET) {
            return Self { hints, untuned_bandwidth };
        }
        let better = sets
            .iter()
            .filter_map(|it| Some((*it, median(it).filter(|it| *it > WORTH * untuned)?)));
        Self {
            hints: better.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(&[], |it| it.0),
            untuned_bandwidth,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The hints of twenty runs in a row, given each set's bandwidth.
    fn runs(bandwidth: impl Fn(&[&str]) -> f64) -> Vec<&'static [&'static str]> {
        let mut trials = Vec::new();
        let run = |number: usize| {
            let hints = Choice::after("collective writes", &Vec::from_iter(&trials)).hints;
            let (job, pattern) = (number.to_string().into(), "".into());
            trials.push(Trial {
                job,
                pattern,
                hints: Some(hints.join("\n").into()),
                bandwidth: bandwidth(hints),
            });
            hints
        };
        (0..20).map(run).collect()
    }

    #[test]
    fn each_set_is_tried_once_and_the_best_is_kept() {
        for best in COLLECTIVE {
            let all = runs(|hints| if hints == best { 2.0 } else { 1.0 });
            assert_eq!(std::collections::BTreeSet::from_iter(&all[..7]).len(), 7);
            assert!(all[7..].iter().all(|it| *it == best));
        }
    }

    #[test]
    fn hints_that_gain_nothing_are_dropped_and_losses_end_the_trying() {
        assert!(runs(|hints| 1.0 + 0.01 * hints.len() as f64)[7..].iter().all(|it| it.is_empty()));
        assert!(
            runs(|hints| if hints.is_empty() { 3.0 } else { 1.0 })[2..]
                .iter()
                .all(|it| it.is_empty())
        );
    }
}
