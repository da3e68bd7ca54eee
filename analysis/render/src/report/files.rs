//! The files that took most time.

use laggard_report::{File, Tuned};
use laggard_units::{bytes, duration};
use laggard_words::{Grid, plural, tail, wrap};

const FILES: Grid = Grid { names: 40, figures: &[6, 9, 10, 9] };
const SHOWN: usize = 3;

pub fn render(files: &[File], all: bool) -> String {
    if files.is_empty() {
        return String::new();
    }
    let title = "Files (more: laggard io diagnose)";
    let shown = files.iter().take(if all { usize::MAX } else { SHOWN });
    let grid = FILES.holding(shown.clone().map(|file| &file.path));
    let mut out = format!("\n{}", grid.heading(title, &["by", "read", "written", "time"]));
    for file in shown {
        let (path, interface) = (tail(&file.path, grid.names), tail(&file.interface, 6));
        let (read, written) = (bytes(file.bytes_read), bytes(file.bytes_written));
        let time = duration(file.time_ns);
        out += &grid.row(&path, &[interface, read, written, time]);
    }
    out
}

/// What was applied to each file, and what that gained.
pub fn tuned(files: &[Tuned], all: bool) -> String {
    let line = |file: &Tuned| {
        let applied = match &file.hints[..] {
            [] => format!("read ahead of {}", plural(file.reads_ahead, "read")),
            hints => format!("gave it {}", hints.join(" and ")),
        };
        let gain = file.saved_ns.map_or(String::new(), |ns| {
            format!(
                ", which {} about {}",
                if ns < 0 { "cost" } else { "saved" },
                duration(ns.unsigned_abs())
            )
        });
        wrap("  ", &format!("{}: {applied}{gain}", tail(&file.path, FILES.names)))
    };
    let lines: String = files.iter().take(if all { usize::MAX } else { SHOWN }).map(line).collect();
    if lines.is_empty() { lines } else { format!("\nTuned\n{lines}") }
}
