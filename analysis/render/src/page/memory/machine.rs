//! A host's parts, as the rings of its picture.

use std::collections::BTreeMap;

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::{CPUS, TOPOLOGY};
use laggard_sensors::parse_cpu_list;
use serde::Serialize;

use crate::page::text;

const MOST_CPUS: u32 = 2048;
/// Those that the picture has, from the centre outwards.
const KINDS: [&str; 4] = ["node", "l3", "l2", "core"];

#[derive(Serialize)]
pub struct Host {
    name: String,
    parts: Vec<Part>,
}

#[derive(Serialize)]
struct Part {
    kind: &'static str,
    index: Option<u32>,
    cpus: Vec<u32>,
}

pub fn host(run: &Run, name: &str, processes: &[&str]) -> Result<Host> {
    let mut parts = Vec::new();
    if let Some(process) = processes.iter().find(|it| run.has(&TOPOLOGY, it)) {
        // A CPU is in one part of each kind, or in a few nodes.
        let mut room = 8 * MOST_CPUS as usize;
        for part in run.read(&TOPOLOGY, process)? {
            let Some(kind) = KINDS.into_iter().find(|kind| *kind == part.kind) else { continue };
            let mut cpus = parse_cpu_list(&part.cpus);
            cpus.retain(|&cpu| cpu < MOST_CPUS);
            let Some(left) = room.checked_sub(cpus.len().max(1)) else { break };
            room = left;
            parts.push(Part { kind, index: part.index, cpus });
        }
    }
    if parts.iter().all(|part| part.kind != "node") {
        let mut nodes: BTreeMap<_, Vec<u32>> = BTreeMap::new();
        for row in run.read(&CPUS, processes[0])?.iter().take(MOST_CPUS as usize) {
            nodes.entry(row.node).or_default().push(row.cpu);
        }
        parts.extend(nodes.into_iter().map(|(index, cpus)| Part { kind: "node", index, cpus }));
    }
    Ok(Host { name: text(name), parts })
}
