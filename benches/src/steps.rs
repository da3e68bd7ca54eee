//! Times `laggard steps` on simulated traces, against `otf2-print --silent`, which only reads them.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

const ROUNDS: usize = 5;
const MILLION: u64 = 1_000_000;

/// A pattern of `simulate.c`, its ranks, the events in each iteration, and the events wanted.
const TRACES: [(&str, u64, u64, u64); 8] = [
    ("ring", 64, 128, MILLION),
    ("ring", 64, 128, 10 * MILLION),
    ("halo", 64, 192, MILLION),
    ("tree", 64, 190, MILLION),
    ("source", 8, 2, MILLION),
    ("pipeline", 16, 32, MILLION),
    ("halo", 4096, 3 * 4096, MILLION),
    ("master", 4096, 4 * 4095, MILLION),
];

#[derive(Clone, Copy)]
struct Cost {
    /// User and system time, its children's included.
    seconds: f64,
    /// Of its largest process.
    peak_mib: f64,
}

/// Runs a command with at most 1,024 descriptors.
fn measure(words: &[&OsStr]) -> Result<Cost> {
    let mut command = Command::new("sh");
    command.args(["-c", "ulimit -n 1024 && exec \"$@\"", "sh"]).args(words);
    let pid = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?.id() as libc::pid_t;
    let mut status = 0;
    // SAFETY: all zeros is a valid `rusage`, and both pointers outlive the call.
    let (waited, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::wait4(pid, &mut status, 0, &mut usage), usage)
    };
    ensure!(waited == pid && status == 0, "{words:?} failed");
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Ok(Cost {
        seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        peak_mib: usage.ru_maxrss as f64 / 1024.0,
    })
}

fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

fn simulate(
    program: &Path,
    directory: &Path,
    pattern: &str,
    ranks: u64,
    iterations: u64,
) -> Result<PathBuf> {
    let settings = [format!("ranks={ranks}"), format!("iterations={iterations}")];
    let mut command = Command::new(program);
    command.arg(directory).args([pattern, "jitter=3000", "per_node=4"]).args(settings);
    ensure!(
        command.status().context("cannot run the simulator")?.success(),
        "the simulator failed"
    );
    Ok(directory.join("traces.otf2"))
}

fn main() -> Result<()> {
    let arguments: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [laggard, simulator] = &arguments[..] else {
        bail!("usage: steps LAGGARD SIMULATOR; `make bench-steps` does this");
    };
    println!("laggard steps: medians of {ROUNDS} interleaved runs, with at most 1,024 descriptors");
    println!(
        "{:<9} {:>6} {:>9} {:>7} {:>9} {:>13} {:>17}",
        "pattern", "ranks", "events", "CPU s", "peak MiB", "x otf2-print", "--correct-clocks"
    );
    for (pattern, ranks, per_iteration, events) in TRACES {
        let scratch = tempfile::tempdir()?;
        let trace = simulate(
            simulator,
            &scratch.path().join("trace"),
            pattern,
            ranks,
            events.div_ceil(per_iteration),
        )?;
        let (laggard, trace) = (laggard.as_os_str(), trace.as_os_str());
        let (mut ours, mut corrected, mut ratios) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            let cost = measure(&[laggard, "steps".as_ref(), trace])?;
            // It opens every rank at once.
            if ranks < 1000 {
                ratios.push(
                    cost.seconds
                        / measure(&["otf2-print".as_ref(), "--silent".as_ref(), trace])?.seconds,
                );
            }
            corrected.push(measure(&[
                laggard,
                "steps".as_ref(),
                trace,
                "--correct-clocks".as_ref(),
            ])?);
            ours.push(cost);
        }
        let of = |costs: &[Cost], field: fn(&Cost) -> f64| {
            median(costs.iter().map(field)).unwrap_or_default()
        };
        println!(
            "{pattern:<9} {ranks:>6} {events:>9} {:>7.2} {:>9.0} {:>13} {:>7.2} s {:>3.0} MiB",
            of(&ours, |cost| cost.seconds),
            of(&ours, |cost| cost.peak_mib),
            median(ratios.into_iter()).map_or("-".into(), |ratio| format!("{ratio:.1}")),
            of(&corrected, |cost| cost.seconds),
            of(&corrected, |cost| cost.peak_mib),
        );
    }
    Ok(())
}
