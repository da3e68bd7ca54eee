//! The files that took most time.

use laggard_report::File;
use laggard_units::{bytes, duration};
use laggard_words::{Grid, tail};

const FILES: Grid = Grid { names: 40, figures: &[6, 9, 10, 9] };
const SHOWN: usize = 3;

pub fn render(files: &[File], all: bool) -> String {
    if files.is_empty() {
        return String::new();
    }
    let title = "Files (more: laggard io diagnose)";
    let mut out = format!("\n{}", FILES.heading(title, &["by", "read", "written", "time"]));
    for file in files.iter().take(if all { usize::MAX } else { SHOWN }) {
        let (path, interface) = (tail(&file.path, FILES.names), tail(&file.interface, 6));
        let (read, written) = (bytes(file.bytes_read), bytes(file.bytes_written));
        let time = duration(file.time_ns);
        out += &FILES.row(&path, &[interface, read, written, time]);
    }
    out
}
