//! `laggard top`: the findings of a running job, as its files grow.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use laggard_render::top::{LINES, render};
use laggard_report::follow::Follower;
use laggard_report::{Report, Run};
use laggard_studies::bursts::{Live, Phases};
use laggard_words::printable_json;

use super::one_run;
use crate::screen::Screen;
use crate::terminal::print;

/// The files are flushed about this often.
const INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Arguments {
    /// The run directory. Of several runs, the newest
    #[arg(required = true, value_name = "RUN")]
    run: Vec<PathBuf>,
    /// Print one view, and exit
    #[arg(long)]
    once: bool,
    /// Print each view as one line of JSON, with the keys of `report --json` and `bursts`
    #[arg(long)]
    json: bool,
}

/// One view as JSON.
#[derive(serde::Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    report: &'a Report,
    bursts: Option<&'a Phases>,
}

/// It ends when the job does. Without a terminal, views are printed one after another.
pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    if !arguments.once {
        crate::progress::hide();
    }
    let (mut follower, mut live) = (Follower::default(), Live::default());
    let path = one_run::choose(&arguments.run)?;
    let mut screen: Option<Screen> = None;
    loop {
        let started = Instant::now();
        let run = Run::open(path)?;
        let look = follower.look(&run)?;
        // A damaged trace must not hide a hang.
        let phases = live.look(&run).unwrap_or_default();
        let bursts = phases.as_ref();
        let is_last = arguments.once || look.is_over;
        // Reading a large job must not take a whole core from it.
        let pause = INTERVAL.max(started.elapsed());
        if !is_last && !arguments.json && std::io::stdout().is_terminal() {
            let screen = match &mut screen {
                Some(open) => open,
                None => screen.insert(Screen::open()?),
            };
            if !screen.show(|lines| render(&look, bursts, lines), pause) {
                return Ok(ExitCode::SUCCESS);
            }
            continue;
        }
        screen = None;
        let text = if arguments.json {
            printable_json(&serde_json::to_string(&Line { report: &look.report, bursts })?)
        } else {
            render(&look, bursts, LINES)
        };
        if is_last {
            print(&(text.trim_end().to_owned() + "\n"))?;
            return Ok(ExitCode::SUCCESS);
        }
        // A reader that has seen enough ends the view.
        if writeln!(std::io::stdout(), "{text}").is_err() {
            return Ok(ExitCode::SUCCESS);
        }
        std::thread::sleep(pause);
    }
}
