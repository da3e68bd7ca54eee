//! Runs the C driver in each mode, and prints what an empty region costs against the floor.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use laggard_dump::Run;
use laggard_dump::tables::{PROCESSES, PROFILE};

/// A turn is twice the largest ring, so the collector has to keep up within it.
const PAIRS: u64 = 500_000;
const ROUNDS: u64 = 41;
/// A figure counts only with nothing dropped, so a run that drops is repeated.
const ATTEMPTS: u32 = 5;

struct Measurement {
    /// By variant: nanoseconds for a pair on the thread, and in CPU time of all threads.
    times: HashMap<String, (f64, f64)>,
    bytes_per_event: f64,
    attempts: u32,
}

fn bytes_under(path: &Path) -> u64 {
    let entries = std::fs::read_dir(path).into_iter().flatten().flatten();
    let size = |path: &Path| {
        if path.is_dir() { bytes_under(path) } else { path.metadata().map_or(0, |file| file.len()) }
    };
    entries.map(|entry| size(&entry.path())).sum()
}

fn measure(
    driver: &Path,
    settings: &[(&str, &str)],
    rounds: u64,
    variants: &[&str],
) -> Result<Measurement> {
    for attempts in 1..=ATTEMPTS {
        let scratch = tempfile::tempdir()?;
        let run = scratch.path().join("run");
        let output = Command::new(driver)
            .args([rounds.to_string(), PAIRS.to_string()])
            .arg(scratch.path().join("otf2"))
            .args(variants)
            .envs(settings.iter().copied())
            .env("LAGGARD_OUTPUT", &run)
            .output()?;
        ensure!(
            output.status.success(),
            "the driver failed: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        if run.exists() && !is_whole(&Run::open(&run)?, rounds * PAIRS)? {
            continue;
        }
        let parse = |line: &str| {
            let [name, thread, all] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
            Some((name.to_owned(), (thread.parse().ok()?, all.parse().ok()?)))
        };
        let times = String::from_utf8(output.stdout)?.lines().filter_map(parse).collect();
        let bytes_per_event = bytes_under(scratch.path()) as f64 / (2 * rounds * PAIRS) as f64;
        return Ok(Measurement { times, bytes_per_event, attempts });
    }
    bail!("records were dropped in each of {ATTEMPTS} runs with {settings:?}")
}

fn is_whole(run: &Run, pairs: u64) -> Result<bool> {
    let process = run.processes().first().context("nothing was recorded")?;
    let counted: u64 = run.read(&PROFILE, process)?.iter().map(|entry| entry.count).sum();
    Ok(counted == pairs
        && run.read(&PROCESSES, process)?.iter().all(|row| row.dropped + row.unwritten == 0))
}

fn main() -> Result<()> {
    let driver = std::env::args_os()
        .nth(1)
        .context("usage: laggard-benches DRIVER; `make bench` does this")?;
    let driver = Path::new(&driver);
    println!("A begin and an end: ns, and the ratio to the floor in the same process");
    println!(
        "{:<28} {:>8} {:>16} {:>16} {:>11} {:>5}",
        "", "floor", "on the thread", "all threads", "bytes/event", "runs"
    );
    for (title, mode, clock, variant) in [
        ("disabled", "0", "auto", "literal"),
        ("summary", "summary", "auto", "literal"),
        ("trace", "trace", "auto", "literal"),
        ("trace, laggard_begin(name)", "trace", "auto", "string"),
        ("trace, no cycle counter", "trace", "monotonic", "literal"),
        ("OTF2 writer", "0", "auto", "otf2"),
    ] {
        let found = measure(
            driver,
            &[("LAGGARD", mode), ("LAGGARD_CLOCK", clock)],
            ROUNDS,
            &["floor", variant],
        )?;
        let (floor, (thread, all)) = (found.times["floor"], found.times[variant]);
        println!(
            "{title:<28} {:>8.1} {thread:>8.1} {:>6.2}x {all:>8.1} {:>6.2}x {:>11.2} {:>5}",
            floor.0,
            thread / floor.0,
            all / floor.1,
            found.bytes_per_event,
            found.attempts
        );
    }

    println!("\nPeak memory of one thread's trace, beyond the disabled program's");
    let peak_mib = |mode, rounds| {
        let settings = [("LAGGARD", mode), ("LAGGARD_ON_FULL", "wait")];
        anyhow::Ok(measure(driver, &settings, rounds, &["literal"])?.times["peak"].0 / 1024.0)
    };
    let disabled = peak_mib("0", 1)?;
    for rounds in [10, 1000] {
        println!(
            "{:>14} events {:>6.1} MiB",
            2 * rounds * PAIRS,
            peak_mib("trace", rounds)? - disabled
        );
    }
    Ok(())
}
