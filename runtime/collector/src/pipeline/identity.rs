//! What a run says about the process itself: its command line and its settings.

use laggard_config::settings::Mode;
use laggard_config::{job, quote};
use laggard_dump::tables::{Process, Setting};

use crate::host::session::{Beginning, Config};

/// The only variables that are recorded, besides Laggard's settings as they apply. Others may hold secrets.
const RECORDED_VARIABLES: [&str; 10] = [
    "LAGGARD_DISK_SHARE",
    "LAGGARD_TRIGGERS",
    "OMP_NUM_THREADS",
    "OMP_SCHEDULE",
    "OMP_PROC_BIND",
    "OMP_PLACES",
    "OMP_DYNAMIC",
    "OMP_WAIT_POLICY",
    "OMP_MAX_ACTIVE_LEVELS",
    "KMP_BLOCKTIME",
];

/// The process's row, as far as it is known at the start.
pub(crate) fn process(config: &Config, beginning: &Beginning) -> Process {
    let kept = if config.settings.arguments { usize::MAX } else { 1 };
    let words: Vec<String> = config.arguments.iter().take(kept).map(|word| quote(word)).collect();
    Process {
        host: laggard_sensors::host_name().unwrap_or_default(),
        pid: beginning.pid,
        command: laggard_secrets::mask(&words.join(" ")),
        version: env!("CARGO_PKG_VERSION").into(),
        clock: if config.counter { "counter" } else { "monotonic" }.into(),
        start_ns: beginning.start_ns,
        start_unix_ns: beginning.start_unix_ns,
        clock_id: laggard_sensors::clock_id(),
        pid_namespace: laggard_sensors::pid_namespace(),
        world: job::world(),
        ..Process::default()
    }
}

pub(crate) fn applied_settings(config: &Config) -> impl Iterator<Item = Setting> {
    let settings = &config.settings;
    let own = [
        ("LAGGARD", settings.mode.map_or("off", Mode::name).to_owned()),
        ("LAGGARD_ON_FULL", if settings.wait_when_full { "wait" } else { "drop" }.to_owned()),
        ("LAGGARD_CAUSES", format!("{:?}", settings.evidence).to_lowercase()),
        ("LAGGARD_TRACE_LIMIT", settings.trace_limit.to_string()),
        ("LAGGARD_COMMUNICATION_LIMIT", settings.communication_limit.to_string()),
    ];
    // Rounded, or 7% would come back as 7.000000000000001%.
    let percent = (settings.budget * 1e11).round() / 1e9;
    let budget =
        (settings.mode == Some(Mode::Auto)).then(|| ("LAGGARD_BUDGET", format!("{percent}%")));
    let memory = settings.memory.then(|| {
        ("LAGGARD_MEMORY", if settings.memory_hardware { "1" } else { "timer" }.to_owned())
    });
    let staging =
        settings.staging.iter().map(|root| ("LAGGARD_STAGING", root.display().to_string()));
    let explore = settings.explore.then(|| ("LAGGARD_EXPLORE", "1".to_owned()));
    let model = settings.model.iter().map(|path| ("LAGGARD_MODEL", path.display().to_string()));
    let arguments = (!settings.arguments).then(|| ("LAGGARD_ARGUMENTS", "off".to_owned()));
    let others = budget
        .into_iter()
        .chain(memory)
        .chain(arguments)
        .chain(staging)
        .chain(explore)
        .chain(model)
        .chain(config.variables.iter().cloned());
    own.into_iter().chain(others).map(|(name, value)| Setting { name: name.into(), value })
}

/// Those of the recorded variables that are set.
pub(crate) fn recorded_variables() -> Vec<(&'static str, String)> {
    RECORDED_VARIABLES
        .into_iter()
        .filter_map(|name| Some((name, std::env::var(name).ok()?)))
        .collect()
}
