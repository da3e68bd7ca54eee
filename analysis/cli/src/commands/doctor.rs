//! `laggard doctor`: what this machine and a program allow, with the remedy for each gap.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use laggard_launch::doctor::{self, Check};
use laggard_words::wrap;

use crate::terminal::print;

#[derive(clap::Args)]
pub struct Arguments {
    /// A program to examine as well; it is not run
    #[arg(trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Gaps are findings, not failures: the status is 0 whenever the checks could be made.
pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    let checks = doctor::checks(arguments.command.first().map(|name| &**name))?;
    if arguments.json {
        print(&format!("{:#}\n", serde_json::json!({ "checks": checks })))?;
    } else {
        let line = |check: &Check| {
            wrap(
                &format!("{:<5}{:<10}", if check.ok { "ok" } else { "GAP" }, check.name),
                &check.detail,
            )
        };
        print(&checks.iter().map(line).collect::<String>())?;
    }
    Ok(ExitCode::SUCCESS)
}
