//! Whether a process that has not finished is still running.

use std::collections::BTreeSet;
use std::fs;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use laggard_config::job;
use laggard_dump::Run;
use laggard_dump::tables::{PROCESSES, Process};
use laggard_progress::remark;

/// A process that has not flushed for this long is taken to be dead.
pub const SILENCE: Duration = Duration::from_secs(10);
/// How far the times of day of a host, a file server and this host may differ.
pub const SKEW: Duration = Duration::from_secs(300);

/// What the kernel says, if the process ran where this command runs.
pub fn is_running_here(row: &Process) -> Option<bool> {
    row.clock_id.as_ref().filter(|&id| Some(id) == laggard_sensors::clock_id().as_ref())?;
    row.pid_namespace.filter(|&id| Some(id) == laggard_sensors::pid_namespace())?;
    let Ok(stat) = fs::read_to_string(format!("/proc/{}/stat", row.pid)) else {
        // `/proc` may hide other users' processes.
        let pid = rustix::process::Pid::from_raw(row.pid.try_into().ok()?)?;
        return (rustix::process::test_kill_process(pid) == Err(rustix::io::Errno::SRCH))
            .then_some(false);
    };
    let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
    // The main thread may leave before the others.
    let has_ended = matches!(*fields.first()?, "Z" | "X") && *fields.get(17)? == "1";
    // An id recurs, in a process that began later.
    let began = Duration::from_millis(fields.get(19)?.parse::<u64>().ok()? * 10);
    let uptime = fs::read_to_string("/proc/uptime").ok()?;
    let age =
        Duration::from_secs_f64(uptime.split(' ').next()?.parse().ok()?).saturating_sub(began);
    let is_later = age + SKEW < age_of(row.start_unix_ns);
    Some(!has_ended && !is_later)
}

fn age_of(unix_ns: u64) -> Duration {
    (SystemTime::UNIX_EPOCH + Duration::from_nanos(unix_ns)).elapsed().unwrap_or_default()
}

/// Whether no process can write any more, as far as that can be told without waiting.
pub fn has_surely_ended(run: &Run) -> bool {
    let has_ended = |process: &String| {
        let is_silent = || age_of_file(&run.file(&PROCESSES, process)) > SKEW;
        let is_dead = |(row, _)| is_running_here(&row).map_or_else(is_silent, |runs| !runs);
        run.has_finished(process) || run.process(process).is_ok_and(is_dead)
    };
    !run.processes().is_empty() && run.processes().iter().all(has_ended)
}

/// The time since a file was written.
pub fn age_of_file(path: &std::path::Path) -> Duration {
    let written = path.metadata().and_then(|file| file.modified());
    written.ok().and_then(|time| time.elapsed().ok()).unwrap_or_default()
}

/// The processes that may still write. Those of other hosts that wrote lately are watched for up
/// to [`SILENCE`].
pub fn running(run: &Run) -> Result<BTreeSet<String>> {
    let (mut running, mut doubtful) = (BTreeSet::new(), Vec::new());
    for process in run.processes().iter().filter(|it| !run.has_finished(it)) {
        let (row, _) = run.process(process)?;
        let file = run.file(&PROCESSES, process);
        let is_settled = run.has_packed(process) || run.is_cut(&PROCESSES, process)?;
        let silence = age_of_file(&file).max(age_of(row.start_unix_ns + row.duration_ns));
        match is_running_here(&row) {
            _ if is_settled => {}
            Some(true) => _ = running.insert(process.clone()),
            None if silence < SKEW => doubtful.push((process, Some(row.duration_ns))),
            _ => {}
        }
    }
    // One that has only reserved its name may be starting.
    for process in run.lost() {
        let reserve = run.reservation(process);
        if reserve.exists() && age_of_file(&reserve) < SILENCE && !has_ended_here(process) {
            doubtful.push((process, None));
        }
    }
    let (start, mut has_said) = (Instant::now(), false);
    while !doubtful.is_empty() && start.elapsed() < SILENCE {
        std::thread::sleep(Duration::from_millis(500));
        doubtful.retain(|(process, duration_ns)| {
            let now_ns = run.process(process).ok().map(|(row, _)| row.duration_ns);
            running.extend((now_ns != *duration_ns).then(|| (*process).clone()));
            now_ns == *duration_ns
        });
        if !doubtful.is_empty() && start.elapsed() > SILENCE / 5 && !has_said {
            remark("waiting up to 10 s to see whether processes on other hosts still write");
            has_said = true;
        }
    }
    Ok(running)
}

/// Whether a name, `HOST-PID` or `GROUP-PID`, is of this host and of no present process.
fn has_ended_here(process: &str) -> bool {
    let host = laggard_sensors::host_name().unwrap_or_default();
    let label = match laggard_dump::shared::group_of(process) {
        Some(_) => job::host_group(&host, laggard_sensors::clock_id().as_deref()),
        None => job::host_label(&host),
    };
    let pid = process
        .strip_prefix(&label)
        .and_then(|rest| rest.strip_prefix('-')?.split('-').next()?.parse().ok());
    pid.is_some_and(|pid: u32| fs::metadata(format!("/proc/{pid}")).is_err())
}
