//! Darshan's logs, in formats 3.00 to 3.41 and either byte order.
//!
//! A log is a header, and compressed regions: the job, the files' names, and one for each module.
//! No length in it is believed before the bytes are there.

mod header;
mod heatmaps;
mod libraries;
mod modules;
mod region;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::{Job, Log};
use header::Header;
use region::{Budget, Region};

/// The memory that one log may take, unless the user says otherwise.
pub const MOST_BYTES: usize = 1 << 30;
const METADATA_BYTES: usize = 1024;
/// Darshan's own limit on the job's region.
const JOB_BYTES: usize = 4096;
const MOST_PROCESSES: i64 = 1 << 26;
/// The year 2500.
const LAST_SECOND: i64 = 16_725_225_600;

/// Reads a file, in about `most_bytes` of memory at most. An error names it and the cause.
pub fn read(path: &Path, most_bytes: usize) -> Result<Job> {
    let read = || {
        let (mut file, mut bytes) = (File::open(path)?, Vec::new());
        file.by_ref().take(header::IDENTITY_BYTES as u64).read_to_end(&mut bytes)?;
        header::identify(&bytes)?;
        let size = usize::try_from(file.metadata()?.len())?;
        Budget::new(most_bytes).spend(size)?;
        bytes.reserve(size);
        file.take(most_bytes as u64).read_to_end(&mut bytes)?;
        parse(&bytes, most_bytes)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// The same for a file's bytes.
pub fn parse(bytes: &[u8], most_bytes: usize) -> Result<Job> {
    let header = Header::parse(bytes)?;
    let mut region = Region::new(header.compression, header.big_endian, Budget::new(most_bytes));
    region.budget.spend(bytes.len())?;
    let mut log = Log { big_endian: header.big_endian, ..Log::default() };
    let mut job = Job { key: Job::key_of(bytes), ..Job::default() };

    region.open(header.job);
    read_job(&mut region, &header, &mut job, &mut log).context("in its description of the job")?;
    region.open(header.names);
    read_names(&mut region, &header, &mut job).context("in its names of files")?;
    for (name, module, bytes) in header.modules {
        region.open(bytes);
        let is_read = modules::read(&name, module.version, &mut region, &mut job, &mut log)
            .with_context(|| format!("in its {name} module"))?;
        if !is_read {
            let version = module.version;
            job.has_unread_parts = true;
            job.notes.push(format!(
                "skipped the {name} module, version {version}: Laggard does not read it"
            ));
        } else if module.partial {
            job.lacks_records |= !name.starts_with("DXT");
            job.notes.push(format!(
                "the {name} module is partial: Darshan ran out of memory for it, so its sums are \
                too low"
            ));
        }
        log.modules.push((name, module));
    }
    log.version = header.version.into();
    heatmaps::note_unrecorded(&log, &mut job);
    mark_pipes(&mut job);
    Ok(Job { log: Some(log), ..job })
}

/// A log does not say what kind a file is. One that is called a pipe is taken for one if it was used
/// like one: it moved little, and nearly all its time went to waiting for the other end to open.
fn mark_pipes(job: &mut Job) {
    for record in job.records.iter_mut().filter(|it| it.metadata_s > 9.0 * it.time_s()) {
        let name = job.paths.get(&record.file).and_then(|it| it.rsplit('/').next());
        let mut words = name.unwrap_or_default().split(|it: char| !it.is_alphabetic());
        record.is_stream = record.bytes() < 1 << 20
            && words.any(|word| ["pipe", "fifo"].iter().any(|it| word.eq_ignore_ascii_case(it)));
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|it| *it == 0).next().unwrap_or_default()).into_owned()
}

fn read_job(region: &mut Region, header: &Header, job: &mut Job, log: &mut Log) -> Result<()> {
    let has_nanoseconds = header.version == "3.41";
    let words = region.words(if has_nanoseconds { 7 } else { 5 })?;
    let [uid, start, start_ns, end, end_ns, nprocs, job_id] = match has_nanoseconds {
        true => [0, 1, 2, 3, 4, 5, 6].map(|at| words.int(at)),
        false => [words.int(0), words.int(1), 0, words.int(2), 0, words.int(3), words.int(4)],
    };
    ensure!((1..=MOST_PROCESSES).contains(&nprocs), "it is corrupt: it has {nprocs} processes");
    let is_time = |(s, ns)| (0..LAST_SECOND).contains(&s) && (0..1_000_000_000).contains(&ns);
    ensure!(
        is_time((start, start_ns)) && is_time((end, end_ns)),
        "it is corrupt: a time is absurd"
    );
    (job.uid, job.job_id, job.nprocs) =
        (uid.try_into().ok(), job_id.try_into().ok(), nprocs as u32);
    [job.start_unix_s, job.end_unix_s] =
        [(start, start_ns), (end, end_ns)].map(|(s, ns)| s as f64 + ns as f64 / 1e9);
    // Whole seconds are counted inclusively.
    job.run_time_s = (job.end_unix_s - job.start_unix_s + f64::from(!has_nanoseconds)).max(0.0);

    let metadata = text(region.take(METADATA_BYTES)?);
    log.library_version =
        metadata.lines().find_map(|it| it.strip_prefix("lib_ver=")).map(Into::into);
    let rest = text(region.up_to(JOB_BYTES)?);
    ensure!(region.is_over()?, "it is corrupt: it is too long");
    let mut lines = rest.split('\n');
    job.command = laggard_secrets::presentable(lines.next().unwrap_or_default().trim());
    job.lustre_mounts =
        lines.filter_map(|it| it.strip_prefix("lustre\t")).map(Into::into).collect();
    Ok(())
}

fn read_names(region: &mut Region, header: &Header, job: &mut Job) -> Result<()> {
    const LONGEST: usize = 1 << 14;
    while !region.is_over()? {
        let file = region.words(1)?.int(0) as u64;
        let length = match header.version {
            "3.00" => header::number(region.take(4)?, header.big_endian) as usize,
            _ => {
                region.peek(LONGEST)?.iter().position(|it| *it == 0).map_or(usize::MAX, |at| at + 1)
            }
        };
        if length > LONGEST {
            bail!("it is corrupt: a name has no end");
        }
        region.budget.spend(length + 64)?;
        let path = region.take(length)?;
        let path = String::from_utf8_lossy(path.strip_suffix(&[0]).unwrap_or(path));
        // DAOS lists an object without a name, and DFS then the same as a file.
        if !path.is_empty() {
            job.paths.entry(file).or_insert_with(|| path.into());
        }
    }
    Ok(())
}
