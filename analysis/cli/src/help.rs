//! The overview that `laggard --help` gives, and the examples of each command.

use std::fmt::Write;

use clap::Command;
use clap::builder::Styles;
use laggard_words::wrap;

/// In the order in which people come to need them. Clap would list them all under one heading.
const GROUPS: [(&str, &[&str]); 6] = [
    ("Commands", &["run", "report", "compare"]),
    ("While a job runs", &["top", "trigger", "monitor"]),
    ("Looking deeper", &["io", "bursts", "fold", "track", "explain", "steps"]),
    ("Choosing settings", &["checkpoint", "policy"]),
    ("Keeping and converting runs", &["analyse", "export", "import", "pack", "repair", "resolve"]),
    ("Setting up", &["doctor", "completions", "man"]),
];

const EXAMPLES: &str = "\
  laggard run -o before -- ./app              # record it, and see what to mend
  laggard run -- mpirun -n 8 ./app            # the same for an MPI job
  laggard report before --html before.html    # the findings, with timelines
  laggard compare before after                # whether the change helped";

const EXAMPLES_OF: [(&str, &str); 6] = [
    (
        "run",
        "laggard run -- ./app input.dat\nlaggard run -o before -- mpirun -n 8 ./app\nlaggard run --io --memory -- ./app",
    ),
    (
        "report",
        "laggard report before --all\nlaggard report before --html before.html\nlaggard report laggard-app-* --json",
    ),
    ("compare", "laggard compare before after"),
    ("top", "laggard top laggard-app-*"),
    ("export", "laggard export before --format perfetto -o before.pftrace"),
    ("doctor", "laggard doctor ./app"),
];

pub fn add_to(mut command: Command) -> Command {
    let mut groups = String::new();
    let heading = *Styles::default().get_header();
    for (title, names) in GROUPS {
        let _ = writeln!(groups, "{heading}{title}:{heading:#}");
        for part in names.iter().filter_map(|name| command.find_subcommand(name)) {
            let about = part.get_about().map(ToString::to_string).unwrap_or_default();
            groups += &wrap(&format!("  {:13}", part.get_name()), &about);
        }
        groups.push('\n');
    }
    let examples = |lines: &str| {
        let lines: Vec<String> = lines.lines().map(|it| format!("  {}", it.trim_start())).collect();
        format!("{heading}Examples:{heading:#}\n{}", lines.join("\n"))
    };
    for (name, lines) in EXAMPLES_OF {
        command = command.mut_subcommand(name, |part| part.after_help(examples(lines)));
    }
    let rest =
        "`laggard COMMAND --help` has a command's options, and `laggard --version` the version.";
    command.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{groups}{}\n\n{}",
        examples(EXAMPLES),
        wrap("", rest)
    ))
}
