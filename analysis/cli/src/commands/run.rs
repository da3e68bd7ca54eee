//! `laggard run`: starts a program with the right libraries, and reports when it ends.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use laggard_collector::within;
use laggard_config::settings::{Mode, parse_share};
use laggard_config::silence::explain_stall;
use laggard_config::{job, quote};
use laggard_dump::tables::{ADDRESS_SAMPLES, SAMPLES, WARNINGS, Warning};
use laggard_dump::{ProcessWriter, Run};
use laggard_launch::{Plan, Request, child, gather};
use laggard_render::report::render;
use laggard_report::{Options, Report};
use laggard_run::exits::{self, LAUNCHER};
use laggard_run::{resolve, runs};
use laggard_studies::io::tuning;
use laggard_studies::policy;
use laggard_units::parse::{self, Refusal};
use laggard_words::{plural, printable};

use crate::terminal::{learn_width, say};

/// By default, ranks are compared for one over this of the job's time, or for the least time.
const COMPARING_SHARE: u32 = 50;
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
    #[arg(long, value_name = "EVENTS", value_parser = laggard_launch::counters::list)]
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
    /// Read ahead, and give MPI-IO the hints that were fastest in this store, to which the run is then added
    #[arg(long, value_name = "STORE", requires = "io")]
    tune: Option<PathBuf>,
    /// Have loops that declare policies try each in turn, for `laggard policy`. OpenMP is not recorded
    #[arg(long, conflicts_with = "model")]
    explore: bool,
    /// Choose those loops' policies by this model
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Compare MPI ranks for at most this long after the job [default: 2% of its time, or 2s]
    #[arg(long, value_name = "TIME", value_parser = time)]
    compare_for: Option<Duration>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Arguments {
    fn request(&self) -> Request {
        let &Self { stacks, samples, memory, io, explore, .. } = self;
        Request {
            command: self.command.clone(),
            mode: self.mode.clone(),
            budget: self.budget.clone(),
            counters: self.counters.clone(),
            staging: self.staging.clone(),
            model: self.model.clone(),
            stacks,
            samples,
            memory,
            io,
            tune: self.tune.is_some(),
            explore,
        }
    }
}

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    let request = arguments.request();
    let mode = request.settings().mode.unwrap_or(Mode::Auto);
    if arguments.budget.is_some() && mode != Mode::Auto {
        let source = if arguments.mode.is_some() { "--mode" } else { "LAGGARD" };
        let message = format!(
            "--budget applies only to the mode auto, but {source} asks for {}\n",
            mode.name()
        );
        clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, message).exit();
    }
    let mut plan = Plan::of(&request)?;
    let (path, job, patience) = (plan.path.clone(), plan.job.clone(), plan.settings.patience);
    let named = arguments.output.clone().or(plan.settings.output.clone());
    let wanted = named.unwrap_or_else(|| plan.default_directory());
    let unrecorded = |why: String| {
        if job::rank() == 0 {
            say(&format!("{why}. The program runs unrecorded"));
        }
        let error = child::become_program(&arguments.command);
        Err(error).with_context(|| format!("cannot run {}", path.display()))
    };
    let directory = match claim(&wanted, &job, patience) {
        Ok(directory) => directory,
        Err(why) => {
            return unrecorded(format!(
                "cannot create the run directory {}: {why}",
                wanted.display()
            ));
        }
    };
    if directory != wanted && speaks(&plan) {
        say(&format!(
            "{} holds another job's run, so this one is in {}",
            wanted.display(),
            directory.display()
        ));
    }

    let (mut command, files) = match plan.command(&directory) {
        Ok(both) => both,
        Err(error) => return unrecorded(format!("{error:#}")),
    };
    if let Some(store) = &arguments.tune {
        // The other ranks may have a plan, and one that gave other hints could hang them.
        let hints = tuning::plan(store, &directory);
        command.env(
            "LAGGARD_TUNE",
            hints.with_context(|| format!("cannot tune by {}", store.display()))?,
        );
    }
    let start = Instant::now();
    let status =
        child::run(&mut command).with_context(|| format!("cannot run {}", path.display()))?;

    let comparing = (start.elapsed() / COMPARING_SHARE).max(LEAST_COMPARING);
    let probed = directory.clone();
    if within(patience, move || drop((tempfile::tempfile_in(probed), files))).is_some() {
        finish(arguments, &plan, &directory, status, arguments.compare_for.unwrap_or(comparing));
    } else if job::rank() == 0 {
        say(&explain_stall(&directory));
    }
    Ok(child::exit_like(status))
}

fn speaks(plan: &Plan) -> bool {
    job::rank() == 0 && !plan.settings.quiet
}

/// All that follows the program's end. It cannot fail, since nothing may change the program's exit status.
fn finish(
    arguments: &Arguments,
    plan: &Plan,
    directory: &Path,
    status: ExitStatus,
    comparing: Duration,
) {
    exits::store(directory, &plan.job, job::rank(), status);
    if job::rank() != 0 {
        return gather::sign_off(directory);
    }
    learn_width(std::io::stderr());
    let warnings = plan.settings.warnings.clone();
    let running = gather::await_peers(directory, status);
    let obstacle = || plan.explain_silence(directory, exits::failure_of(status));
    let keep_if_empty = arguments.output.is_some() || plan.settings.output.is_some() || running > 0;
    match conclude(directory, &plan.job, warnings, obstacle, keep_if_empty, comparing) {
        Ok(text) if speaks(plan) => drop(std::io::stderr().write_all(text.as_bytes())),
        Ok(_) => {}
        Err(error) => say(&format!("{error:#}")),
    }
    if let Some(store) = arguments.tune.as_ref().filter(|_| running == 0 && directory.exists())
        && let Err(error) = tuning::learn(store, directory)
    {
        say(&format!("cannot add the run to {}: {error:#}", store.display()));
    }
    if running > 0 && speaks(plan) {
        say(&format!(
            "{} had not ended; run `laggard report` once the job has",
            plural(running.into(), "other rank")
        ));
    }
}

fn claim(wanted: &Path, job: &str, patience: Duration) -> std::io::Result<PathBuf> {
    let (wanted, job) = (wanted.to_owned(), job.to_owned());
    let claim = move || {
        // Several ranks could not agree on who does that.
        if !job::has_peers() {
            runs::unclaim_if_void(&wanted);
        }
        job::claim(&wanted, &job)
    };
    within(patience, claim).unwrap_or(Err(std::io::Error::other("its file system does not answer")))
}

fn time(text: &str) -> Result<Duration, Refusal> {
    parse::time(text).map(|seconds| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

fn budget(text: &str) -> Result<String, String> {
    parse_share(text).map(|_| text.into())
}

/// Stores what only the launcher knows, and returns what to print.
fn conclude(
    directory: &Path,
    job: &str,
    mut warnings: Vec<String>,
    obstacle: impl Fn() -> String,
    keep_if_empty: bool,
    comparing: Duration,
) -> Result<String> {
    let run = Run::open(directory)?;
    let is_empty = run.processes().is_empty();
    if is_empty {
        warnings.push(format!("nothing was recorded: {}", obstacle()));
    }
    let store = |warnings: &[String]| {
        let rows = warnings.iter().map(|text| Warning { text: text.clone() });
        ProcessWriter::new(directory.to_owned(), job.to_owned(), LAUNCHER.into(), 0)
            .replace(&WARNINGS, rows)
    };
    if is_empty {
        warnings.iter().for_each(|warning| say(warning));
        // The reason has been given, and may be that nothing can be written.
        let _ = if keep_if_empty { store(&warnings) } else { job::release(directory) };
        return Ok(String::new());
    }
    if !warnings.is_empty() && store(&warnings).is_err() {
        warnings.iter().for_each(|warning| say(warning));
    }
    // Reports do not need these samples' functions, and the program may be rebuilt before something does.
    let has_samples =
        run.processes().iter().any(|it| run.has(&SAMPLES, it) || run.has(&ADDRESS_SAMPLES, it));
    if has_samples {
        resolve::store(&run)?;
    }
    resolve::refine_topology(&run);
    let again = printable(&quote(directory.as_os_str()));
    let options = Options { time_limit: Some(comparing), ..Options::default() };
    let report = Report::of(&run, &options)?;
    if report.is_blank() && !has_samples {
        let reason = format!("nothing was recorded: {}", obstacle());
        report.warnings.iter().chain([&reason]).for_each(|warning| say(warning));
        warnings.push(reason);
        drop(run);
        let _ = if keep_if_empty { store(&warnings) } else { std::fs::remove_dir_all(directory) };
        return Ok(String::new());
    }
    let text = render(&report, false);
    let trials = match policy::store_mixes(&run)? {
        true => format!("Learn from its trials with: laggard policy {again} -o MODEL\n"),
        false => String::new(),
    };
    Ok(format!("\n{text}Read this again with: laggard report {again}\n{trials}"))
}
