//! Under a launcher each rank has its own `laggard run`, and rank 0's reports when all have ended.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use laggard_config::job;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// Holds an empty file, `WORLD.RANK.UNIQUE`, for each rank that has ended and is not yet counted.
const ENDED: &str = ".ended";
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
    // A rank may be a script that gets here more than once.
    let prefix = format!("{world}.{}.", job::rank());
    let attempt = |_| {
        let _ = std::fs::create_dir(run.join(ENDED));
        let mut builder = tempfile::Builder::new();
        builder.prefix(&prefix).permissions(std::fs::Permissions::from_mode(0o666));
        builder.tempfile_in(run.join(ENDED)).ok()?.keep().ok()
    };
    // Rank 0 may remove the directory in between.
    (0..2).find_map(attempt);
}

/// On rank 0, waits for the others to sign off. Returns how many have not.
pub fn await_peers(run: &Path, status: ExitStatus) -> u32 {
    let Some((world, size)) = peers() else { return 0 };
    let is_interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        let _ = signal_hook::flag::register(signal, is_interrupted.clone());
    }
    let start = Instant::now();
    let patience = if status.success() { PATIENCE } else { PATIENCE_AFTER_FAILURE };
    loop {
        let ended = ended(&run.join(ENDED), &world);
        let missing = (size - 1).saturating_sub(ended.len() as u32);
        if missing == 0 || start.elapsed() >= patience || is_interrupted.load(Relaxed) {
            ended.values().for_each(|path| drop(std::fs::remove_file(path)));
            // It stays if a rank that runs again has signed off again.
            let _ = std::fs::remove_dir(run.join(ENDED));
            return missing;
        }
        // A listing costs more on a large job's file system, so they grow rarer.
        std::thread::sleep((start.elapsed() / 8).max(Duration::from_millis(2)));
    }
}

/// One file for each rank of a world that has any.
fn ended(directory: &Path, world: &str) -> BTreeMap<u32, PathBuf> {
    let rank_of = |entry: std::fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let (rank, _) = name.strip_prefix(world)?.strip_prefix('.')?.split_once('.')?;
        Some((rank.parse().ok()?, entry.path()))
    };
    std::fs::read_dir(directory).into_iter().flatten().flatten().filter_map(rank_of).collect()
}
