//! What `--memory` adds to `laggard run`, on a triad and on LAMMPS.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

/// For each program.
const BUDGET: Duration = Duration::from_secs(50);
const FEWEST_PAIRS: usize = 5;
const MPIRUN: &str = "mpirun.openmpi --allow-run-as-root --mca pml ob1 --mca btl self,vader \
                      --mca oob_tcp_if_include lo -n 2";
const MELT: &str = include_str!("../in.melt");

/// The seconds that the program itself reports, and those of its collectors on a CPU.
fn seconds(laggard: &Path, command: &[&str], with_memory: bool) -> Result<[f64; 2]> {
    let scratch = tempfile::tempdir()?;
    std::fs::write(scratch.path().join("in.melt"), MELT)?;
    let run = |arguments: &[&[&str]]| {
        let mut command = Command::new(laggard);
        let output = command.args(arguments.concat()).current_dir(scratch.path()).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    };
    let flags: &[&str] = if with_memory { &["--memory"] } else { &[] };
    let printed = run(&[&["run", "-o", "run"], flags, &["--"], command])?;
    let (_, rest) = printed.split_once("Loop time of ").context("the program gave no time")?;
    let report: serde_json::Value = serde_json::from_str(&run(&[&["report", "run", "--json"]])?)?;
    let samples = report["memory"]["samples"].as_u64();
    ensure!(!with_memory || samples > Some(0), "nothing was sampled: {}", report["warnings"]);
    let collector_ns = report["run"]["collector_ns"].as_f64().context("no collector_ns")?;
    Ok([rest.split_whitespace().next().unwrap_or_default().parse()?, collector_ns / 1e9])
}

fn quartiles(mut values: Vec<f64>) -> String {
    values.sort_by(f64::total_cmp);
    let [low, median, high] = [1, 2, 3].map(|quarters| 100.0 * values[values.len() * quarters / 4]);
    format!("{median:+5.1}% ({low:+.1}% to {high:+.1}%)")
}

fn main() -> Result<()> {
    let paths =
        std::env::args().skip(1).map(std::fs::canonicalize).collect::<Result<Vec<_>, _>>()?;
    let [laggard, triad] = &paths[..] else { bail!("usage: memory LAGGARD TRIAD") };
    let triad = vec![triad.to_str().context("the triad's path is not UTF-8")?];
    let lammps =
        MPIRUN.split_whitespace().chain(["lmp", "-in", "in.melt", "-log", "none"]).collect();
    println!("\nAdded by --memory, as a share of the run time without: median and quartiles");
    for (name, command) in [("triad", triad), ("LAMMPS", lammps)] {
        let (start, mut elapsed, mut collectors) = (Instant::now(), Vec::new(), Vec::new());
        while elapsed.len() < FEWEST_PAIRS || start.elapsed() < BUDGET {
            let mut times = [[0.0; 2]; 2];
            for turn in [elapsed.len() % 2, 1 - elapsed.len() % 2] {
                times[turn] = seconds(laggard, &command, turn == 1)?;
            }
            let [without, with] = times;
            elapsed.push(with[0] / without[0] - 1.0);
            collectors.push((with[1] - without[1]) / without[0]);
        }
        let (pairs, elapsed, collectors) =
            (elapsed.len(), quartiles(elapsed), quartiles(collectors));
        println!("  {name:<7} elapsed {elapsed}, collectors' CPU {collectors}, {pairs} pairs");
    }
    Ok(())
}
