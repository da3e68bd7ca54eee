//! Standard output and standard error.

use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;

use laggard_words::{USUAL_WIDTH, printable, printable_json, set_width};

use crate::progress::aside;

/// One line to standard error.
pub fn say(message: &str) {
    let _ = aside(|| writeln!(io::stderr(), "laggard: {}", printable(message)));
}

/// Prints a result. A reader that has seen enough, such as `head`, is no error.
pub fn print(result: &str) -> io::Result<()> {
    match aside(|| io::stdout().write_all(result.as_bytes()).and_then(|()| io::stdout().flush())) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other,
    }
}

/// Prints a result as JSON.
pub fn print_json(result: &impl serde::Serialize) -> io::Result<()> {
    print(&(printable_json(&serde_json::to_string_pretty(result)?) + "\n"))
}

/// Has text keep to `COLUMNS`, or to the terminal that it goes to. A file or a pipe gets the usual width.
pub fn learn_width(stream: impl AsFd) {
    let given = std::env::var("COLUMNS").ok().and_then(|text| text.parse().ok());
    let measured = rustix::termios::tcgetwinsize(stream).ok().map(|size| size.ws_col.into());
    set_width(given.or(measured).filter(|&columns| columns > 0).unwrap_or(USUAL_WIDTH));
}
