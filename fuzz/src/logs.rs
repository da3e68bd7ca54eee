//! The reader of Darshan's logs, and all that is computed from one.

use laggard_io::diagnosis::Diagnosis;
use laggard_io::factors::Files;
use laggard_io::{Summary, darshan};

pub fn darshan(input: &[u8]) {
    let Ok(job) = darshan::parse(input, 64 << 20) else { return };
    Summary::of(&job);
    // The command is slow to start, and adds only the findings' words.
    if !Diagnosis::of(&job, &Files::of(&job), None, &[]).findings.is_empty()
        && input.len().is_multiple_of(8)
    {
        std::fs::write("log.darshan", input).unwrap();
        laggard_cli::execute(["laggard", "io", "diagnose", "log.darshan"].map(Into::into)).unwrap();
    }
}
