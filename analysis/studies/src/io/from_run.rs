//! A recorded run as a job, like that of a Darshan log.

use std::sync::Arc;

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::{IO_FILES, IO_OPERATIONS, IoFile, Process};
use laggard_io::factors::Files;
use laggard_io::{Burst, Interface, Job, Layout, Record, Side};
use laggard_record::IoAction;
use laggard_run::losses::Losses;
use laggard_run::times::Times;
use rustc_hash::{FxHashMap, FxHashSet};

/// A pause of this share of the run, and of that many seconds, ends a burst.
const PAUSE: f64 = 0.01;
const LEAST_PAUSE_S: f64 = 0.001;

fn seconds(ns: u64) -> f64 {
    ns as f64 / 1e9
}

/// A run's file I/O, as if a Darshan log held it.
pub fn read(run: &Run) -> Result<Job> {
    let mut members = Vec::new();
    for name in run.processes() {
        let (row, rank) = run.process(name)?;
        members.push((name, row, rank));
    }
    members.sort_by_key(|(_, row, rank)| (row.start_unix_ns, *rank, row.pid));
    let Some((_, first, _)) = members.first() else {
        anyhow::bail!("nothing was recorded in {}", run.path().display());
    };
    let times = Times::of(run)?;
    let end_ns = |name, row: &Process| times.axis(name)(row.start_ns + row.duration_ns);
    let run_time_s = seconds(members.iter().map(|it| end_ns(it.0, &it.1)).max().unwrap_or(0));
    let start_unix_s = times.start_unix_ns as f64 / 1e9;
    let ranks = || members.iter().map(|(_, row, _)| row).filter(|it| it.ranks.is_some());
    // A launcher gives ranks to programs without MPI too.
    let launched = members.iter().map(|(.., rank)| rank.saturating_add(1));
    let identity = format!("{} {} {}", first.host, first.pid, first.start_unix_ns);
    let mut job = Job {
        key: Job::key_of(identity.as_bytes()),
        job_id: members.iter().find_map(|(_, row, _)| slurm_id(row.world.as_deref()?)),
        command: ranks().next().unwrap_or(first).command.clone(),
        nprocs: ranks().filter_map(|it| it.ranks).chain(launched).max().unwrap_or(1),
        start_unix_s,
        end_unix_s: start_unix_s + run_time_s,
        run_time_s,
        ..Job::default()
    };

    let (mut ids, mut pipes) = (FxHashMap::<Arc<str>, u64>::default(), FxHashSet::default());
    for (process, (name, _, rank)) in (0..).zip(&members) {
        let axis = times.axis(name);
        let time = |ns: u64| seconds(axis(ns));
        let mut places = FxHashMap::default();
        for file in run.read(&IO_FILES, name)? {
            let Some(interface) = Interface::named(&file.interface) else { continue };
            let next = ids.len() as u64;
            let id = *ids.entry(file.path.clone()).or_insert(next);
            if let (Some(stripe_size), Some(targets)) = (file.stripe_size, &file.targets) {
                let layout = layout(stripe_size, targets);
                let known = job.layouts.entry(id).or_default();
                if layout.stripe_count > known.stripe_count {
                    *known = layout;
                }
            }
            pipes.extend((file.is_pipe == Some(true)).then_some(id));
            places.insert(file.file, job.records.len());
            job.records.push(Record {
                file: id,
                rank: Some(*rank),
                process,
                interface,
                is_stream: is_stream(&file.path),
                opens: file.opens,
                sides: sides(&file, time),
                metadata_s: seconds(file.metadata_ns),
                hints: file.hints,
                ..Record::default()
            });
        }
        add_bursts(run, name, &places, time, &mut job)?;
    }
    // Only a process that had to wait for a pipe has learnt that it is one.
    job.records.iter_mut().for_each(|it| it.is_stream |= pipes.contains(&it.file));
    job.paths = ids.into_iter().map(|(path, id)| (id, path)).collect();
    let losses = Losses::of(run)?;
    (job.lacks_records, job.notes) = (!losses.is_complete, losses.warnings);
    note_hidden_bytes(&mut job);
    Ok(job)
}

/// Time on these is mostly spent waiting for another program, or making bytes up.
fn is_stream(path: &str) -> bool {
    let device = path.strip_prefix("/dev/").unwrap_or_default();
    matches!(path, "<stdin>" | "<stdout>" | "<stderr>")
        || matches!(device, "null" | "zero" | "full" | "random" | "urandom" | "ptmx")
        || ["tty", "pts/"].iter().any(|it| device.starts_with(it))
}

fn note_hidden_bytes(job: &mut Job) {
    let files = Files::of(job);
    let hidden = files.each().find(|records| job.hides_bytes(records)).map(|it| it[0].file);
    if let Some(file) = hidden {
        job.lacks_records = true;
        job.notes.push(format!(
            "MPI-IO moved bytes of {} by calls that are not recorded, such as aio, so POSIX's sums \
            and a diagnosis lack them",
            job.path(file)
        ));
    }
}

/// A world that `srun` started is named `JOB.STEP-DIGEST`.
fn slurm_id(world: &str) -> Option<u64> {
    let (job, step) = world.split_once('-')?.0.split_once('.')?;
    step.parse::<u32>().and(job.parse()).ok()
}

fn layout(stripe_size: u64, stripes: &[u64]) -> Layout {
    let mut targets: Vec<u32> = stripes.iter().filter_map(|it| (*it).try_into().ok()).collect();
    targets.sort_unstable();
    targets.dedup();
    Layout { stripe_size, stripe_count: stripes.len() as u32, targets, available: None }
}

fn sides(it: &IoFile, time: impl Fn(u64) -> f64) -> [Side; 2] {
    [0, 1].map(|side| {
        let requests = [it.reads, it.writes][side];
        let small = [it.reads_up_to_1kib, it.writes_up_to_1kib][side];
        let mut sizes = [0; 10];
        sizes[1] = small;
        sizes[4] = [it.reads_up_to_1mib, it.writes_up_to_1mib][side].saturating_sub(small);
        Side {
            requests,
            bytes: [it.bytes_read, it.bytes_written][side],
            time_s: seconds([it.read_ns, it.write_ns][side]),
            first_s: [it.first_read_ns, it.first_write_ns][side].map_or(0.0, &time),
            last_s: [it.last_read_ns, it.last_write_ns][side].map_or(0.0, &time),
            consecutive: [it.consecutive_reads, it.consecutive_writes][side],
            collective: [it.collective_reads, it.collective_writes][side],
            sizes,
            ..Side::default()
        }
    })
}

/// Splits each record's calls at their pauses, if the trace has all of its bytes.
fn add_bursts(
    run: &Run,
    process: &str,
    places: &FxHashMap<u32, usize>,
    time: impl Fn(u64) -> f64,
    job: &mut Job,
) -> Result<()> {
    let pause = (PAUSE * job.run_time_s).max(LEAST_PAUSE_S);
    let mut all = FxHashMap::<(usize, usize), Vec<Burst>>::default();
    for call in run.rows(&IO_OPERATIONS, process)? {
        let call = call?;
        let side = match call.operation {
            IoAction::Read => 0,
            IoAction::Write | IoAction::Sync => 1,
            _ => continue,
        };
        let Some(&record) = places.get(&call.file) else { continue };
        let (first_s, time_s) = (time(call.start_ns), seconds(call.duration_ns));
        let call = Burst { first_s, last_s: first_s + time_s, time_s, bytes: call.bytes };
        let bursts = all.entry((record, side)).or_default();
        // Threads' calls are not quite in order.
        let is_near = |it: &&mut Burst| {
            it.first_s - pause <= call.last_s && call.first_s <= it.last_s + pause
        };
        match bursts.iter_mut().rev().take((2.0 / PAUSE) as usize).find(is_near) {
            Some(burst) => burst.add(&call),
            None => bursts.push(call),
        }
    }
    job.bursts.extend(all.into_iter().filter(|((record, side), bursts)| {
        let bytes = bursts.iter().map(|it| it.bytes).fold(0, u64::saturating_add);
        let whole = &job.records[*record].sides[*side];
        // Calls that moved nothing may be missing, with the bytes still adding up.
        bytes == whole.bytes && bursts.iter().map(|it| it.time_s).sum::<f64>() >= whole.time_s / 2.0
    }));
    Ok(())
}
