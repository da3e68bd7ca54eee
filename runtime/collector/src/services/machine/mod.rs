//! What the collector records about the machine, beside the application's own events.

mod bindings;
mod counters;
mod host;
mod instances;
mod samples;
mod tally;

use std::path::Path;
use std::time::{Duration, Instant};

use laggard_config::settings::Settings;
use laggard_dump::tables::Process;
use laggard_dump::{Flushed, ProcessWriter};
use laggard_record::Thread;

pub(crate) use bindings::watch_exit;

use super::{Pass, Service};

/// What the application's threads leave for the collector. A forked child has its own.
#[derive(Default)]
pub(crate) struct Inbox {
    farewells: bindings::Farewells,
    tallies: counters::Tallies,
}

impl Inbox {
    /// Call before the run is closed, on a thread that has the application's descriptors.
    pub fn take_last_readings(&self) {
        counters::end_all(&self.tallies);
    }
}

/// Has each thread read its counters and take samples, if the settings ask for either.
pub(crate) fn start(settings: &Settings) {
    if !settings.counters.is_empty() {
        laggard_counters::make_room();
    }
    if !settings.counters.is_empty() || settings.stacks || settings.samples {
        laggard_probe::observe_threads(tally::observe);
    }
}

pub(crate) struct Machine {
    settings: &'static Settings,
    host: Option<host::Host>,
    bindings: bindings::Bindings,
    counters: counters::Counters,
}

impl Machine {
    pub fn new(settings: &'static Settings) -> Self {
        Self {
            settings,
            host: None,
            bindings: bindings::Bindings::default(),
            counters: counters::Counters::new(settings),
        }
    }

    fn look(&mut self, Pass { control, writer, .. }: &mut Pass) {
        self.counters.pass(&control.inbox.tallies, writer);
        self.bindings.receive(&control.inbox.farewells);
        self.host.iter_mut().for_each(|host| host.pass(writer));
    }
}

impl Service for Machine {
    /// Takes whichever of the host's duties no other process has.
    fn join_host(&mut self, common: &Path, name: &str, writer: &mut ProcessWriter) {
        self.host = Some(host::Host::new(common, name, self.settings, writer));
    }

    fn add_thread(&mut self, thread: Thread) {
        self.bindings.add(thread);
    }

    fn before_drain(&mut self, pass: &mut Pass) {
        if !pass.plan.is_last {
            self.look(pass);
        }
    }

    /// The last look comes as late as it can, since no other follows.
    fn after_drain(&mut self, pass: &mut Pass) {
        if pass.plan.is_last {
            self.look(pass);
        }
    }

    fn write_summaries(
        &mut self,
        _: &mut Process,
        writer: &mut ProcessWriter,
        close: bool,
    ) -> Flushed {
        let host = self.host.as_mut().map_or(Ok(()), |host| host.flush(writer, close));
        let all =
            host.and(self.bindings.flush(writer, close)).and(self.counters.flush(writer, close));
        // The application's own events are whole without these tables.
        Flushed { unwritten: 0, whole: true, error: all.err() }
    }

    fn longest_rest(&self) -> Option<Duration> {
        Some(self.host.as_ref()?.due()?.saturating_duration_since(Instant::now()))
    }
}
