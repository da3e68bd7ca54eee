//! Standard output and standard error.

use std::io::{self, ErrorKind, Write};

use laggard_words::{printable, printable_json};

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
