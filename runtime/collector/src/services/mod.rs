//! What the collector does beside the pipeline's own tables.
//!
//! To add something, implement [`Service`] and list it in [`open`]. A service runs on the collector's
//! thread, so it must not call `malloc`. What the application's threads leave for it goes in `Control`.

pub mod checkpoints;
mod duty;
mod energy;
mod files;
pub mod flight;
mod list;
pub mod machine;
pub mod memory;
pub mod policies;
mod service;
pub mod tools;

use laggard_config::settings::{Mode, Settings};
use laggard_dump::tables::Process;

pub(crate) use list::Services;
pub(crate) use service::{Event, Pass, Plan, Service, Summaries, Wants, flushed};

/// The services that the settings ask for. Why one is missing is noted in the process's row.
pub(crate) fn open(settings: &'static Settings, process: &mut Process) -> Services {
    let mut all: Vec<Box<dyn Service>> = Vec::new();
    match energy::Energy::open(settings.powercap.as_deref()) {
        Ok(energy) => all.push(energy),
        Err(why) => process.no_energy = Some(why),
    }
    if settings.mode == Some(Mode::Triggered) {
        all.push(flight::Flight::new(settings));
    }
    if settings.memory {
        all.push(Box::new(memory::Memory::new()));
    }
    all.push(Box::<tools::Subscribers>::default());
    all.push(Box::new(checkpoints::Checkpoints::new()));
    all.push(Box::<policies::Trials>::default());
    all.push(Box::<files::Files>::default());
    // Last, since a nearly full disk should go to tables without which the run is not whole.
    all.push(Box::new(machine::Machine::new(settings)));
    Services::new(all)
}
