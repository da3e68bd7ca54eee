//! The `laggard` command.
//!
//! Results go to standard output and messages to standard error. The status is 0 for success, 1
//! for a failure and 2 for a wrong call; `run` exits as its program did, and `compare` with 3 for a
//! regression.
#![forbid(unsafe_code)]

mod commands;
mod help;
mod manual;
mod output;
mod progress;
mod screen;
mod terminal;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use laggard_convert::trace;
use parking_lot::Mutex;

use commands::*;

/// Tells you where a parallel program loses its time, by whom, and why.
#[derive(Parser)]
#[command(name = "laggard", version, arg_required_else_help = true)]
enum Command {
    /// Run a program, record it, and print the findings to standard error
    Run(run::Arguments),
    /// Print the findings of a recorded run
    Report(report::Arguments),
    /// Analyse a run, and store who waited for whom in it as tables; `run` and `report` do this by themselves
    #[command(alias = "analyze")]
    Analyse(analyse::Arguments),
    /// Follow a running job: who is late, and in a hang who waits for whom
    Top(top::Arguments),
    /// Have a running job in triggered mode keep its events around this moment
    Trigger(trigger::Arguments),
    /// Say what changed between two runs or two sets of runs, and exit with 3 if it got worse
    Compare(compare::Arguments),
    /// Print each communication event of an MPI trace with its logical step and lateness
    Steps(steps::Arguments),
    /// Cluster the computation between runtime calls into phases
    Bursts(bursts::Arguments),
    /// Show counters' rates and source lines along one instance of a region or cluster
    Fold(fold::Arguments),
    /// Follow clusters across runs or across time, and say how each moved
    Track(track::Arguments),
    /// Learn each loop's fastest policy from runs that tried them, and save a model
    Policy(policy::Arguments),
    /// Rank what makes the time of many runs vary
    Explain(explain::Arguments),
    /// Find the cause of slow I/O, in a run or in Darshan's logs
    #[command(subcommand)]
    Io(io::Command),
    /// Say how often to checkpoint, at which level, and what that gains
    Checkpoint(checkpoint::Arguments),
    /// Make a run from another tool's trace
    Import(import::Arguments),
    /// Write a run as Parquet, or for Perfetto, an OTF2 viewer or Hatchet
    Export(export::Arguments),
    /// Make a killed run's files whole, for pyarrow and polars
    Repair(upkeep::repair::Arguments),
    /// Merge a run into one compressed file for each table
    Pack(upkeep::pack::Arguments),
    /// Record this host's metrics continuously, for `report --monitor`
    Monitor(monitor::Arguments),
    /// Say what this machine and a program allow, and how to close each gap
    Doctor(doctor::Arguments),
    /// Print a shell's completions for this command
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the man page
    Man {
        /// Print the manual's page of commands instead
        #[arg(long)]
        markdown: bool,
    },
    /// Decode an OTF2 trace for another laggard process
    #[command(name = trace::DECODE, hide = true)]
    DecodeOtf2 { anchor: PathBuf },
    /// Store a run's source locations in it; `run` and `report` do this by themselves
    Resolve {
        /// The run directory
        run: PathBuf,
        /// First wait up to 2 s for this many ranks to close their files
        #[arg(long, hide = true, default_value_t = 0)]
        await_ranks: usize,
    },
}

/// Does what the process's arguments ask, and says why if that fails.
pub fn main() -> ExitCode {
    // Arrow's decoder panics on some damaged files, which the reader then names.
    static LAST_PANIC: Mutex<String> = Mutex::new(String::new());
    if std::env::var_os("RUST_BACKTRACE").is_none_or(|value| value != "full") {
        std::panic::set_hook(Box::new(|panic| {
            *LAST_PANIC.lock() = panic.to_string().replace('\n', " ");
        }));
    }
    laggard_launch::child::survive_size_limit();
    let outcome = std::panic::catch_unwind(|| execute(std::env::args_os())).unwrap_or_else(|_| {
        let last = LAST_PANIC.lock().clone();
        Err(anyhow::anyhow!("internal error, of which RUST_BACKTRACE=full shows more: {last}"))
    });
    outcome.unwrap_or_else(|error| {
        terminal::say(&format!("{error:#}"));
        ExitCode::FAILURE
    })
}

/// Does what a command line asks. A wrong call ends the process.
pub fn execute(words: impl IntoIterator<Item = OsString>) -> anyhow::Result<ExitCode> {
    laggard_progress::watch(&progress::OnTerminal);
    terminal::learn_width(std::io::stdout());
    let matches = help::add_to(Command::command()).get_matches_from(words);
    match Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()) {
        Command::Run(arguments) => run::main(&arguments),
        Command::Report(arguments) => report::main(&arguments),
        Command::Analyse(arguments) => analyse::main(&arguments),
        Command::Top(arguments) => top::main(&arguments),
        Command::Trigger(arguments) => trigger::main(&arguments),
        Command::Checkpoint(arguments) => checkpoint::main(&arguments),
        Command::Compare(arguments) => compare::main(&arguments),
        Command::Steps(arguments) => steps::main(&arguments),
        Command::Bursts(arguments) => bursts::main(&arguments),
        Command::Fold(arguments) => fold::main(&arguments),
        Command::Track(arguments) => track::main(&arguments),
        Command::Policy(arguments) => policy::main(&arguments),
        Command::Explain(arguments) => explain::main(&arguments),
        Command::Io(command) => io::main(&command),
        Command::Import(arguments) => import::main(&arguments),
        Command::Export(arguments) => export::main(&arguments),
        Command::Repair(arguments) => upkeep::repair::main(&arguments),
        Command::Pack(arguments) => upkeep::pack::main(&arguments),
        Command::Monitor(arguments) => monitor::main(&arguments),
        Command::Doctor(arguments) => doctor::main(&arguments),
        Command::Completions { shell } => manual::completions(&Command::command(), shell),
        Command::Man { markdown: false } => manual::man(&Command::command()),
        Command::Man { markdown: true } => manual::markdown(&Command::command()),
        Command::Resolve { run, await_ranks } => resolve::main(&run, await_ranks),
        Command::DecodeOtf2 { anchor } => Ok(trace::decode(&anchor)),
    }
}
