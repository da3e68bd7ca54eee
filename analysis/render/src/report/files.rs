//! The files that took most time.

use std::fmt::Write;

use laggard_report::File;
use laggard_units::{bytes, duration};
use laggard_words::tail;

const SHOWN: usize = 3;

pub fn render(files: &[File], all: bool) -> String {
    if files.is_empty() {
        return String::new();
    }
    let title = "Files (more: laggard io diagnose)";
    let mut out =
        format!("\n{title:<42} {:>6} {:>9} {:>10} {:>9}\n", "by", "read", "written", "time");
    for file in files.iter().take(if all { usize::MAX } else { SHOWN }) {
        let (path, interface) = (tail(&file.path, 40), tail(&file.interface, 6));
        let (read, written) = (bytes(file.bytes_read), bytes(file.bytes_written));
        let time = duration(file.time_ns);
        let _ = writeln!(out, "  {path:<40} {interface:>6} {read:>9} {written:>10} {time:>9}");
    }
    out
}
