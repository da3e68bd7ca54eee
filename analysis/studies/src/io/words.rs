//! Each finding in words, with its remedy.

use std::sync::Arc;

use laggard_io::Job;
use laggard_io::diagnosis::{Cause, Diagnosis, Finding};
use laggard_io::hints::Advice;
use laggard_units::{bytes, duration, percent};
use laggard_words::{plural, shorten};
use serde::Serialize;

const COLLECTIVE: &str = "collective buffering: MPI_File_write_all and MPI_File_read_all, with \
    the hints romio_cb_write=enable and romio_cb_read=enable";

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
    let (requests, all) = (factors.posix.requests, bytes(factors.bytes()));
    let mean = bytes(factors.posix.bytes / requests.max(1));
    let mostly_reads = factors.reads > factors.writes;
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
        Cause::Imbalance => {
            rank = factors.busiest_rank;
            let ranks = if file.is_some() { factors.processes } else { job.nprocs };
            let who = rank.map_or("One rank".into(), |rank| format!("Rank {rank}"));
            let (own, part) = (bytes(factors.busiest_bytes), share(factors.busiest_share));
            let remedy = match factors.collective_share {
                Some(share) if share > 0.0 => {
                    "more aggregators for collective buffering (the hint cb_nodes). On Lustre \
                    their number follows the stripe count"
                }
                _ => "giving every rank its part of the data, with collective MPI-IO calls",
            };
            (
                format!("{who}, of {ranks}, moved {part} of the bytes of {name}: {own}."),
                remedy.into(),
            )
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
            match factors.collective_share {
                Some(0.5..) => "aggregation to a few ranks for each target, with the hints \
                    romio_cb_write=enable and cb_nodes"
                    .into(),
                _ => format!("aggregation to a few ranks for each target, by {COLLECTIVE}"),
            },
        ),
        Cause::SmallRequests => (
            format!(
                "The {requests} requests to {name} were small: {mean} on average, and {} at most 1 KiB.",
                share(factors.small_share)
            ),
            match factors.bytes().checked_div(factors.opens) {
                // No request can be larger than its file.
                Some(each) if each < 64 << 10 && requests / factors.opens < 4 => format!(
                    "aggregation into fewer files, and keeping them open: each open moved only {}",
                    bytes(each)
                ),
                _ if mostly_reads => {
                    "read-ahead: reading 1 MiB or more at once, or through a buffer (setvbuf)"
                        .into()
                }
                _ => "aggregation: writing 1 MiB or more at once, or through a buffer (setvbuf)"
                    .into(),
            },
        ),
        Cause::Nonconsecutive => (
            format!(
                "{} of the requests to {name} did not begin where the one before ended.",
                share(factors.nonconsecutive_share)
            ),
            match mostly_reads {
                true => {
                    "reading in order, so that read-ahead works; or announcing the reads with \
                    posix_fadvise, or data sieving (the hint romio_ds_read=enable)"
                }
                false => {
                    "aggregation: sorting and merging the writes, as collective buffering does"
                }
            }
            .into(),
        ),
        Cause::Independent => (
            format!("{ranks} each made their own requests to {name}, of {mean} on average."),
            COLLECTIVE.into(),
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
        rank,
        target,
        hints: file.and_then(|it| it.hints.clone()).filter(|it| !it.in_use),
    }
}
