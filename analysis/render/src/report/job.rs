//! What the text report says about a job's ranks together.

use std::collections::BTreeMap;

use laggard_report::across::{Group, Job, Stuck};
use laggard_run::source::call_at;
use laggard_units::{duration, percent};
use laggard_words::{abridge, rank_list, wrap};

const PATH_SITES: usize = 2;
const STUCK_LINES: usize = 6;

/// The efficiency, the critical path, the groups and the clocks.
pub fn overview(job: &Job, all: bool) -> String {
    let mut out = String::new();
    if let Some(it) = &job.efficiency {
        let factors = [it.parallel, it.load_balance, it.serialisation, it.transfer].map(percent);
        let [parallel, balance, serialisation, transfer] = factors;
        out += &wrap(
            "Efficiency     ",
            &format!(
                "{parallel} = load balance {balance} x serialisation {serialisation} x transfer {transfer}"
            ),
        );
    }
    let length_ns: f64 =
        job.critical_path.iter().map(|share| share.compute_ns as f64 + share.mpi_ns as f64).sum();
    for (at, share) in
        job.critical_path.iter().take(if all { usize::MAX } else { PATH_SITES }).enumerate()
    {
        let part = (share.compute_ns as f64 + share.mpi_ns as f64) / length_ns;
        if at == 0 || all || part >= 0.1 {
            let rank = share
                .rank
                .filter(|_| share.compute_ns >= share.mpi_ns)
                .map_or(String::new(), |rank| format!(", mostly rank {rank}"));
            let when = if share.compute_ns >= share.mpi_ns { "before" } else { "inside" };
            let place =
                abridge(&call_at(&share.call, &share.site), if all { usize::MAX } else { 120 });
            out += &wrap(
                if at == 0 { "Critical path  " } else { "               " },
                &format!("{} {when} {place}{rank}", percent(part)),
            );
        }
    }
    let differ = |(first, last): (&Group, &Group)| all || first.lateness_ns > 2 * last.lateness_ns;
    if job.groups.len() > 1 && job.groups.first().zip(job.groups.last()).is_some_and(differ) {
        let groups: Vec<String> = job
            .groups
            .iter()
            .map(|group| format!("{} {}", rank_list(&group.ranks), duration(group.lateness_ns)))
            .collect();
        out += &wrap("Mean lateness  ", &groups.join("; "));
    }
    if let Some(error_ns) = job
        .clocks
        .iter()
        .filter_map(|clock| clock.error_ns)
        .max()
        .filter(|&error_ns| job.clocks.len() > 1 && error_ns > 0)
    {
        out += &wrap(
            "Clocks         ",
            &format!(
                "{} clocks were aligned by the messages, each to within {}",
                job.clocks.len(),
                duration(error_ns)
            ),
        );
    }
    out
}

/// Who waits in which call for whom.
pub fn stuck(job: &Job, all: bool) -> String {
    stuck_lines(job, all).iter().map(|line| wrap("  ", line)).collect()
}

/// Ranks that wait alike share a line.
pub fn stuck_lines(job: &Job, all: bool) -> Vec<String> {
    let mut alike: BTreeMap<_, Vec<&Stuck>> = BTreeMap::new();
    for it in &job.stuck {
        alike
            .entry((it.in_call, &it.waits_for, it.any_source, &it.call, &it.site))
            .or_default()
            .push(it);
    }
    let mut lines: Vec<Vec<&Stuck>> = alike.into_values().collect();
    lines.sort_by_key(|line| (line[0].in_call, line[0].rank));
    let mut out = Vec::from_iter(cycle(&job.stuck).map(|ranks| {
        format!("A deadlock, unless one moves on: {} wait for one another.", rank_list(&ranks))
    }));
    let shown = if all { lines.len() } else { lines.len().min(STUCK_LINES) };
    for line in &lines[..shown] {
        let (first, ranks): (_, Vec<u32>) = (line[0], line.iter().map(|it| it.rank).collect());
        let time = duration(line.iter().map(|it| it.duration_ns).max().unwrap_or(0));
        let place = abridge(&call_at(&first.call, &first.site), 100);
        let whom = match (&first.waits_for[..], first.any_source) {
            ([], false) => String::new(),
            ([], true) => ", waiting for any rank".into(),
            (ranks, _) if first.uncertain => format!(", waiting for some of {}", rank_list(ranks)),
            (ranks, _) => format!(", waiting for {}", rank_list(ranks)),
        };
        out.push(match first.in_call {
            true => format!("{}: {time} in {place}{whom}", rank_list(&ranks)),
            false => format!("{}: outside MPI for {time}, since {place}", rank_list(&ranks)),
        });
    }
    if shown < lines.len() {
        out.push(format!("and {} more; `laggard report --all` lists them", lines.len() - shown));
    }
    out
}

/// Ranks each of which waits for another of them, and none of which could be freed from outside.
fn cycle(stuck: &[Stuck]) -> Option<Vec<u32>> {
    let mut waiting: BTreeMap<u32, &Stuck> =
        stuck.iter().filter(|it| it.in_call && !it.any_source).map(|it| (it.rank, it)).collect();
    loop {
        let ranks: std::collections::BTreeSet<u32> = waiting.keys().copied().collect();
        let wanted: std::collections::BTreeSet<u32> =
            waiting.values().flat_map(|it| it.waits_for.iter().copied()).collect();
        waiting.retain(|rank, it| {
            let inside = it.waits_for.iter().filter(|other| ranks.contains(other)).count();
            wanted.contains(rank) && inside >= if it.uncertain { it.waits_for.len() } else { 1 }
        });
        if waiting.len() == ranks.len() {
            return (ranks.len() > 1).then(|| ranks.into_iter().collect());
        }
    }
}
