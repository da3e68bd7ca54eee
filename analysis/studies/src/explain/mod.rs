//! What makes the time of many runs vary.

mod facts;
mod load;
mod outcome;
mod settings;
mod table;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use laggard_learn::drivers::FEWEST_RUNS;
use laggard_progress::Progress;
use laggard_run::{Run, runs};
use laggard_words::plural;

use facts::Facts;
pub use facts::{Group, Unit, Value};
pub use outcome::{Driver, FactRow, Level, Outcome, RunRow};
use table::Table;

const MOST_RUNS: usize = 5000;

impl Outcome {
    /// A directory that holds runs stands for all of them. `without` names facts, or groups of them,
    /// to leave out.
    pub fn of(paths: &[PathBuf], without: &[String]) -> Result<Self> {
        let paths = runs::named(paths)?;
        let count = paths.len();
        ensure!(count <= MOST_RUNS, "{count} runs are too many; name at most {MOST_RUNS}");
        let (mut runs, mut partial) = (Vec::new(), Vec::new());
        let progress = Progress::start("reading runs", Some(count as u64));
        for path in &paths {
            match Facts::of(&Run::open(path)?)? {
                Some(facts) => runs.push(facts),
                None => partial.push(path.display()),
            }
            progress.advance(1);
        }
        drop(progress);
        let left_out = partial.first().map(|first| {
            let runs = plural(partial.len() as u64, "run");
            format!("{runs} left out for having ended early or recorded nothing, such as {first}")
        });
        ensure!(
            runs.len() >= FEWEST_RUNS,
            "too few runs to tell a cause from chance: {}, and at least {FEWEST_RUNS} are needed{}",
            runs.len(),
            left_out.map_or(String::new(), |it| format!("; {it}"))
        );

        let _progress = Progress::start("growing forests", None);
        let mut table = Table::of(&runs, without)?;
        table.warnings.extend(left_out);
        Ok(Self::of_table(&runs, table))
    }
}
