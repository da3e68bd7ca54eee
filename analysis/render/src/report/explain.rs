//! One finding in words: what was lost and where, what that cost, and what to try.

use laggard_report::{Evidence, Finding, Function, Loss, Report};
use laggard_run::source::{call_at, describe};
use laggard_units::{bytes, duration, percent};
use laggard_words::{abridge, plural, tail, wrap};

use super::{late, locality};

const FUNCTIONS: usize = 3;
/// From this size a message takes longer to copy than to start.
const LARGE_BYTES: u64 = 64 << 10;
/// Time in the kernel is told as faults if there is at most this much for each.
const SLOWEST_FAULT_NS: u64 = 20_000;

/// The advice for other time there.
pub(super) const FOR_THE_KERNEL: &str =
    "`laggard run --io` if it is for files; otherwise reusing large arrays, or `strace -c`";

/// A sentence, and labelled lines that support it.
pub struct Words {
    pub headline: String,
    pub facts: Vec<(&'static str, String)>,
}

impl Words {
    pub fn text(&self) -> String {
        let facts = self.facts.iter().map(|(label, fact)| wrap(&format!("  {label:<11}"), fact));
        wrap("", &self.headline) + &facts.collect::<String>()
    }
}

/// A finding's functions as a fact. Time beyond the peers' has a plus.
pub(super) fn functions(finding: &Finding) -> Option<(&'static str, String)> {
    let sign = if finding.kind == Loss::Imbalance { "+" } else { "" };
    let function = |Function { name, file, line, ns, .. }: &Function| {
        let place = describe(Some(name), file.as_deref(), *line).unwrap_or_default();
        format!("{} {sign}{}", abridge(&place, 90), duration(*ns))
    };
    let named: Vec<String> = finding.functions.iter().take(FUNCTIONS).map(function).collect();
    let unnamed = match finding.evidence {
        Evidence::Kernel { kernel_ns, faults, .. } if !is_faulting(kernel_ns, faults) => {
            "unknown: the kernel's own code is not sampled"
        }
        Evidence::Gaps { serial_ns, asleep_ns, .. } if asleep_ns > serial_ns / 2 => {
            "unknown: a thread is not sampled while it sleeps"
        }
        _ => "too few samples to tell",
    };
    match &named[..] {
        [] => finding.lacks_samples.then(|| ("Functions", unnamed.into())),
        _ => Some(("Functions", named.join("; "))),
    }
}

pub fn explain(report: &Report, finding: &Finding) -> Words {
    let site = abridge(finding.site.as_deref().unwrap_or("an unknown site"), 100);
    let (headline, advice) = match finding.evidence {
        Evidence::Late { ref origins } => {
            return late::explain(
                report,
                finding,
                &laggard_report::Late::of(&report.origins, origins),
            );
        }
        Evidence::Memory { object, problem } => {
            return locality::explain(&report.locality[object], problem);
        }
        Evidence::Uneven { threads, busy_ns, idlest, least_ns } => (
            format!(
                "Thread {} was busy for {} while others idled: of the {threads} that worked beside one another, thread {idlest} had only {} of work.",
                finding.thread.unwrap_or(0),
                duration(busy_ns),
                duration(least_ns)
            ),
            "moving work from the busiest thread to the others",
        ),
        Evidence::Gaps { serial_ns, asleep_ns, threads } if asleep_ns > serial_ns / 2 => (
            format!(
                "Serial code slept or waited for {} of its {}, while {} idled.",
                duration(asleep_ns),
                duration(serial_ns),
                plural(threads - 1, "thread")
            ),
            "`laggard run --io`, which names files if it waits for those; and overlapping the wait with work",
        ),
        Evidence::Chunks { runtime_share } => (
            format!(
                "The OpenMP runtime took {} of the threads' time between their barriers, most in {site}.",
                percent(runtime_share)
            ),
            "larger chunks or schedule(static), if a loop is handed out in small ones; otherwise fewer locks and calls to the runtime",
        ),
        Evidence::Gaps { serial_ns, threads, .. } => {
            let before = finding
                .site
                .as_ref()
                .map_or(String::new(), |_| format!(", most of it before {site}"));
            (
                format!(
                    "Serial code ran for {} while {} idled{before}.",
                    duration(serial_ns),
                    plural(threads - 1, "thread")
                ),
                "running that code on all threads, or running it less often",
            )
        }
        Evidence::Chain { wait_share } => (
            format!(
                "Ranks work in turn, as in a pipeline: they spent {} of their time waiting for others that had no more work. Most of the chain lies before {site}.",
                percent(wait_share)
            ),
            "overlapping its stages, as by passing the work on in smaller pieces",
        ),
        Evidence::Ordered { wait_share } => (
            format!(
                "Threads spent {} of their time waiting while ordered sections ran in turn, most at {site}.",
                percent(wait_share)
            ),
            "moving work out of the ordered sections",
        ),
        Evidence::Spinning { wait_share } => (
            format!(
                "Threads spent {} of their time spinning in loops that only wait for one another, most in {site}.",
                percent(wait_share)
            ),
            "smaller pieces of work between those waits, or other work for meanwhile",
        ),
        Evidence::NarrowGraph { parallelism, threads, critical_share, creates_tasks } => (
            format!(
                "The tasks can keep only {parallelism:.1} of {threads} threads busy. {} of their critical path is in {site}.",
                percent(critical_share)
            ),
            match creates_tasks {
                true => {
                    "larger tasks, or creating them in parallel: that is the code that creates them"
                }
                false => "smaller tasks there, or fewer waits and dependences",
            },
        ),
        Evidence::FewTasks { idle_share } => (
            format!(
                "Threads were idle for {} of the time while tasks ran. The tasks may be too few to share evenly, or exclude each other, as by `mutexinoutset`.",
                percent(idle_share)
            ),
            "more, smaller tasks",
        ),
        Evidence::Calls { ref call, inside_ns, bytes, bytes_per_second } => {
            calls(finding.kind, &call_at(call, &site), inside_ns, bytes.zip(bytes_per_second))
        }
        Evidence::Contention { wait_share, ref holder } => {
            let held = holder
                .as_ref()
                .map_or(String::new(), |it| format!(", held at {}", abridge(it, 80)));
            (
                format!(
                    "Threads spent {} of their time waiting for locks, most at {site}{held}.",
                    percent(wait_share)
                ),
                "holding the lock for less time, or a reduction or atomic instead",
            )
        }
        Evidence::Forks { regions, each_ns } => (
            format!(
                "Starting and waking threads took {} in each of {}, most often {site}.",
                duration(each_ns),
                plural(regions, "parallel region")
            ),
            "fewer, longer parallel regions with fewer barriers, and a core for each thread",
        ),
        Evidence::SmallTasks { tasks, each_ns } => (
            format!(
                "The tasks are too small: {} take about {} each, which is little beside creating and scheduling one. Most come from {site}.",
                plural(tasks, "task"),
                duration(each_ns)
            ),
            "a cut-off, `final`, or more work in each",
        ),
        Evidence::Kernel { kernel_ns, faults, is_repeated } => {
            kernel(kernel_ns, faults, is_repeated, report.run.threads > Some(1))
        }
        Evidence::Files { time_share } => (
            format!(
                "I/O took {} of the threads' time, most on {}.",
                percent(time_share),
                tail(finding.site.as_deref().unwrap_or_default(), 80)
            ),
            "`laggard io diagnose`, which says why it is slow; or overlapping it with work",
        ),
        Evidence::SharedCpus { time_share, is_in_mpi } => (
            format!(
                "Threads were preempted for {} of their time{}: something else had their CPUs.",
                percent(time_share),
                if is_in_mpi { ", mostly inside MPI" } else { "" }
            ),
            match !report.mpi.is_empty() && report.run.threads > Some(1) {
                true => {
                    "a core for each thread. A launcher may bind a whole rank to one, unless given `--map-by slot:PE=THREADS` or `--cpus-per-task`"
                }
                false => {
                    "a core for each thread and rank, bound to it; a threaded BLAS starts threads of its own, which OMP_NUM_THREADS limits"
                }
            },
        ),
    };
    let saving = finding.cost_ns.zip(finding.cost_share).map(|(ns, share)| {
        (
            "Cost",
            format!("mending it would save up to {}, {} of the run", duration(ns), percent(share)),
        )
    });
    Words {
        headline,
        facts: functions(finding)
            .into_iter()
            .chain(saving)
            .chain([("Try", advice.into())])
            .collect(),
    }
}

/// `messages` is their mean size and their rate.
fn calls(
    kind: Loss,
    place: &str,
    inside_ns: u64,
    messages: Option<(u64, u64)>,
) -> (String, &'static str) {
    let most = format!("longest in {place}: {}", duration(inside_ns));
    match messages {
        _ if kind == Loss::Io => (
            format!("MPI-IO holds the job up, {most}."),
            "`laggard run --io` and `laggard io diagnose`, which says why it is slow",
        ),
        _ if place.starts_with("MPI_Win_") => (
            match has_unseen_partners(place) {
                true => format!(
                    "One-sided MPI holds the job up, {most}. Whom the ranks waited for there cannot be seen."
                ),
                false => format!("One-sided MPI holds the job up, {most}."),
            },
            "fewer epochs, and making sure that the targets enter MPI",
        ),
        Some((size, rate)) => (
            format!(
                "Moving messages holds the job up, {most}. They have {} on average, and a rank moves {}/s.",
                bytes(size),
                bytes(rate)
            ),
            match size >= LARGE_BYTES {
                true => "sending less data, or overlapping the messages with work",
                false => "fewer, larger messages: these are too small for their size to matter",
            },
        ),
        None => (
            format!("MPI itself holds the job up after all ranks have come, {most}."),
            match place.to_lowercase().split(' ').next().is_some_and(|call| call.contains("reduce"))
            {
                true => "fewer such calls, as by combining reductions; or their non-blocking forms",
                false => "fewer such calls, or less data in them; or their non-blocking forms",
            },
        ),
    }
}

/// Whether a text begins with a one-sided call that has every rank for its target, and so no partner.
pub(super) fn has_unseen_partners(call: &str) -> bool {
    call.split(' ').next().is_some_and(|it| it.starts_with("MPI_Win_") && it.ends_with("_all"))
}

fn is_faulting(kernel_ns: u64, faults: u64) -> bool {
    kernel_ns / faults.max(1) <= SLOWEST_FAULT_NS
}

fn kernel(
    kernel_ns: u64,
    faults: u64,
    is_repeated: bool,
    has_teams: bool,
) -> (String, &'static str) {
    let (time, count) = (duration(kernel_ns) + " over all threads", plural(faults, "fault"));
    match (is_faulting(kernel_ns, faults), is_repeated) {
        (true, true) => (
            format!(
                "Page faults took {time}: memory is given back and faulted in again, in {count}."
            ),
            "keeping that memory; with malloc, MALLOC_TRIM_THRESHOLD_=4000000000 and MALLOC_MMAP_MAX_=0 do so, but the process then stays larger",
        ),
        (true, false) => (
            format!(
                "Page faults took {time}, in {count}, mostly on memory that was used for the first time."
            ),
            match has_teams {
                true => "allocating no more than is used, or touching that memory on all threads",
                false => "allocating no more than is used; huge pages help only with large arrays",
            },
        ),
        (false, _) => (
            format!("The kernel took {time}, in system calls or in faults on huge pages."),
            FOR_THE_KERNEL,
        ),
    }
}
