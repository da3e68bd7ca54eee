//! What limits the results across ranks, in words.

use std::collections::BTreeMap;

use laggard_origins::Unmatched;
use laggard_units::duration;
use laggard_words::{plural, rank_list};

use super::Job;
use super::summary::Member;

pub(super) fn warnings(members: &[Member], job: &Job, unmatched: &Unmatched) -> Vec<String> {
    let mut warnings = Vec::new();
    let those = |wanted: fn(&Member) -> bool| -> Vec<u32> {
        members.iter().filter(|it| wanted(it)).map(|it| it.rank).collect()
    };
    if !job.missing_ranks.is_empty() {
        warnings.push(format!(
            "{} of {} left no data, so waiting for them is blamed on nobody; they were killed at once, or the settings or the run directory did not reach their host",
            rank_list(&job.missing_ranks),
            job.ranks
        ));
    }
    if let Some(damage) = members.iter().find_map(|it| it.damage.as_ref()) {
        warnings.push(format!(
            "later calls of {} are missing, and waiting for them is blamed on nobody: {damage}",
            rank_list(&job.damaged_ranks)
        ));
    }
    let (unfinished, cut) =
        (those(|rank| !rank.is_complete), those(|rank| rank.communicated_ns.is_some()));
    if !unfinished.is_empty() && unfinished.len() < members.len() {
        warnings.push(format!(
            "{} did not finish; calls since the last flush are missing",
            rank_list(&unfinished)
        ));
    }
    if let Some(first_ns) = members.iter().filter_map(|rank| rank.communicated_ns).min() {
        warnings.push(format!(
            "MPI calls of {} were written only for the first {}, so later waits have no origin; LAGGARD_DISK_SHARE, LAGGARD_COMMUNICATION_LIMIT or a full disk ended them",
            rank_list(&cut),
            duration(if job.is_hurried { first_ns } else { first_ns.min(job.elapsed_ns) })
        ));
    }
    if job.lost > 0 {
        warnings.push(format!(
            "the records of {} were dropped; only waits for those have no origin",
            plural(job.lost, "MPI operation")
        ));
    }
    if unmatched.excess > 0 {
        warnings.push(format!(
            "too many messages were under way at once, so waits for {} have no origin",
            plural(unmatched.excess, "operation")
        ));
    }
    // What a job has under way where its calls end, or a window does, is no fault.
    if unfinished.len() < job.ranks as usize && !job.is_cut && job.covered_ns.is_none() {
        if let Some(example) = unmatched.example {
            let (from, to, tag) = (example.sender, example.receiver, example.tag);
            warnings.push(format!(
                "{} unmatched, such as one from rank {from} to rank {to} with tag {tag}; waits for those have no origin",
                plural(job.unmatched_messages, "message")
            ));
        }
        if job.unmatched_collectives > 0 {
            warnings.push(format!(
                "{} lacked a member's record; waiting for that member has no origin",
                plural(job.unmatched_collectives, "collective")
            ));
        }
    }
    let unknown: Vec<u32> = job
        .clocks
        .iter()
        .filter(|clock| clock.error_ns.is_none())
        .flat_map(|clock| clock.ranks.iter().copied())
        .collect();
    if !unknown.is_empty() {
        warnings.push(format!("too few messages went both ways to set the clock of {}, so waits between those and the rest are blamed on nobody", rank_list(&unknown)));
    }

    let mut hosts: BTreeMap<&str, (u64, u64)> = BTreeMap::new();
    members.iter().for_each(|it| hosts.entry(&it.host).or_insert((it.cpus.unwrap_or(0), 0)).1 += 1);
    if let Some((cpus, ranks)) = hosts.into_values().max_by_key(|(_, ranks)| *ranks)
        && (1..ranks).contains(&cpus)
    {
        warnings.push(format!(
            "{ranks} ranks shared {}, so some were late just from taking turns",
            plural(cpus, "CPU")
        ));
    }
    warnings
}
