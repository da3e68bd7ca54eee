//! What marks a run that was made from another tool's trace.

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::SETTINGS;

use crate::ranks::World;

/// The `clock` of an imported run's processes.
pub const CLOCK: &str = "imported";
/// The setting that holds an imported run's time at its trace's time 0.
pub const ORIGIN_SETTING: &str = "TRACE_ORIGIN_NS";

/// That time. `None` if the world was not imported.
pub fn origin_ns(run: &Run, world: &World) -> Result<Option<u64>> {
    let Some((_, first)) = world.present().next().filter(|_| world.is_imported()) else {
        return Ok(None);
    };
    let settings = run.read(&SETTINGS, &first.process)?;
    let origin = settings.iter().find(|setting| setting.name == ORIGIN_SETTING);
    let damaged = |_| run.damaged(&SETTINGS, &first.process, "its origin is no number");
    Ok(Some(origin.map_or(Ok(0), |setting| setting.value.parse()).map_err(damaged)?))
}
