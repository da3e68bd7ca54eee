//! `laggard completions` and `laggard man`, both made from the definition of the command.

use std::process::ExitCode;

use anyhow::Result;
use clap::builder::Resettable;
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use crate::terminal::print;

const RECORDING: &str = include_str!("../../../docs/recording.md");
const STATUSES: [(&str, &str); 4] = [
    ("0", "Success. laggard run exits as its program did."),
    ("1", "A failure, whose cause is on standard error."),
    ("2", "A wrong call."),
    ("3", "laggard compare found that something got worse."),
];

/// The command without its hidden parts, which completions would offer.
fn visible(whole: &clap::Command) -> clap::Command {
    let arguments = whole.get_arguments().filter(|argument| !argument.is_hide_set());
    clap::Command::new(whole.get_name().to_owned())
        .about(whole.get_about().cloned().unwrap_or_default())
        .version(
            whole
                .get_version()
                .map(|it| it.to_owned().into())
                .map_or(Resettable::Reset, Resettable::Value),
        )
        .args(arguments.cloned())
        .subcommands(whole.get_subcommands().filter(|part| !part.is_hide_set()).map(visible))
}

pub fn completions(command: &clap::Command, shell: Shell) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut visible(command), "laggard", &mut script);
    print(&String::from_utf8(script)?)?;
    Ok(ExitCode::SUCCESS)
}

/// One page for all commands.
pub fn man(command: &clap::Command) -> Result<ExitCode> {
    let mut command = visible(command).disable_help_subcommand(true).subcommand_required(true);
    command.build();
    let (mut page, whole) = (Vec::new(), Man::new(command.clone()));
    whole.render_title(&mut page)?;
    whole.render_name_section(&mut page)?;
    whole.render_synopsis_section(&mut page)?;
    Roff::new().control("SH", ["COMMANDS"]).to_writer(&mut page)?;
    let parts =
        command.get_subcommands().flat_map(|it| [it].into_iter().chain(it.get_subcommands()));
    for part in parts.filter(|it| !it.has_subcommands()) {
        let usage = part.clone().render_usage().to_string();
        let about = part.get_about().map(ToString::to_string).unwrap_or_default();
        let mut heading = Roff::new();
        heading.control("SS", [usage.trim_start_matches("Usage: ")]).text([roman(about + ".")]);
        heading.to_writer(&mut page)?;
        let mut options = Vec::new();
        Man::new(part.clone().mut_arg("help", |help| help.hide(true)))
            .render_options_section(&mut options)?;
        page.extend(String::from_utf8(options)?.replace(".SH OPTIONS\n", "").bytes());
    }
    let mut rest = Roff::new();
    rest.control("SH", ["ENVIRONMENT"]);
    for [name, default, meaning] in variables() {
        rest.control("TP", []).text([bold(name), roman(format!(" (default: {default})"))]);
        rest.text([roman(meaning + ".")]);
    }
    rest.control("SH", ["EXIT STATUS"]);
    for (status, meaning) in STATUSES {
        rest.control("TP", []).text([bold(status)]).text([roman(meaning)]);
    }
    rest.to_writer(&mut page)?;
    print(&String::from_utf8(page)?)?;
    Ok(ExitCode::SUCCESS)
}

/// The manual's table of variables.
fn variables() -> impl Iterator<Item = [String; 3]> {
    let rows = RECORDING.lines().filter(|line| line.starts_with("| `LAGGARD"));
    rows.filter_map(|row| {
        row.trim_matches('|').split(" | ").map(plain).collect::<Vec<_>>().try_into().ok()
    })
}

/// Markdown without its links' targets and its backticks.
fn plain(markdown: &str) -> String {
    let mut pieces = markdown.trim().split("](");
    let first = pieces.next().unwrap_or_default();
    let rest = pieces.map(|piece| piece.split_once(')').map_or(piece, |(_, after)| after));
    std::iter::once(first).chain(rest).collect::<String>().replace(['`', '['], "")
}
