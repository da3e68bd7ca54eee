//! What finding causes costs a real solver, against the same recording without.

use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, bail, ensure};

const ROUNDS: usize = 41;
/// The second `off` shows how far the machine alone moves the figure.
const VARIANTS: [&str; 4] = ["off", "off", "auto", "schedstat"];

fn seconds(laggard: &str, program: &str, evidence: &str, waiting: &str) -> Result<f64> {
    let scratch = tempfile::tempdir()?;
    let mut command = Command::new(laggard);
    command.args(["run", "--mode", "summary", "-o"]).arg(scratch.path()).arg(program);
    command.envs([
        ("LAGGARD_CAUSES", evidence),
        ("OMP_WAIT_POLICY", waiting),
        ("OMP_NUM_THREADS", "2"),
    ]);
    let start = Instant::now();
    ensure!(
        command.stdout(Stdio::null()).stderr(Stdio::null()).status()?.success(),
        "{program} failed"
    );
    Ok(start.elapsed().as_secs_f64())
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, laggard, program] = &arguments[..] else { bail!("usage: causes LAGGARD PROGRAM") };
    println!("\nRun time against LAGGARD_CAUSES=off: medians of {ROUNDS} interleaved runs");
    for waiting in ["active", "passive"] {
        let mut ratios = VARIANTS.map(|_| Vec::new());
        for _ in 0..ROUNDS {
            let times: Vec<f64> = VARIANTS
                .iter()
                .map(|it| seconds(laggard, program, it, waiting))
                .collect::<Result<_>>()?;
            ratios.iter_mut().zip(&times).for_each(|(ratios, time)| ratios.push(time / times[0]));
        }
        for (evidence, mut ratios) in VARIANTS.into_iter().zip(ratios).skip(1) {
            ratios.sort_by(f64::total_cmp);
            println!("  {waiting:<8} waiting, {evidence:<10} {:.3}", ratios[ROUNDS / 2]);
        }
    }
    Ok(())
}
