//! Another tool's trace, as the commands that read one need it.

use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use laggard_analysts::Analyst;
use laggard_clocks::{Clocks, Estimator, Layout};
use laggard_formats::otf2::{self, Trace};
use laggard_formats::{Event, Outline, Pattern};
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

/// What the trace holds that is not read, or lacks.
pub(crate) fn warnings(outline: &Outline) -> Vec<String> {
    let mut warnings = Vec::new();
    if outline.other_threads > 0 {
        let threads = plural(outline.other_threads, "other thread");
        warnings.push(format!("only each rank's main thread was read, and not {threads}"));
    }
    if outline.open_receives > 0 {
        let receives = plural(outline.open_receives, "posted receive");
        warnings
            .push(format!("the trace does not say how {receives} ended, as is usual with EZTrace"));
    }
    if outline.empty_exchanges > 0 {
        let calls = plural(outline.empty_exchanges, "call");
        warnings.push(format!(
            "the trace has no messages for {calls} of MPI_Sendrecv, as is usual with EZTrace"
        ));
    }
    if let [first, ..] = outline.short_ranks[..] {
        let ranks = plural(outline.short_ranks.len() as u64, "rank");
        warnings.push(format!(
            "{ranks}, first rank {first}, had fewer records than the trace's definitions say"
        ));
    }
    warnings
}

/// Estimates the clocks, and leaves the trace at its start.
pub(crate) fn clocks(trace: &mut Trace) -> Result<Clocks> {
    let _progress = Progress::start("comparing clocks", None);
    let clocks =
        laggard_clocks::estimate(
            &Analyst::alone(),
            Layout::of_trace(&trace.outline().hosts),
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
        Event::Collective(Pattern::Synchronise, communicator, size) => {
            estimator.synchronise(rank, communicator, size, enter, exit)
        }
        Event::Collective(_, communicator, _) => estimator.skip_collectives(rank, communicator, 1),
        _ => {}
    }
}
