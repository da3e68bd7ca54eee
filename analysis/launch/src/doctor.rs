//! What this machine and a program allow, with the remedy for each gap.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::Result;
use laggard_config::settings::{Mode, Settings};
use laggard_config::silence::tools_are_disabled;
use laggard_symbols::Binary;
use laggard_words::plural;
use serde::Serialize;

use crate::program::{self, Program};
use crate::{libraries, mpi};

/// One thing that recording needs.
#[derive(Serialize)]
pub struct Check {
    /// What was checked, in a word.
    pub name: &'static str,
    /// False for a gap.
    pub ok: bool,
    /// What was found and, for a gap, what to do.
    pub detail: String,
}

fn check(name: &'static str, outcome: Result<String, String>) -> Check {
    Check { name, ok: outcome.is_ok(), detail: outcome.unwrap_or_else(|gap| gap) }
}

/// Checks this machine and, if one is named, a program. That is not run.
pub fn checks(program: Option<&OsStr>) -> Result<Vec<Check>> {
    let mut checks = machine()?;
    if let Some(name) = program {
        checks.extend(examine(&program::find(name)?)?);
    }
    Ok(checks)
}

fn machine() -> Result<Vec<Check>> {
    let library = libraries::liblaggard()
        .map(|path| path.display().to_string())
        .map_err(|error| error.to_string());
    let wrappers = (libraries::liblaggard().ok().and_then(|path| libraries::liblaggard_mpi(&path)))
        .map(|path| path.display().to_string())
        .ok_or(libraries::NO_MPI_LIBRARY.into());
    let clock = match laggard_probe::counter_is_usable(laggard_sensors::clock_sources().as_deref()) {
        true => Ok("the cycle counter is invariant, and the kernel trusts it".into()),
        false => Err("there is no trustworthy cycle counter, so each event calls clock_gettime: as right, but slower. \
                      In a virtual machine, expose the invariant TSC"
            .into()),
    };
    let mode = Settings::parse(std::env::vars_os()).mode.unwrap_or(Mode::Auto);
    let settings =
        Settings::parse(std::env::vars_os().chain([("LAGGARD".into(), mode.name().into())]));
    let output = settings.output.clone().unwrap_or(".".into());
    let existing = output.ancestors().find(|path| path.exists()).unwrap_or(Path::new("."));
    let writable = match tempfile::tempfile_in(existing) {
        Ok(_) => Ok(format!("{} is writable", existing.display())),
        Err(error) => Err(format!(
            "cannot write in {}: {}; set LAGGARD_OUTPUT or pass -o",
            existing.display(),
            error.kind()
        )),
    };
    let mistakes = match settings.warnings.is_empty() {
        _ if tools_are_disabled() => {
            Err("OMP_TOOL is disabled, so OpenMP is not recorded; unset it".into())
        }
        true => Ok("no mistake in the LAGGARD variables".into()),
        false => Err(settings.warnings.join(". ")),
    };
    let named = [
        ("library", library),
        ("wrappers", wrappers),
        ("clock", clock),
        ("cpus", cpus()),
        ("causes", causes()),
        ("memory", laggard_memory::check(settings.memory_hardware)),
        ("counters", crate::counters::examine(&settings)),
        ("energy", energy(&settings)),
        ("output", writable),
        ("settings", mistakes),
    ];
    Ok(named.into_iter().map(|(name, outcome)| check(name, outcome)).collect())
}

/// A machine without a sensor has no gap that anybody could close.
fn energy(settings: &Settings) -> Result<String, String> {
    let Some(root) = &settings.powercap else { return Ok("energy is switched off".into()) };
    let is_absent =
        root == Path::new(laggard_sensors::POWERCAP_ROOT) && !root.join("intel-rapl:0").exists();
    match laggard_sensors::Powercap::open(root) {
        Ok(sensor) => Ok(format!("RAPL gives the energy of {}", sensor.names)),
        Err(_) if is_absent => Ok("this machine has no RAPL, so energy will be unknown".into()),
        Err(why) => Err(format!("energy will be unknown: {why}")),
    }
}

fn causes() -> Result<String, String> {
    let Err(error) = laggard_sensors::Switches::open(0) else {
        return Ok("perf events give each thread's context switches and page faults".into());
    };
    let left = match laggard_sensors::SchedulerTotals::read(std::process::id()) {
        Some(_) => "only for delays of tens of milliseconds",
        None => "only for locks",
    };
    Err(format!("causes will be known {left}: {error}"))
}

fn cpus() -> Result<String, String> {
    let cpus = laggard_sensors::cpus(Path::new(laggard_sensors::SYSTEM_ROOT));
    let nodes: std::collections::HashSet<u32> = cpus.iter().filter_map(|cpu| cpu.node).collect();
    let usable = std::thread::available_parallelism().map_or(1, |count| count.get() as u64);
    let threads = std::env::var("OMP_NUM_THREADS")
        .ok()
        .and_then(|list| list.split(',').next()?.trim().parse::<u64>().ok());
    match threads {
        Some(threads) if threads > usable => Err(format!(
            "OMP_NUM_THREADS is {threads}, on {}: threads will be late just from taking turns. Use at most {usable}",
            plural(usable, "CPU")
        )),
        _ if nodes.is_empty() => {
            Err("sysfs gives no NUMA nodes, so they are recorded as unknown; mount /sys".into())
        }
        _ => Ok(format!(
            "{} usable, in {}",
            plural(usable, "CPU"),
            plural(nodes.len() as u64, "NUMA node")
        )),
    }
}

fn examine(path: &Path) -> Result<Vec<Check>> {
    let Some(program) = Program::inspect(path) else {
        let advice = format!(
            "{} is a script, or not a 64-bit program; name the program that it starts",
            path.display()
        );
        return Ok(vec![check("program", Err(advice))]);
    };
    let loading =
        program.obstacle().map_or(Ok(format!("{} is linked dynamically", path.display())), Err);
    let is_annotated = program.linkage.imports.iter().any(|name| name.starts_with("laggard_"));
    let mpi = mpi::examine(&program);
    let runtime = match program.openmp_runtime() {
        Some(runtime) if program.library("libgomp").is_some() => Ok(format!(
            "it uses {}, and its calls of that are recorded. GCC makes none for a static loop, which is named by its parallel region or barrier",
            runtime.display()
        )),
        Some(runtime) => Ok(format!("it uses {}, which reports to Laggard", runtime.display())),
        None if has_libgomp_inside(path) => Err("libgomp is linked into it statically, so its OpenMP cannot be recorded; link it with the shared libgomp".into()),
        None if mpi.is_some() => Ok("it has no OpenMP runtime".into()),
        None if is_annotated => Ok("it has no OpenMP runtime; its annotated regions will be profiled".into()),
        None if program.linkage.imports.iter().any(|name| name == "pthread_create") => {
            Ok("it has no OpenMP runtime; `laggard run` will record its plain threads".into())
        }
        None => Err("it loads no OpenMP runtime and no MPI at start-up, and has no annotations; build with -fopenmp, or add LAGGARD_BEGIN and LAGGARD_END".into()),
    };
    let named = [
        ("program", Some(loading)),
        ("openmp", Some(runtime)),
        ("mpi", mpi),
        ("lines", Some(lines(&program))),
    ];
    Ok(named.into_iter().filter_map(|(name, outcome)| Some(check(name, outcome?))).collect())
}

/// A program may name a debug file that is not installed, or have lines only for a library that is linked into it.
fn lines(program: &Program) -> Result<String, String> {
    let share = Binary::open_current(&program.path).map_or(0.0, |binary| binary.share_with_lines());
    match share {
        0.5.. => Ok("sites will have function, file and line".into()),
        _ if share > 0.0 => Err("only some of its functions have debug information, so sites in the others will have no line; build all of it with -g".into()),
        _ if program.linkage.has_symbols => {
            Err("no debug information, so sites will have a function but no line; build with -g".into())
        }
        _ => Err("stripped, so most sites will be addresses; build with -g and do not strip, or install its debug symbols".into()),
    }
}

/// The name of one of libgomp's variables survives stripping.
fn has_libgomp_inside(program: &Path) -> bool {
    std::fs::read(program)
        .is_ok_and(|bytes| memchr::memmem::find(&bytes, b"GOMP_SPINCOUNT").is_some())
}
