//! Which job a process belongs to, and which directory is that job's.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use laggard_dump::shared::GROUP_END;
use laggard_dump::{ENDED, JOB_FILE, RANKS, process_id};

use laggard_launcher::place;
pub use laggard_launcher::{has_peers, rank, size, world};

/// The words in one file of [`RANKS`].
const RANKS_A_FILE: u32 = 512;

/// The launcher's id for a job of several processes, or else a new one.
///
/// A launcher's id for one process will not do: an interactive shell has one, and would give it to
/// every program that it starts.
pub fn identity() -> String {
    place().launch.clone().filter(|_| size() != Some(1)).unwrap_or_else(new_id)
}

/// An id from the time and the PID.
pub fn new_id() -> String {
    let millis = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
    format!("{millis:x}-{}", std::process::id())
}

/// The run directory of a job that names none.
pub fn default_directory(program: &Path, job: &str) -> PathBuf {
    // The ranks of a job of several programs must agree too.
    let is_mixed = std::env::var("OMPI_NUM_APP_CTX").is_ok_and(|count| count != "1");
    let launcher =
        if is_mixed { Some("mpirun") } else { std::env::var_os("SLURM_HET_SIZE").map(|_| "srun") };
    let program = launcher.map_or(program, Path::new);
    let program = program.file_name().unwrap_or_default().to_string_lossy();
    format!("laggard-{}-{}", file_safe(&program), file_safe(job)).into()
}

/// A host's name as it appears in the names of files.
pub fn host_label(host: &str) -> String {
    file_safe(host).trim_start_matches(['.', '_']).into()
}

/// The name of the files that a host's ranks share. Appending is safe only under one kernel, and two hosts may have one
/// name, so it depends on the id of the host's clock. It also does on the release, which decides the columns.
pub fn host_group(host: &str, clock_id: Option<&str>) -> String {
    let id = process_id(&format!("{} {}", env!("CARGO_PKG_VERSION"), clock_id.unwrap_or_default()));
    format!("{}-{:06x}{GROUP_END}", host_label(host), id >> 29)
}

/// The start of a text, with only characters that are safe in a file's name.
pub fn file_safe(text: &str) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() || "-_.".contains(c) { c } else { '_' };
    text.chars().take(64).map(safe).collect()
}

/// Makes `wanted` this job's directory or, if it is another's, the first such of `wanted-2`,
/// `wanted-3` and so on. All of a job's processes arrive at the same one.
pub fn claim(wanted: &Path, job: &str) -> io::Result<PathBuf> {
    for directory in candidates(wanted) {
        if directory != wanted && directory.is_file() {
            continue;
        }
        fs::create_dir_all(&directory)?;
        if try_claim(&directory.join(JOB_FILE), job)? && is_same_launch(&directory, job)? {
            return Ok(directory);
        }
    }
    Err(io::Error::other("it and all its numbered siblings belong to other jobs"))
}

fn candidates(wanted: &Path) -> impl Iterator<Item = PathBuf> {
    let sibling = |number: u32| {
        // `.` and `..` have no name to add a number to.
        let base = match wanted.file_name() {
            Some(_) => wanted.components().collect(),
            None => wanted.canonicalize().ok()?,
        };
        let mut sibling = base.into_os_string();
        sibling.push(format!("-{number}"));
        Some(sibling.into())
    };
    [wanted.to_owned()].into_iter().chain((2..100_000).map_while(sibling))
}

/// The directory that some process has claimed for this job, if any has.
pub fn claimed(wanted: &Path, job: &str) -> Option<PathBuf> {
    let is_ours = |directory: &PathBuf| {
        fs::read(directory.join(JOB_FILE)).is_ok_and(|owner| owner.trim_ascii() == job.as_bytes())
    };
    candidates(wanted).take_while(|directory| directory.exists()).filter(is_ours).last()
}

/// A launcher's id may recur, as Hydra's does on a fixed port. Then each rank finds that its place
/// in the directory was taken under another daemon, or that the job had another size.
fn is_same_launch(directory: &Path, job: &str) -> io::Result<bool> {
    let place = place();
    let is_recurring = place.launch.as_deref() == Some(job);
    let (true, Some(world), Some(daemon)) = (is_recurring, &place.world, &place.daemon) else {
        return Ok(true);
    };
    let ranks = directory.join(RANKS);
    fs::create_dir_all(&ranks)?;
    Ok(try_claim(&ranks.join(world), &place.size.unwrap_or(0).to_string())?
        && claim_rank(
            &ranks.join(format!("{world}.{}", place.rank / RANKS_A_FILE)),
            place.rank,
            daemon,
        )?)
}

/// As [`try_claim`], for a rank's word in a file. No other rank of a launch writes that.
fn claim_rank(path: &Path, rank: u32, daemon: &str) -> io::Result<bool> {
    let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    let (own, mut found) = ((process_id(daemon) | 1).to_le_bytes(), [0; 8]);
    let offset = u64::from(rank % RANKS_A_FILE) * own.len() as u64;
    match file.read_at(&mut found, offset)? > 0 && found != [0; 8] {
        true => Ok(found == own),
        false => file.write_all_at(&own, offset).map(|()| true),
    }
}

/// Removes a directory that was claimed, if it holds nothing else.
pub fn release(directory: &Path) -> io::Result<()> {
    let is_claim =
        |entry: fs::DirEntry| [RANKS, ENDED, JOB_FILE].iter().any(|it| entry.file_name() == *it);
    if !fs::read_dir(directory)?.flatten().all(is_claim) {
        return Err(ErrorKind::DirectoryNotEmpty.into());
    }
    unclaim(directory)?;
    fs::remove_dir(directory)
}

/// Makes a directory no job's.
pub fn unclaim(directory: &Path) -> io::Result<()> {
    for claims in [RANKS, ENDED] {
        let _ = fs::remove_dir_all(directory.join(claims));
    }
    fs::remove_file(directory.join(JOB_FILE))
}

/// Writes `owner` to a new file, or returns whether the file names it already.
fn try_claim(path: &Path, owner: &str) -> io::Result<bool> {
    match File::create_new(path) {
        Ok(mut file) => {
            let written = file.write_all(format!("{owner}\n").as_bytes());
            return written.map(|()| true).inspect_err(|_| drop(fs::remove_file(path)));
        }
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
        Err(error) => return Err(error),
    }
    // Another process may have created the file and not yet written it.
    for _ in 0..100 {
        match fs::read(path)? {
            found if found.is_empty() => std::thread::sleep(Duration::from_millis(10)),
            found => return Ok(found.trim_ascii() == owner.as_bytes()),
        }
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_keeps_its_directory_and_others_get_siblings() {
        let root = tempfile::tempdir().unwrap();
        let claim = |job| claim(&root.path().join("deep/run/"), job).unwrap();
        let claimed = ["a", "b", "a", "c", "b"].map(claim);
        let names = claimed.each_ref().map(|path| path.file_name().unwrap().to_str().unwrap());
        assert_eq!(names, ["run", "run-2", "run", "run-3", "run-2"]);
    }
}
