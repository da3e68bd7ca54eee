//! Loops that choose a policy: starting that, its warnings, and writing the trials.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use laggard_config::settings::Settings;
use laggard_dump::tables::*;
use laggard_dump::{Flushed, ProcessWriter};
use laggard_policy::{Case, Explored, Source};
use laggard_probe::registry;

use super::{Service, flushed};
use crate::host::say::say;
use crate::host::session::config;

/// Whether this process prints a warning that no run stores.
static SPEAKS: AtomicBool = AtomicBool::new(false);

/// A model applies whether or not anything is recorded.
pub(crate) fn start(settings: &Settings, rank: u32) {
    let source = match &settings.model {
        _ if settings.explore => Source::Exploring,
        Some(path) => Source::Model(std::path::absolute(path).unwrap_or(path.clone())),
        None => return,
    };
    SPEAKS.store(rank == 0 && !settings.quiet, Relaxed);
    crate::host::fork::watch();
    laggard_policy::start(source, warn);
}

fn warn(text: String) {
    if laggard_probe::is_enabled() {
        registry::warn(&text, || text.clone());
        // This starts the collector, which prints and stores it.
        laggard_probe::with_thread(|_| {});
    } else if SPEAKS.load(Relaxed) {
        say(&text);
    }
}

/// OpenMP is then not recorded, since that would slow only the parallel policies.
pub fn is_exploring() -> bool {
    config().is_some_and(|config| config.settings.explore)
}

/// Writes a process's trials when they have changed.
#[derive(Default)]
pub(crate) struct Trials {
    has_failed: bool,
}

impl Service for Trials {
    fn write_summaries(&mut self, _: &mut Process, writer: &mut ProcessWriter, _: bool) -> Flushed {
        let Some(explored) = laggard_policy::explored(self.has_failed) else {
            return flushed(Ok(()));
        };
        let written = write(&explored, writer);
        self.has_failed = written.is_err();
        flushed(written)
    }
}

/// The trials come last, so that a kill leaves none of an unknown case or loop.
fn write(Explored { loops, cases }: &Explored, writer: &mut ProcessWriter) -> io::Result<()> {
    let rows = loops.iter().zip(1..).map(|(it, loop_id)| PolicyLoop {
        loop_id,
        name: it.signature.name.clone(),
        loop_type: it.loop_type.clone(),
        module: it.code.map(|(module, _)| module),
        address: it.code.map(|(_, address)| address),
    });
    writer.replace(&POLICY_LOOPS, rows)?;

    let signature = |case: &Case| &loops[case.loop_id as usize - 1].signature;
    let rows = cases.iter().flat_map(|&(case_id, case)| {
        let named = signature(case).features.iter().cloned().zip(&case.features);
        named.map(move |(feature, &value)| PolicyFeature { case_id, feature, value })
    });
    writer.replace(&POLICY_FEATURES, rows)?;

    let rows = cases.iter().flat_map(|&(case_id, case)| {
        let named = signature(case).policies.iter().cloned().zip(&case.tallies);
        named.map(move |(policy, tally)| PolicyTrials {
            loop_id: case.loop_id,
            case_id,
            policy,
            count: tally.count(),
            total_ns: tally.total_ns(),
            latest_ns: tally.latest_ns(),
        })
    });
    writer.replace(&POLICY_TRIALS, rows)
}
