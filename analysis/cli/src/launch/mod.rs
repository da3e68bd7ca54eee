//! `laggard run`: starts a program with the right libraries, and reports when it ends.

mod carried;
mod child;
mod environment;
mod gather;
mod kernels;
pub mod libraries;
pub mod mpi;
pub mod program;
mod silence;
mod witness;

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use laggard_collector::within;
use laggard_config::settings::{Mode, Settings, parse_budget};
use laggard_config::silence::explain_stall;
use laggard_config::{job, quote};
use laggard_dump::tables::{WARNINGS, Warning};
use laggard_dump::{ProcessWriter, Run};

use crate::ranks::Deadline;
use crate::report::{self, LAUNCHER};
use crate::terminal::{plural, say};
pub use child::survive_size_limit;
use program::Program;

/// By default, ranks are compared for one over this of the job's time, or for the least time.
const COMPARING_SHARE: u32 = 5;
const LEAST_COMPARING: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Arguments {
    /// The run directory [default: a new laggard-PROGRAM-JOB]
    #[arg(short, long, value_name = "RUN")]
    output: Option<PathBuf>,
    /// Write to this node-local directory first, and copy to the run in the background
    #[arg(long, value_name = "DIR")]
    staging: Option<PathBuf>,
    /// Keep the events that fit the budget, every event, only summaries and the worst slices, or also the events around anomalies [default: auto]
    #[arg(long, value_parser = ["auto", "trace", "summary", "triggered"], ignore_case = true)]
    mode: Option<String>,
    /// The share of the run's time that recording may take in the mode auto [default: 2%]
    #[arg(long, value_name = "SHARE", value_parser = budget)]
    budget: Option<String>,
    /// Count these perf events in each region and burst, as in cycles,instructions
    #[arg(long, value_name = "EVENTS", value_parser = crate::counters::list)]
    counters: Option<String>,
    /// Sample call stacks
    #[arg(long)]
    stacks: bool,
    /// Sample each thread's instruction and counters, for `laggard fold`
    #[arg(long)]
    samples: bool,
    /// Sample memory addresses, and report which data is on another NUMA node
    #[arg(long)]
    memory: bool,
    /// Record POSIX, stdio and MPI-IO calls, and name the files that made a thread or rank late
    #[arg(long)]
    io: bool,
    /// Have loops that declare policies try each in turn, for `laggard policy`. OpenMP is not recorded
    #[arg(long, conflicts_with = "model")]
    explore: bool,
    /// Choose those loops' policies by this model
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Compare MPI ranks for at most this long after the job [default: a fifth of its time, or 2]
    #[arg(long, value_name = "SECONDS")]
    compare_for: Option<u64>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub fn main(arguments: Arguments) -> Result<ExitCode> {
    let mut settings = settings(arguments.mode.as_deref(), arguments.budget.as_deref());
    let mode = settings.mode.unwrap_or(Mode::Auto);
    if arguments.budget.is_some() && mode != Mode::Auto {
        let source = if arguments.mode.is_some() { "--mode" } else { "LAGGARD" };
        let message = format!(
            "--budget applies only to the mode auto, but {source} asks for {}\n",
            mode.name()
        );
        clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, message).exit();
    }
    let path = program::find(&arguments.command[0])?;
    let library = libraries::liblaggard()?;
    let programs = Program::all_in(&path, &arguments.command[1..]);
    settings.explore = arguments.explore || (settings.explore && arguments.model.is_none());
    let speaks = job::rank() == 0 && !settings.quiet;

    let job = settings.job.clone().unwrap_or_else(job::identity);
    let named = arguments.output.clone().or(settings.output.clone());
    let wanted = named.clone().unwrap_or_else(|| job::default_directory(&path, &job));
    let unrecorded = |why: String| {
        if job::rank() == 0 {
            say(&format!("{why}. The program runs unrecorded"));
        }
        let error = child::become_program(&arguments.command);
        Err(error).with_context(|| format!("cannot run {}", path.display()))
    };
    let directory = match claim(&wanted, &job, settings.patience) {
        Ok(directory) => directory,
        Err(why) => {
            return unrecorded(format!(
                "cannot create the run directory {}: {why}",
                wanted.display()
            ));
        }
    };
    if directory != wanted && speaks {
        say(&format!(
            "{} holds another job's run, so this one is in {}",
            wanted.display(),
            directory.display()
        ));
    }

    let mut command = Command::new(&arguments.command[0]);
    command.args(&arguments.command[1..]);
    command.env("LAGGARD", mode.name()).env("LAGGARD_JOB", &job);
    let absolute = std::path::absolute(&directory)?;
    command.env("LAGGARD_OUTPUT", &absolute);
    command.env("LAGGARD_QUIET", "1").env("LAGGARD_RESOLVE", "0");
    command.envs(arguments.budget.iter().map(|share| ("LAGGARD_BUDGET", share)));
    command.envs(arguments.counters.iter().map(|list| ("LAGGARD_COUNTERS", list)));
    command.envs(arguments.stacks.then_some(("LAGGARD_STACKS", "1")));
    command.envs(arguments.samples.then_some(("LAGGARD_SAMPLES", "1")));
    command.envs(arguments.explore.then_some(("LAGGARD_EXPLORE", "1")));
    if let Some(model) = &arguments.model {
        command.env("LAGGARD_MODEL", std::path::absolute(model)?).env_remove("LAGGARD_EXPLORE");
    }
    let kernels = kernels::Plan::make(&programs, &arguments.command);
    kernels.apply(&mut command, &library);
    let shared = Some(&*absolute).filter(|_| !gather::has_peers());
    let memory = arguments.memory || settings.memory;
    command.envs((memory && !settings.memory).then_some(("LAGGARD_MEMORY", "1")));
    // In front of AddressSanitizer, ours would be the only frame in its allocations' stacks.
    let with_heap = memory && programs.iter().all(|program| program.library("libasan").is_none());
    command.envs(arguments.staging.iter().map(|root| ("LAGGARD_STAGING", root)));
    let wanted = [(arguments.io, "liblaggard_io.so"), (with_heap, "liblaggard_heap.so")];
    let extras: Vec<PathBuf> =
        wanted.iter().filter(|it| it.0).map(|(_, name)| library.with_file_name(name)).collect();
    let (extras, missing): (Vec<_>, Vec<_>) = extras.into_iter().partition(|path| path.is_file());
    let lack =
        |path: &PathBuf| format!("{} is missing; install it with `make install`", path.display());
    settings.warnings.extend(missing.iter().map(lack));
    let files = match environment::load_libraries(&mut command, &library, shared, extras) {
        Ok(files) => files,
        Err(error) => return unrecorded(format!("{error:#}")),
    };
    let start = Instant::now();
    let status =
        child::run(&mut command).with_context(|| format!("cannot run {}", path.display()))?;

    // From here on, nothing may change the program's exit status.
    let comparing = (start.elapsed() / COMPARING_SHARE).max(LEAST_COMPARING);
    let comparing = arguments.compare_for.map_or(comparing, Duration::from_secs);
    let probed = directory.clone();
    if within(settings.patience, move || drop((tempfile::tempfile_in(probed), files))).is_none() {
        if job::rank() == 0 {
            say(&explain_stall(&directory));
        }
        return Ok(child::exit_like(status));
    }
    crate::exits::store(&directory, &job, job::rank(), status);
    if job::rank() != 0 {
        gather::sign_off(&directory);
        return Ok(child::exit_like(status));
    }
    let mut warnings = settings.warnings.clone();
    warnings.extend(kernels.warnings);
    let running = gather::await_peers(&directory, status);
    let obstacle = || silence::explain(&arguments, &programs, &path, &directory);
    match conclude(&directory, &job, warnings, obstacle, named.is_some() || running > 0, comparing)
    {
        Ok(text) if speaks => drop(std::io::stderr().write_all(text.as_bytes())),
        Ok(_) => {}
        Err(error) => say(&format!("{error:#}")),
    }
    if running > 0 && speaks {
        say(&format!(
            "{} had not ended; run `laggard report` once the job has",
            plural(running.into(), "other rank")
        ));
    }
    Ok(child::exit_like(status))
}

fn claim(wanted: &Path, job: &str, patience: Duration) -> std::io::Result<PathBuf> {
    let (wanted, job) = (wanted.to_owned(), job.to_owned());
    within(patience, move || job::claim(&wanted, &job))
        .unwrap_or(Err(std::io::Error::other("its file system does not answer")))
}

fn budget(text: &str) -> Result<String, String> {
    parse_budget(text).map(|_| text.into())
}

/// The settings that the program will have. `LAGGARD` is on, whatever it was.
fn settings(mode: Option<&str>, budget: Option<&str>) -> Settings {
    let given = Settings::parse(std::env::vars_os().filter(|(name, _)| name == "LAGGARD"));
    let chosen = mode.or(given.mode.map(Mode::name)).unwrap_or("auto");
    let mut variables: HashMap<OsString, OsString> = std::env::vars_os().collect();
    variables.insert("LAGGARD".into(), chosen.into());
    variables.extend(budget.map(|share| ("LAGGARD_BUDGET".into(), share.into())));
    let mut settings = Settings::parse(variables);
    if mode.is_none() {
        settings.warnings.extend(
            given.warnings.iter().map(|text| text.replace("Nothing is recorded", "Using auto")),
        );
    }
    settings
}

/// Stores what only the launcher knows, and returns what to print.
fn conclude(
    directory: &Path,
    job: &str,
    mut warnings: Vec<String>,
    obstacle: impl FnOnce() -> String,
    keep_if_empty: bool,
    comparing: Duration,
) -> Result<String> {
    let run = Run::open(directory)?;
    let is_empty = run.processes().is_empty();
    if is_empty {
        warnings.push(format!("nothing was recorded: {}", obstacle()));
    }
    let store = || {
        let rows = warnings.iter().map(|text| Warning { text: text.clone() });
        ProcessWriter::new(directory.to_owned(), job.to_owned(), LAUNCHER.into(), 0)
            .replace(&WARNINGS, rows)
    };
    if is_empty {
        warnings.iter().for_each(|warning| say(warning));
        // The reason has been given, and may be that nothing can be written.
        let _ = if keep_if_empty { store() } else { job::release(directory) };
        return Ok(String::new());
    }
    if !warnings.is_empty() && store().is_err() {
        warnings.iter().for_each(|warning| say(warning));
    }
    crate::hwloc::refine(&run);
    let again = crate::terminal::printable(&quote(directory.as_os_str()));
    let text = report::text_of(&run, Deadline::after(comparing))?;
    let trials = crate::policy::after_run(&run, &again)?;
    Ok(format!("\n{text}Read this again with: laggard report {again}\n{trials}"))
}
