//! What the collector records about the machine, beside the application's own events.

mod bindings;
mod counters;
mod events;
mod host;
mod instances;
mod period;
mod samples;
mod tally;

use std::io;
use std::path::Path;
use std::time::Instant;

use laggard_dump::ProcessWriter;
use laggard_record::Thread;

pub(crate) use bindings::watch_exit;
pub use events::{parse_events, refusals};
pub use period::parse_period;

use crate::settings::Settings;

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
    host: Option<host::Host>,
    bindings: bindings::Bindings,
    counters: counters::Counters,
}

impl Machine {
    pub fn new(settings: &Settings) -> Self {
        Self {
            host: None,
            bindings: bindings::Bindings::default(),
            counters: counters::Counters::new(settings),
        }
    }

    /// Takes whichever of the host's duties no other process with files in `run` has.
    pub fn join_host(
        &mut self,
        run: &Path,
        name: &str,
        settings: &Settings,
        writer: &mut ProcessWriter,
    ) {
        self.host = Some(host::Host::new(run, name, settings, writer));
    }

    pub fn add_thread(&mut self, thread: Thread) {
        self.bindings.add(thread);
    }

    /// When the collector must wake, if that is before `flush`.
    pub fn due(&self, flush: Instant) -> Instant {
        self.host.as_ref().and_then(host::Host::due).map_or(flush, |due| due.min(flush))
    }

    /// Call on every pass, and before the last flush.
    pub fn pass(&mut self, inbox: &Inbox, writer: &mut ProcessWriter) {
        self.counters.pass(&inbox.tallies, writer);
        self.bindings.receive(&inbox.farewells);
        self.host.iter_mut().for_each(|host| host.pass(writer));
    }

    pub fn flush(&mut self, writer: &mut ProcessWriter, close: bool) -> io::Result<()> {
        let host = self.host.as_mut().map_or(Ok(()), |host| host.flush(writer, close));
        host.and(self.bindings.flush(writer, close)).and(self.counters.flush(writer, close))
    }
}
