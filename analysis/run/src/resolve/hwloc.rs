//! Puts hwloc's view of this host in a run, where `laggard-hwloc` is installed and can start.

use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use laggard_dump::Run;
use laggard_dump::tables::{PROCESSES, Part, TOPOLOGY};
use laggard_sensors::{format_cpu_list, parse_cpu_list};

const PATIENCE: Duration = Duration::from_secs(1);

/// Replaces the packages, caches and cores that sysfs gave. On any failure those stay.
pub fn refine_topology(run: &Run) -> Option<()> {
    let (host, boot) = (laggard_sensors::host_name()?, laggard_sensors::clock_id());
    let ran_here = |process: &&String| {
        let rows = run.read(&PROCESSES, process).unwrap_or_default();
        rows.iter().any(|row| row.host == host && row.clock_id == boot)
    };
    let process = run.processes().iter().filter(|it| run.has(&TOPOLOGY, it)).find(ran_here)?;
    let stored = run.read(&TOPOLOGY, process).ok()?;
    if stored.iter().any(|part| part.source == "hwloc") {
        return Some(());
    }
    let mut parts = parts(&host)?;
    parts.extend(stored.into_iter().filter(|part| part.kind == "node"));
    run.store(&TOPOLOGY, process, parts).ok()
}

fn parts(host: &str) -> Option<Vec<Part>> {
    let part = |line: &str| {
        let [kind, index, size, cpus] = line.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(Part {
            host: host.into(),
            kind: kind.into(),
            index: index.parse().ok(),
            cpus: format_cpu_list(&parse_cpu_list(cpus)),
            size_bytes: size.parse().ok(),
            distances: Vec::new(),
            source: "hwloc".into(),
        })
    };
    ask()?.lines().map(part).collect::<Option<Vec<_>>>().filter(|parts| !parts.is_empty())
}

fn ask() -> Option<String> {
    let helper = std::env::current_exe().ok()?.parent()?.join("../libexec/laggard-hwloc");
    let mut answer = tempfile::tempfile().ok()?;
    let mut command = Command::new(helper);
    // Plugins only find devices, and loading them takes longer than all the rest.
    command.env("HWLOC_PLUGINS_PATH", "/dev/null").env_remove("LAGGARD");
    command.stdin(Stdio::null()).stdout(answer.try_clone().ok()?).stderr(Stdio::null());
    let (mut child, start) = (command.spawn().ok()?, Instant::now());
    while matches!(child.try_wait(), Ok(None)) && start.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(1));
    }
    let _ = child.kill();
    child.wait().ok().filter(|status| status.success())?;
    let mut text = String::new();
    answer.rewind().and_then(|()| answer.read_to_string(&mut text)).ok()?;
    Some(text)
}
