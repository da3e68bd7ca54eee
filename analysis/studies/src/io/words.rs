//! Each finding in words, with its remedy.

use std::sync::Arc;

use laggard_io::diagnosis::{Cause, Diagnosis, Finding};
use laggard_io::hints::Advice;
use laggard_io::{DIRECTIONS, Job};
use laggard_units::{bytes, duration, percent};
use laggard_words::{plural, shorten};
use serde::Serialize;

use super::requests::{Requests, collective};

/// The fields are keys of the JSON.
#[derive(Serialize)]
pub struct Words {
    /// Its name.
    pub cause: &'static str,
    /// What was found.
    pub text: String,
    /// What to try.
    pub remedy: String,
    /// Roughly the most that it cost.
    pub time_s: f64,
    /// The worst first, which is the one that the text describes.
    pub files: Vec<Arc<str>>,
    /// That of the requests in which it shows, if it is in the requests.
    pub interface: Option<&'static str>,
    /// The same: `read` or `write`.
    pub direction: Option<&'static str>,
    /// The rank that moved too much, if that is the cause.
    pub rank: Option<u32>,
    /// The storage target, if one is the cause.
    pub target: Option<u32>,
    /// What was fastest for that file's pattern.
    pub hints: Option<Advice>,
}

/// Seconds as nanoseconds.
pub fn ns(seconds: f64) -> u64 {
    (seconds * 1e9) as u64
}

/// Seconds, as people read them.
pub fn time(seconds: f64) -> String {
    duration(ns(seconds))
}

/// A bandwidth, as people read it.
pub fn rate(bytes_a_second: f64) -> String {
    bytes(bytes_a_second as u64) + "/s"
}

/// As in "`cb_nodes=4` gave 1 GiB/s in 3 runs of ...".
pub fn advice(it: &Advice) -> String {
    let hints = if it.hints.is_empty() { "no hints".into() } else { it.hints.join(" ") };
    format!(
        "{hints}: {} in {} with {}, the best of {}. This job had {}",
        rate(it.bandwidth),
        plural(it.runs as u64, "earlier run"),
        it.pattern,
        plural(it.sets as u64, "set"),
        rate(it.own_bandwidth)
    )
}

fn quoted_name(path: &str) -> String {
    format!("\"{}\"", shorten(path.rsplit('/').next().unwrap_or_default(), 60))
}

/// How the files with most of the bytes were shared, with the pattern's usual name.
pub fn sharing(pattern: &str) -> String {
    let words = match pattern {
        "N-1" => "Most bytes were in files that all ranks share",
        "N-N" => "Most bytes were in a file for each rank",
        "N-M" => "Most bytes were in files that only some ranks use",
        _ => "One process moved most bytes",
    };
    format!("{words} ({pattern}).")
}

pub fn describe(job: &Job, diagnosis: &Diagnosis, finding: &Finding) -> Words {
    let file = finding.files.first().map(|at| &diagnosis.bottlenecks[*at]);
    let factors = file.map_or(&diagnosis.factors, |it| &it.factors);
    let load = file.map_or(diagnosis.server_load, |it| it.server_load).unwrap_or_default();
    let name = file.map_or("the job's files".into(), |it| quoted_name(&it.path));
    let share = |it: Option<f64>| percent(it.unwrap_or(0.0));
    let ranks = plural(factors.processes.into(), "rank");
    let all = bytes(factors.bytes());
    let (mut rank, mut target) = (None, None);

    let (text, remedy): (String, String) = match finding.cause {
        Cause::SlowTarget(at) | Cause::CrowdedTarget(at) => {
            let slow = &diagnosis.slow_targets[at];
            target = Some(slow.target);
            let evidence = format!(
                "its {} took {} each to {}, against {} on the median target.",
                plural(slow.files as u64, "file"),
                time(slow.mean_s),
                slow.direction,
                time(slow.median_s)
            );
            match (finding.cause, slow.target) {
                (Cause::SlowTarget(_), target) => (
                    format!("Storage target {target} was slow: {evidence}"),
                    format!(
                        "striping over other targets (lfs setstripe -o LIST), and telling the \
                        centre about OST {target}, which may be failing or rebuilding"
                    ),
                ),
                (_, target) => (
                    format!(
                        "Storage target {target} got {:.1} times the usual bytes: {evidence}",
                        slow.load
                    ),
                    "striping the files evenly over the targets (lfs setstripe -i -1)".into(),
                ),
            }
        }
        Cause::Imbalance
        | Cause::SmallRequests
        | Cause::Nonconsecutive
        | Cause::Independent
        | Cause::BetweenLayers
        | Cause::Sieving
        | Cause::Volume => {
            let calls = finding.calls.as_ref().expect("these causes are found in calls");
            let times = [diagnosis.io_time_s, diagnosis.storage_time_s];
            let [time_s, storage_s] = file.map_or(times, |it| [it.time_s, it.storage_time_s]);
            let ranks = file.map_or(job.nprocs, |it| it.factors.processes);
            rank = calls.busiest_rank.filter(|_| finding.cause == Cause::Imbalance);
            Requests { name: &name, factors, calls, ranks, time_s, storage_s }.words(finding.cause)
        }
        Cause::Striping => {
            let place =
                match file.and_then(|it| job.layouts.get(&it.file)).map(|it| &it.targets[..]) {
                    Some([only]) => format!("a single stripe, on storage target {only}"),
                    _ => format!("only {}", plural(factors.targets.unwrap_or(0).into(), "stripe")),
                };
            let wanted = (factors.processes / 4).clamp(4, 64).max(2 * factors.targets.unwrap_or(0));
            (
                format!("{name} has {place}, for {all} and {ranks}."),
                format!(
                    "wider striping, before the file is created: lfs setstripe -c {wanted} on its \
                    directory, or the hint striping_factor={wanted}"
                ),
            )
        }
        Cause::Contention => (
            format!(
                "{name} is on every storage target, and still {:.0} ranks share each.",
                factors.ranks_per_target.unwrap_or(0.0)
            ),
            match factors.is_collective() {
                true => "aggregation to a few ranks for each target, with the hints \
                    romio_cb_write=enable and cb_nodes"
                    .into(),
                false => format!(
                    "aggregation to a few ranks for each target, by {}",
                    collective(factors)
                ),
            },
        ),
        Cause::Metadata => {
            let mut text = format!(
                "{} of the time on {name} went to calls that move no data: {} in sum, with {}.",
                share(factors.metadata_share),
                time(factors.metadata_s),
                plural(factors.opens, "open")
            );
            if let Some((path, time_s)) =
                diagnosis.most_metadata.as_ref().filter(|_| file.is_none())
            {
                text += &format!(" The worst was {}, with {}.", quoted_name(path), time(*time_s));
            }
            let remedy = match job.nprocs {
                1 => "aggregation into fewer files, and keeping them open",
                _ => {
                    "aggregation into fewer files, keeping them open, and letting one rank ask for all"
                }
            };
            (text, remedy.into())
        }
        Cause::BusyStorage => (
            format!("The storage servers of {name} had their CPUs {} busy.", share(load.oss_cpu)),
            "another time, or striping over targets of other servers".into(),
        ),
        Cause::BusyMetadata => (
            format!("The metadata server had its CPUs {} busy.", share(load.mds_cpu)),
            "another time, or aggregation into fewer files".into(),
        ),
        Cause::Traffic => {
            let total =
                load.bytes_read.unwrap_or(0).saturating_add(load.bytes_written.unwrap_or(0));
            (
                format!(
                    "Its storage targets moved {}, of which only {all} was its own.",
                    bytes(total)
                ),
                "another time, or striping over quieter targets".into(),
            )
        }
        Cause::Hints => (
            format!("Earlier runs with the access pattern of {name} were faster with other hints."),
            "those hints, given to MPI_File_open or in the file that ROMIO_HINTS names".into(),
        ),
    };
    Words {
        cause: finding.cause.name(),
        text,
        remedy,
        time_s: finding.time_s,
        files: finding.files.iter().map(|at| diagnosis.bottlenecks[*at].path.clone()).collect(),
        interface: finding.calls.map(|it| it.interface.title()),
        direction: finding.calls.map(|it| DIRECTIONS[it.direction]),
        rank,
        target,
        hints: file.and_then(|it| it.hints.clone()).filter(|it| !it.in_use),
    }
}
