//! Every communication event of an MPI job, in logical time.

mod by_rank;
mod csv;
mod input;
mod notes;
mod run;

use std::io::{BufWriter, ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use laggard_clocks::Clocks;
use laggard_dump::JOB_FILE;
use laggard_formats::otf2;
use laggard_progress::{Progress, remark};
use laggard_steps::{Action, Callers, Steps};

use crate::trace;
use by_rank::ByRank;
use input::{Input, TraceInput};
use run::RunInput;

/// Events that may wait for each rank, where that is more than the usual limit for all.
const WAITING_PER_RANK: usize = 64;

/// How steps are found.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Keeps the events of one call of a function in one phase. It implies `exact`.
    pub caller_merge: bool,
    /// Merges small phases until together they cover every rank.
    pub leap_merge: bool,
    /// Takes as much memory as exact steps need.
    pub exact: bool,
    /// Corrects another tool's times. Laggard's own always are.
    pub correct_clocks: bool,
    /// Which of a run's MPI jobs, from 1 for the earliest.
    pub world: Option<usize>,
}

/// Writes a CSV row for each event of a run or an OTF2 trace. Doubts about them are told in remarks.
pub fn write_csv(input: &Path, options: &Options, out: impl Write) -> Result<()> {
    if is_trace(input) {
        let trace = trace::open(input)?;
        ensure!(trace.ranks() > 0, "{} has no steps, because it has no MPI ranks", input.display());
        trace::warnings(trace.outline(), true).iter().for_each(|warning| remark(warning));
        solve(TraceInput::new(trace), options, options.correct_clocks, out)
    } else {
        let run = RunInput::open(input, options.world)?;
        run.warnings()?.iter().for_each(|warning| remark(warning));
        let corrects_clocks = options.correct_clocks || !run.world.is_imported();
        solve(run, options, corrects_clocks, out)
    }
}

/// Whether a path is meant as a trace, and so which reader explains what is wrong with it.
fn is_trace(path: &Path) -> bool {
    match path.is_dir() {
        true => !path.join(JOB_FILE).exists() && otf2::anchor_near(path).is_some(),
        false => path.exists() || path.extension().is_some_and(|extension| extension == "otf2"),
    }
}

fn solve(
    mut input: impl Input,
    asked: &Options,
    corrects_clocks: bool,
    out: impl Write,
) -> Result<()> {
    let clocks = if corrects_clocks { input.clocks()? } else { Clocks::default() };
    let (ranks, origin) = (input.ranks(), input.origin(&clocks)?);
    let options = laggard_steps::Options {
        callers: asked.caller_merge.then(|| find_callers(&mut input)).transpose()?,
        leap_merge: asked.leap_merge,
        most_waiting: match asked.exact || asked.caller_merge {
            true => usize::MAX,
            false => laggard_steps::Options::default()
                .most_waiting
                .max(WAITING_PER_RANK * ranks as usize),
        },
    };
    let names: Vec<String> = input.names().map(laggard_words::csv_field).collect();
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

    let mut out = BufWriter::with_capacity(1 << 16, out);
    match out.write_all(csv::HEADER.as_bytes()).and_then(|()| rows.write_to(&mut out)) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
        other => other.context("cannot write the rows")?,
    }
    if rows.is_empty() {
        remark("it holds no messages or collectives");
    }
    notes::clocks(&clocks)
        .iter()
        .chain(&notes::doubts(steps.doubts()))
        .for_each(|note| remark(note));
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
