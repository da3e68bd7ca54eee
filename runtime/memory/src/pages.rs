//! The NUMA nodes of CPUs and pages. Pages move, so a page's is asked for afresh in each pass.

use std::io;
use std::path::Path;

use laggard_locality::{Sample, Source};
use laggard_sensors::SYSTEM_ROOT;
use rustc_hash::FxHashMap;

const PAGE: u64 = 4096;
/// The query holds the lock on the address space for reading, so it is kept short.
const BATCH: usize = 256;

pub(crate) struct Nodes {
    of_cpu: FxHashMap<u32, u32>,
    only: Option<u32>,
}

impl Nodes {
    pub fn new() -> Self {
        let cpus = laggard_sensors::cpus(Path::new(SYSTEM_ROOT));
        Self {
            of_cpu: cpus.iter().filter_map(|it| Some((it.cpu, it.node?))).collect(),
            only: only_node(),
        }
    }

    pub fn complete(&self, samples: &mut [Sample]) {
        let is_traffic = |sample: &Sample| sample.source != Source::Fault;
        let page = |sample: &Sample| sample.address & !(PAGE - 1);
        let mut pages: Vec<u64> = samples.iter().filter(|it| is_traffic(it)).map(page).collect();
        pages.sort_unstable();
        pages.dedup();
        let mut nodes = vec![-1; pages.len()];
        for (pages, nodes) in pages.chunks(BATCH).zip(nodes.chunks_mut(BATCH)) {
            if query(pages, nodes).is_err() {
                nodes.fill(self.only.map_or(-1, |node| node as i32));
            }
        }
        for sample in samples {
            sample.cpu_node = sample.cpu.and_then(|cpu| self.of_cpu.get(&cpu.into()).copied());
            if is_traffic(sample)
                && let Ok(at) = pages.binary_search(&page(sample))
            {
                sample.page_node = nodes[at].try_into().ok();
            }
        }
    }
}

/// Gives each page's node, or a negative number for one that is not in memory.
fn query(pages: &[u64], nodes: &mut [i32]) -> io::Result<()> {
    let (count, stay) = (pages.len().min(nodes.len()), std::ptr::null::<i32>());
    // SAFETY: both arrays have `count` entries. Without target nodes, nothing is moved.
    match unsafe {
        libc::syscall(libc::SYS_move_pages, 0, count, pages.as_ptr(), stay, nodes.as_mut_ptr(), 0)
    } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// The machine's node, if it has just one.
fn only_node() -> Option<u32> {
    std::fs::read_to_string(Path::new(SYSTEM_ROOT).join("node/online")).ok()?.trim().parse().ok()
}

/// Why no page's node can be known, if none can.
pub(crate) fn obstacle() -> Option<String> {
    let error = query(&[0], &mut [0]).err().filter(|_| only_node().is_none())?.kind();
    Some(format!(
        "move_pages was refused ({error}), so pages' nodes are unknown; it needs a NUMA kernel and, in a container, CAP_SYS_NICE"
    ))
}
