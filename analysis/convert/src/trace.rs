//! Another tool's trace, as the commands that read one need it.

use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use laggard_analysts::Analyst;
use laggard_clocks::{Clocks, Estimator, Layout};
use laggard_formats::otf2::{self, Trace};
use laggard_formats::{Event, Outline, Pattern, Skipped};
use laggard_progress::Progress;
use laggard_words::plural;

/// The subcommand that a program which reads traces must pass to [`decode`], with its one argument.
/// OTF2's library may crash on a damaged trace, so it runs in a second process of that program.
pub const DECODE: &str = "decode-otf2";

/// What that second process does.
pub fn decode(anchor: &Path) -> ExitCode {
    if otf2::decode(anchor) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

pub(crate) fn open(anchor: &Path) -> Result<Trace> {
    let _progress = Progress::start("decoding the trace", None);
    let mut helper = Command::new(std::env::current_exe().context("cannot find laggard itself")?);
    Trace::open(anchor, helper.args([DECODE, "--"]))
        .with_context(|| format!("cannot read {}", anchor.display()))
}

/// What the trace holds that is not read, or lacks. Steps and a report are changed by different things.
pub(crate) fn warnings(outline: &Outline, is_for_steps: bool) -> Vec<String> {
    use Skipped::*;
    let matters = |what: &Skipped| match what {
        OpenReceives | OpenCollectives | EmptyExchanges => true,
        CallsOfThreads => is_for_steps,
        Devices | OneSided | Tasks | ThreadWaits | CallingContexts | Teamless | Pauses => {
            !is_for_steps
        }
    };
    let skipped = outline.skipped.iter().filter(|(what, _)| matters(what));
    let mut warnings: Vec<_> = skipped.map(|(what, count)| warning(*what, *count)).collect();
    if let [first, ..] = outline.short_processes[..] {
        let ranks = plural(outline.short_processes.len() as u64, "rank");
        warnings.push(format!(
            "{ranks}, first rank {first}, had fewer records than the trace's definitions say"
        ));
    }
    warnings
}

fn warning(what: Skipped, count: u64) -> String {
    let (before, noun, after) = match what {
        Skipped::Devices => {
            ("skipped", "accelerator stream", ", so waiting for a device counts as work")
        }
        Skipped::OneSided => {
            ("skipped", "one-sided record", ", so a wait in such a call is blamed on nobody")
        }
        Skipped::Tasks => (
            "skipped the dependences of",
            "OpenMP task",
            "; each counts as work of the thread that ran it",
        ),
        Skipped::ThreadWaits => (
            "skipped who held or ended what in",
            "wait",
            " for a lock or a thread; outside OpenMP, such a wait counts as work",
        ),
        Skipped::CallingContexts => (
            "skipped",
            "record",
            " of sampling or unwinding; functions that only those name are missing, with their messages",
        ),
        Skipped::Pauses => (
            "the tracer was switched off",
            "time",
            ", and what happened then counts as work; later messages may be paired wrongly",
        ),
        Skipped::Teamless => (
            "the trace has no team for",
            "part",
            " of OpenMP's parallel regions, so waiting in them is blamed on nobody",
        ),
        Skipped::OpenReceives => {
            ("the trace does not say how", "posted receive", " ended, as is usual with EZTrace")
        }
        Skipped::OpenCollectives => (
            "the trace does not complete",
            "non-blocking collective",
            " on the thread that began it, so later collectives may be paired wrongly",
        ),
        Skipped::EmptyExchanges => {
            ("the trace has no messages for", "call", " of MPI_Sendrecv, as is usual with EZTrace")
        }
        Skipped::CallsOfThreads => (
            "only each rank's main thread was read, and not",
            "MPI event",
            " of other threads; `laggard import` reads all",
        ),
    };
    format!("{before} {}{after}", plural(count, noun))
}

/// Estimates the clocks, and leaves the trace at its start.
pub(crate) fn clocks(trace: &mut Trace) -> Result<Clocks> {
    let _progress = Progress::start("comparing clocks", None);
    let hosts = Vec::from_iter(trace.outline().processes.iter().map(|it| it.host.clone()));
    let clocks =
        laggard_clocks::estimate(
            &Analyst::alone(),
            Layout::of_trace(hosts.iter().take(trace.ranks() as usize)),
            |estimator| {
                trace.rewind();
                let mut ranks = vec![Calls::default(); trace.ranks() as usize];
                estimator.pull(|estimator, rank| {
                    anyhow::Ok(trace.read(rank, 16, |event| {
                        ranks[rank as usize].push(rank, event, estimator)
                    })?)
                })
            },
        )?;
    trace.rewind();
    Ok(clocks)
}

/// A rank's open calls. What they did waits for their exits.
#[derive(Clone, Default)]
struct Calls {
    /// Each one's entry, and where its events start.
    open: Vec<(i64, usize)>,
    events: Vec<Event>,
}

impl Calls {
    fn push(&mut self, rank: u32, event: Event, estimator: &mut Estimator) {
        match event {
            Event::Enter(_, enter) => self.open.push((enter, self.events.len())),
            Event::Leave(exit) => {
                let Some((enter, first)) = self.open.pop() else { return };
                for event in self.events.drain(first..) {
                    feed(estimator, rank, event, enter, exit);
                }
            }
            Event::Send(..) | Event::Receive(..) | Event::Collective(..)
                if !self.open.is_empty() =>
            {
                self.events.push(event)
            }
            _ => {}
        }
    }
}

fn feed(estimator: &mut Estimator, rank: u32, event: Event, enter: i64, exit: i64) {
    estimator.cover(rank, enter);
    estimator.cover(rank, exit);
    match event {
        Event::Send(to, ..) => estimator.send(rank, to, enter),
        Event::Receive(from, ..) => estimator.receive(rank, from, exit),
        Event::Collective(Pattern::Synchronise, communicator, size, None) => {
            estimator.synchronise(rank, communicator, size, enter, exit)
        }
        Event::Collective(_, communicator, ..) => estimator.skip_collectives(rank, communicator, 1),
        _ => {}
    }
}
