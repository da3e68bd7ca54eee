//! Runs the ping-pong under each tool, and prints what each adds to an MPI call.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use laggard_dump::Run;
use laggard_dump::tables::PROCESSES;

const MPIRUN: &str = "--allow-run-as-root --bind-to none --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo -n";
/// A figure counts only with nothing dropped, so a run that drops is repeated.
const ATTEMPTS: u32 = 5;

/// The bare call, the median and the mean that are added to it, and the CPU time of the tool's threads.
fn measure(ranks: u32, tool: &[String], driver: &Path) -> Result<[f64; 4]> {
    for _ in 0..ATTEMPTS {
        let scratch = tempfile::tempdir()?;
        let mut command = Command::new("mpirun.openmpi");
        command.args(MPIRUN.split(' ')).arg(ranks.to_string()).args(tool).arg(driver);
        let output = command
            .env("LAGGARD_OUTPUT", "run")
            .current_dir(&scratch)
            .output()
            .context("cannot start mpirun.openmpi")?;
        ensure!(
            output.status.success(),
            "{tool:?} failed: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        if !has_dropped(&scratch.path().join("run"))? {
            let parse = |line: &str| {
                line.split(' ')
                    .map(|word| word.parse().ok())
                    .collect::<Option<Vec<f64>>>()?
                    .try_into()
                    .ok()
            };
            return String::from_utf8(output.stdout)?
                .lines()
                .find_map(parse)
                .context("the driver printed no figures");
        }
    }
    bail!("records were dropped in each of {ATTEMPTS} runs with {tool:?}")
}

fn has_dropped(path: &Path) -> Result<bool> {
    let Ok(run) = Run::open(path) else { return Ok(false) };
    let mut dropped = 0;
    for process in run.processes() {
        dropped += run.read(&PROCESSES, process)?.iter().map(|row| row.dropped).sum::<u64>();
    }
    Ok(dropped > 0)
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, library, driver] = &arguments[..] else { bail!("usage: mpi LIBLAGGARD_MPI DRIVER") };
    let driver = std::path::absolute(driver)?;
    let laggard =
        |mode| vec!["env".into(), format!("LAGGARD={mode}"), format!("LD_PRELOAD={library}")];
    let tools = [
        ("no tool", Vec::new()),
        ("Laggard, off", laggard("0")),
        ("Laggard, summary", laggard("summary")),
        ("Laggard, trace", laggard("trace")),
        ("EZTrace", ["eztrace", "-t", "openmpi"].map(String::from).into()),
    ];
    for (ranks, title) in [(2, "Ping-pong"), (1, "Irecv, Send and Wait to self")] {
        println!(
            "\n{:<40} {:>8} {:>8} {:>8} {:>14}",
            format!("{title}, ns a call"),
            "bare",
            "+median",
            "+mean",
            "other threads"
        );
        for (name, tool) in &tools {
            let [bare, median, mean, others] = measure(ranks, tool, &driver)?;
            println!("  {name:<38} {bare:>8.0} {median:>8.0} {mean:>8.0} {others:>14.0}");
        }
    }
    Ok(())
}
