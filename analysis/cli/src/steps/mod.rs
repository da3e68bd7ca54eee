//! `laggard steps`: every communication event of an MPI job, in logical time.

mod by_rank;
mod csv;
mod input;
mod notes;
mod run;

use std::io::{BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use laggard_clocks::Clocks;
use laggard_dump::JOB_FILE;
use laggard_formats::otf2;
use laggard_steps::{Action, Callers, Options, Steps};

use crate::imported;
use crate::progress::Progress;
use crate::terminal::say;
use by_rank::ByRank;
use input::{Input, TraceInput};
use run::RunInput;

/// Events that may wait for each rank, where that is more than the usual limit for all.
const WAITING_PER_RANK: usize = 64;

#[derive(clap::Args)]
pub struct Arguments {
    /// A run directory, or an OTF2 trace's .otf2 file
    input: PathBuf,
    /// Print CSV, which is the only format
    #[arg(long)]
    csv: bool,
    /// Keep the events of one call of a function in one phase. Implies --exact
    #[arg(long)]
    caller_merge: bool,
    /// Merge small phases until together they cover every rank. Holds all events in memory
    #[arg(long)]
    leap_merge: bool,
    /// Take as much memory as exact steps need, where a limit would make them approximate
    #[arg(long)]
    exact: bool,
    /// Correct a trace's times where its messages show that its clocks disagree. Laggard's own runs
    /// are always corrected
    #[arg(long)]
    correct_clocks: bool,
    /// Which of a run's MPI jobs, from 1 for the earliest
    #[arg(long, value_name = "N")]
    world: Option<usize>,
}

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    if is_trace(&arguments.input) {
        let trace = imported::open(&arguments.input)?;
        imported::warnings(trace.outline()).iter().for_each(|warning| say(warning));
        print(TraceInput::new(trace), arguments, arguments.correct_clocks)?;
    } else {
        let run = RunInput::open(&arguments.input, arguments.world)?;
        run.warnings()?.iter().for_each(|warning| say(warning));
        let corrects_clocks = arguments.correct_clocks || !run.world.is_imported();
        print(run, arguments, corrects_clocks)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Whether a path is meant as a trace, and so which reader explains what is wrong with it.
fn is_trace(path: &Path) -> bool {
    match path.is_dir() {
        true => !path.join(JOB_FILE).exists() && otf2::anchor_near(path).is_some(),
        false => path.exists() || path.extension().is_some_and(|extension| extension == "otf2"),
    }
}

fn print(mut input: impl Input, arguments: &Arguments, corrects_clocks: bool) -> Result<()> {
    let clocks = if corrects_clocks { input.clocks()? } else { Clocks::default() };
    let (ranks, origin) = (input.ranks(), input.origin(&clocks)?);
    let options = Options {
        callers: arguments.caller_merge.then(|| find_callers(&mut input)).transpose()?,
        leap_merge: arguments.leap_merge,
        most_waiting: match arguments.exact || arguments.caller_merge {
            true => usize::MAX,
            false => Options::default().most_waiting.max(WAITING_PER_RANK * ranks as usize),
        },
    };
    let names: Vec<String> = input.names().map(crate::terminal::csv_field).collect();
    let (mut steps, mut rows) = (Steps::new(ranks, options), ByRank::new(ranks));
    let correct = |rank, action| match action {
        Action::Enter(function, time) => {
            Action::Enter(function, clocks.correct(rank, time).saturating_sub(origin))
        }
        Action::Leave(time) => Action::Leave(clocks.correct(rank, time).saturating_sub(origin)),
        other => other,
    };
    let progress = Progress::start("finding steps, actions read", None);
    steps.pull(
        |steps, rank| {
            let mut count = 0;
            let has_more = input.read(rank, |action| {
                steps.push(rank, correct(rank, action));
                count += 1;
            });
            progress.advance(count);
            has_more
        },
        |row| {
            rows.append(row.rank, |out| csv::write_row(out, row, &names[row.function as usize]))
                .context("a temporary file failed, and TMPDIR says where those go")
        },
    )?;
    drop(progress);

    let mut out = BufWriter::with_capacity(1 << 16, std::io::stdout().lock());
    match out.write_all(csv::HEADER.as_bytes()).and_then(|()| rows.write_to(&mut out)) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
        other => other.context("cannot write the rows")?,
    }
    if rows.is_empty() {
        say("it holds no messages or collectives");
    }
    notes::clocks(&clocks).iter().chain(&notes::doubts(steps.doubts())).for_each(|note| say(note));
    Ok(())
}

fn find_callers(input: &mut impl Input) -> Result<Callers> {
    let mut callers = Callers::default();
    for rank in 0..input.ranks() {
        while input.read(rank, |action| callers.push(rank, action))? {}
    }
    input.rewind()?;
    Ok(callers)
}
