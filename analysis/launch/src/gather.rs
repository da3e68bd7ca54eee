//! Under a launcher each rank has its own `laggard run`, and rank 0's reports when all have ended.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use laggard_config::job;
use laggard_dump::ENDED;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// How long rank 0 waits for the others.
const PATIENCE: Duration = Duration::from_secs(10);
/// After a failure the others may be stuck, and the launcher ends them only once we have exited.
const PATIENCE_AFTER_FAILURE: Duration = Duration::from_millis(500);

/// The launcher's id for the ranks beside this one, and their number, if there are any.
fn peers() -> Option<(String, u32)> {
    job::world().zip(job::size()).filter(|(_, size)| *size > 1)
}

/// Whether this command is one of several ranks.
pub fn has_peers() -> bool {
    peers().is_some()
}

/// Tells rank 0 that this rank's program has ended.
pub fn sign_off(run: &Path) {
    let Some((world, _)) = peers() else { return };
    let host = job::host_group(
        &laggard_sensors::host_name().unwrap_or_default(),
        laggard_sensors::clock_id().as_deref(),
    );
    let _ = fs::create_dir(run.join(ENDED));
    let file = File::options()
        .append(true)
        .create(true)
        .open(run.join(ENDED).join(format!("{world}.{host}")));
    let _ = file.and_then(|mut file| file.write_all(format!("{}\n", job::rank()).as_bytes()));
}

/// On rank 0, waits for the others to sign off. Returns how many have not.
pub fn await_peers(run: &Path, status: ExitStatus) -> u32 {
    let Some((world, size)) = peers() else { return 0 };
    let is_interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        let _ = signal_hook::flag::register(signal, is_interrupted.clone());
    }
    sign_off(run);
    let start = Instant::now();
    let patience = if status.success() { PATIENCE } else { PATIENCE_AFTER_FAILURE };
    loop {
        let ended = ended(&run.join(ENDED), &world);
        // A rank may be a script that gets here more than once.
        let turn = ended.get(&0).copied().unwrap_or(1);
        let missing = (1..size)
            .filter(|rank| ended.get(rank).is_none_or(|&times| times < turn))
            .count() as u32;
        if missing == 0 || start.elapsed() >= patience || is_interrupted.load(Relaxed) {
            return missing;
        }
        // A listing costs more on a large job's file system, so they grow rarer.
        std::thread::sleep((start.elapsed() / 8).max(Duration::from_millis(2)));
    }
}

/// How often each rank of a world has.
fn ended(directory: &Path, world: &str) -> BTreeMap<u32, u32> {
    let (files, mut ranks) =
        (fs::read_dir(directory).into_iter().flatten().flatten(), BTreeMap::new());
    for file in
        files.filter(|it| it.file_name().to_string_lossy().starts_with(&format!("{world}.")))
    {
        for line in fs::read_to_string(file.path()).unwrap_or_default().split_inclusive('\n') {
            if let Some(Ok(rank)) = line.strip_suffix('\n').map(str::parse) {
                *ranks.entry(rank).or_default() += 1;
            }
        }
    }
    ranks
}
