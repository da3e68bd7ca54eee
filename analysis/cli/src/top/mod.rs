//! `laggard top`: the findings of a running job, as its files grow.

mod follow;
mod screen;
mod view;

use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::terminal::{print, printable_json};
use follow::Follower;
use screen::Screen;

/// The files are flushed about this often.
const INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Arguments {
    /// The run directory
    run: PathBuf,
    /// Print one view, and exit
    #[arg(long)]
    once: bool,
    /// Print each view as one line of JSON, with the keys of `report --json` and `bursts`
    #[arg(long)]
    json: bool,
}

/// It ends when the job does. Without a terminal, views are printed one after another.
pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    if !arguments.once {
        crate::progress::hide();
    }
    let mut follower = Follower::new(&arguments.run);
    let mut screen: Option<Screen> = None;
    loop {
        let started = Instant::now();
        let look = follower.look()?;
        let is_last = arguments.once || look.is_over;
        // Reading a large job must not take a whole core from it.
        let pause = INTERVAL.max(started.elapsed());
        if !is_last && !arguments.json && std::io::stdout().is_terminal() {
            let screen = match &mut screen {
                Some(open) => open,
                None => screen.insert(Screen::open()?),
            };
            if !screen.show(|lines| view::render(&look, lines), pause) {
                return Ok(ExitCode::SUCCESS);
            }
            continue;
        }
        screen = None;
        let text = if arguments.json {
            printable_json(&serde_json::to_string(&look)?)
        } else {
            view::render(&look, view::LINES)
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
