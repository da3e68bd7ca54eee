//! Start, fork, flush and exit.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::{Duration, SystemTime};

use laggard_config::settings::Settings;
use laggard_config::silence::{SANITIZED, explain_stall};
use laggard_config::{forward, job};
use laggard_probe::{Clock, KeepErrno, Lock, Options, Undisturbed};
use laggard_record::OPENMP_RUNTIMES;

use crate::host::control::Control;
use crate::host::membership::{Membership, announce};
use crate::host::say::say;
use crate::host::system::{self, Affinity};
use crate::host::{crew, fork, helper, keeper, sigterm, silence, threads};
use crate::services::memory::is_parallel_program;
use crate::services::tools;

/// What is settled at start-up, and shared with forked children.
pub(crate) struct Config {
    pub settings: Settings,
    pub job: String,
    pub rank: u32,
    /// Absolute, since the application may change directory.
    pub directory: PathBuf,
    pub temporary: PathBuf,
    pub counter: bool,
    /// Read now, since reading the environment on another thread would race with `setenv`.
    pub variables: Vec<(&'static str, String)>,
    /// Read now, since the program may overwrite them.
    pub arguments: Vec<std::ffi::OsString>,
    /// Taken before the OpenMP runtime pins the thread that will start the collector.
    pub affinity: Option<Affinity>,
    /// The job's ranks on this host, and its CPUs.
    pub ranks_here: usize,
    pub cpus: usize,
}

/// When this process began to be measured.
pub(crate) struct Beginning {
    pub pid: u32,
    pub clock: Clock,
    pub start_ns: u64,
    pub start_unix_ns: u64,
    /// Whether this process speaks for the job, so that each message appears once.
    pub is_first: bool,
}

static CONFIG: OnceLock<Option<Config>> = OnceLock::new();
/// In an MPI launcher, which records nothing itself; with its PID, since it forks.
static LAUNCHER: OnceLock<(Membership, Settings, u32)> = OnceLock::new();
/// Set from the start of measurement until the first record.
pub(crate) static IDLE: Lock<Option<Beginning>> = Lock::new(None);

/// The PID of the latest [`Beginning`].
static MEASURED: AtomicU32 = AtomicU32::new(0);
static KEEPS_ALL_AT_SIGTERM: AtomicBool = AtomicBool::new(false);

pub(crate) fn config() -> Option<&'static Config> {
    CONFIG.get()?.as_ref()
}

pub(crate) fn begin(is_first: bool) -> Beginning {
    let start_unix_ns = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
    let start_ns = laggard_probe::monotonic_ns();
    MEASURED.store(std::process::id(), SeqCst);
    Beginning { pid: std::process::id(), clock: Clock::start(), start_ns, start_unix_ns, is_first }
}

/// Turns recording on if the environment asks for it, and returns whether it is on. Only the first
/// call does anything.
pub fn start() -> bool {
    let _errno = KeepErrno::default();
    let mut is_first_call = false;
    let config = CONFIG.get_or_init(|| {
        is_first_call = true;
        configure()
    });
    if let Some(config) = config.as_ref().filter(|_| is_first_call) {
        tools::load_plugins(config);
        if config.settings.memory && is_parallel_program() {
            laggard_probe::with_thread(|_| {});
        }
    }
    laggard_probe::is_enabled()
}

/// Has an OpenMP program sampled from now on, since its serial code mostly comes before its first parallel region.
/// An MPI program's own start comes early enough.
pub fn watch_serial_start() {
    if silence::has_library(&OPENMP_RUNTIMES) && !silence::has_library(&["libmpi"]) {
        laggard_probe::with_thread(|_| {});
    }
}

fn configure() -> Option<Config> {
    if system::is_privileged() {
        return None;
    }
    forward::unpack();
    std::env::var_os("LAGGARD").or_else(|| std::env::var_os("LAGGARD_MODEL"))?;
    let _undisturbed = Undisturbed::default();
    crate::host::say::has_stderr();
    let mut settings = Settings::parse(std::env::vars_os());
    settings.staging = settings.staging.and_then(|root| std::path::absolute(root).ok());
    let rank = job::rank();
    if settings.job.is_none() && rank == 0 && !settings.quiet {
        settings.warnings.iter().for_each(|warning| say(warning));
    }
    crate::services::policies::start(&settings, rank);
    settings.mode?;
    if silence::is_sanitized() {
        if rank == 0 && !settings.quiet {
            say(&format!("the program {}", SANITIZED));
        }
        return None;
    }
    let membership = Membership::join(&settings);
    if membership.is_launcher() {
        let _ = LAUNCHER.set((membership, settings, std::process::id()));
        return None;
    }
    let Membership { job, directory, is_first, .. } = membership;

    let sources = laggard_sensors::clock_sources();
    let counter = settings.allow_counter && laggard_probe::counter_is_usable(sources.as_deref());
    crate::services::machine::start(&settings);
    let ranks_here = laggard_config::launcher::ranks_on_this_host() as usize;
    let cpus = system::online_cpus();
    laggard_perf::share_locked_memory(ranks_here, cpus / ranks_here);
    // Held until it is set, since another thread may record as soon as it is enabled.
    let mut idle = IDLE.lock();
    laggard_probe::enable(Options {
        counter,
        wait_when_full: settings.wait_when_full,
        budget: settings.thinning_budget(),
        joins_samples: settings.memory,
        on_new_thread,
    });
    *idle = Some(begin(is_first));
    fork::watch();
    Some(Config {
        settings,
        job,
        rank,
        directory,
        temporary: std::env::temp_dir(),
        counter,
        variables: crate::pipeline::identity::recorded_variables(),
        arguments: system::arguments(),
        affinity: Affinity::of_this_thread(),
        ranks_here,
        cpus,
    })
}

fn on_new_thread() {
    let Some(config) = CONFIG.wait() else { return };
    crate::services::machine::watch_exit();
    take_control(config);
    crew::start();
    laggard_files::note_collector();
    if let Some(control) = Control::get().filter(|_| config.settings.memory) {
        let sampler = laggard_memory::Sampler::of_this_thread(config.settings.memory_hardware);
        control.samplers.lock().push(sampler);
    }
}

/// At the process's first record.
fn take_control(config: &'static Config) {
    let mut idle = IDLE.lock();
    let Some(beginning) = idle.take() else { return };
    let control = Control::install(config.settings.patience, beginning);
    tools::start_plugins(config, control);
    if config.settings.sigterm || KEEPS_ALL_AT_SIGTERM.load(SeqCst) {
        sigterm::install();
    }
}

/// As `LAGGARD_SIGTERM=on`, from now on.
pub fn keep_all_at_sigterm() {
    KEEPS_ALL_AT_SIGTERM.store(true, SeqCst);
    Control::get().inspect(|_| sigterm::install());
}

/// Returns once everything recorded so far is in the files, or `LAGGARD_PATIENCE` has run out.
pub fn flush() {
    let _errno = KeepErrno::default();
    if let Some(control) = Control::get() {
        laggard_probe::release_held();
        crew::start();
        control.flush();
    }
}

/// False in a child of `vfork` or `clone`, which has its parent's memory and must leave that alone.
pub fn is_measured_process() -> bool {
    MEASURED.load(SeqCst) == std::process::id()
}

/// Closes the run before `_exit`, if this process has recorded. A child of `vfork` has not.
pub fn finish_abruptly() {
    Control::get().inspect(|_| finish());
}

/// Records again, in new files, after [`finish`] was called for an `exec` that failed.
pub fn resume_after_exec() {
    let _undisturbed = Undisturbed::default();
    let Some(config) = config().filter(|_| laggard_probe::failure().is_none()) else { return };
    if threads::of_application() == Some(1) {
        return fork::start_afresh();
    }
    // Other threads' rings have no reader any more. A name with no files shows the run as incomplete.
    let host = laggard_sensors::host_name().unwrap_or_default();
    drop(crate::host::home::Home::claim(config, &begin(false), &host));
}

/// More than the keeper can take, unless it is stuck itself.
pub(crate) fn longest_exit(control: &Control) -> Duration {
    let others = Duration::from_millis(u64::from(helper::PATIENCE_MS) + 2000);
    control.patience() + tools::PATIENCE + others
}

/// Stops recording and closes the run. Called as the process exits.
pub fn finish() {
    let _errno = KeepErrno::default();
    if let Some((membership, settings, _)) = LAUNCHER.get().filter(|it| it.2 == std::process::id())
    {
        return with_patience(settings, &membership.directory, || membership.see_off(settings));
    }
    let Some(config) = config() else { return };
    laggard_probe::disable();
    let idle = IDLE.lock().take();
    if let Some(control) = Control::get() {
        crew::start();
        let is_first_to_exit = !control.is_exiting.swap(true, SeqCst);
        control.bell.ring();
        if is_first_to_exit && !control.has_keeper.load(SeqCst) {
            let _undisturbed = Undisturbed::default();
            keeper::see_off(config, control);
        }
        control.bell.wait(longest_exit(control), || control.is_done.load(SeqCst));
        sigterm::die_if_due(control);
    } else if idle.is_some_and(|it| it.is_first && it.pid == std::process::id())
        && !config.settings.quiet
    {
        // A shell that we were preloaded into records nothing, while its children may have.
        with_patience(&config.settings, &config.directory, || {
            match job::claimed(&config.directory, &config.job) {
                Some(directory) => announce(&directory),
                None => {
                    say(&format!("nothing was recorded: {}", silence::explain(&config.directory)))
                }
            }
        });
    }
}

/// Runs something that uses the run's file system, and leaves it behind if that stalls.
fn with_patience(settings: &Settings, run: &Path, work: impl FnOnce() + Send + 'static) {
    let patience = settings.patience + Duration::from_millis(helper::PATIENCE_MS.into());
    if threads::within(patience, work).is_none() {
        say(&explain_stall(run));
    }
}
