//! Events, by the names that `perf list` gives them.

use perf_event::Builder;
use perf_event::events::{Cache, CacheId, CacheOp, CacheResult, Hardware, Raw, Software};

const HARDWARE: [(&str, Hardware); 10] = [
    ("cycles", Hardware::CPU_CYCLES),
    ("instructions", Hardware::INSTRUCTIONS),
    ("cache-references", Hardware::CACHE_REFERENCES),
    ("cache-misses", Hardware::CACHE_MISSES),
    ("branches", Hardware::BRANCH_INSTRUCTIONS),
    ("branch-misses", Hardware::BRANCH_MISSES),
    ("bus-cycles", Hardware::BUS_CYCLES),
    ("ref-cycles", Hardware::REF_CPU_CYCLES),
    ("stalled-cycles-frontend", Hardware::STALLED_CYCLES_FRONTEND),
    ("stalled-cycles-backend", Hardware::STALLED_CYCLES_BACKEND),
];
const SOFTWARE: [(&str, Software); 6] = [
    ("task-clock", Software::TASK_CLOCK),
    ("page-faults", Software::PAGE_FAULTS),
    ("minor-faults", Software::PAGE_FAULTS_MIN),
    ("major-faults", Software::PAGE_FAULTS_MAJ),
    ("context-switches", Software::CONTEXT_SWITCHES),
    ("cpu-migrations", Software::CPU_MIGRATIONS),
];
const CACHES: [(&str, CacheId); 6] = [
    ("L1-dcache", CacheId::L1D),
    ("L1-icache", CacheId::L1I),
    ("LLC", CacheId::LL),
    ("dTLB", CacheId::DTLB),
    ("iTLB", CacheId::ITLB),
    ("node", CacheId::NODE),
];
const ACCESSES: [(&str, CacheOp, CacheResult); 6] = [
    ("loads", CacheOp::READ, CacheResult::ACCESS),
    ("load-misses", CacheOp::READ, CacheResult::MISS),
    ("stores", CacheOp::WRITE, CacheResult::ACCESS),
    ("store-misses", CacheOp::WRITE, CacheResult::MISS),
    ("prefetches", CacheOp::PREFETCH, CacheResult::ACCESS),
    ("prefetch-misses", CacheOp::PREFETCH, CacheResult::MISS),
];

#[derive(Clone, Debug, PartialEq, Eq)]
enum Source {
    Hardware(Hardware),
    Software(Software),
    Cache(Cache),
    Raw(u64),
}

/// Something to count.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// Its name, as `perf` spells it.
    pub name: String,
    source: Source,
}

fn named() -> impl Iterator<Item = Event> {
    let hardware = HARDWARE.map(|(name, event)| (name.into(), Source::Hardware(event)));
    let software = SOFTWARE.map(|(name, event)| (name.into(), Source::Software(event)));
    let caches = CACHES.into_iter().flat_map(|(cache, which)| {
        ACCESSES.map(|(access, operation, result)| {
            (format!("{cache}-{access}"), Source::Cache(Cache { which, operation, result }))
        })
    });
    hardware.into_iter().chain(software).chain(caches).map(|(name, source)| Event { name, source })
}

/// Every event's name, but for the raw ones.
pub fn names() -> Vec<String> {
    named().map(|event| event.name).collect()
}

impl Event {
    /// The event with this name in any case, or a raw one such as `r01c2`.
    pub fn parse(name: &str) -> Option<Self> {
        named().find(|event| event.name.eq_ignore_ascii_case(name)).or_else(|| {
            let code = u64::from_str_radix(name.strip_prefix(['r', 'R'])?, 16).ok()?;
            Some(Self { name: name.to_ascii_lowercase(), source: Source::Raw(code) })
        })
    }

    /// Whether the kernel counts it, so that it needs none of the CPU's few counters.
    pub(crate) fn is_software(&self) -> bool {
        matches!(self.source, Source::Software(_))
    }

    /// Whether it happens only inside the kernel, and so would read 0 in user mode.
    fn needs_kernel(&self) -> bool {
        [Software::CONTEXT_SWITCHES, Software::CPU_MIGRATIONS]
            .map(Source::Software)
            .contains(&self.source)
    }

    /// What it gains in a nanosecond in which its thread stays on a CPU, if that is certain.
    pub(crate) fn steady_rate(&self) -> Option<u64> {
        match self.source {
            Source::Software(Software::TASK_CLOCK) => Some(1),
            Source::Software(Software::CONTEXT_SWITCHES | Software::CPU_MIGRATIONS) => Some(0),
            _ => None,
        }
    }

    pub(crate) fn builder(&self) -> Builder<'static> {
        let mut builder = match self.source.clone() {
            Source::Hardware(event) => Builder::new(event),
            Source::Software(event) => Builder::new(event),
            Source::Cache(event) => Builder::new(event),
            Source::Raw(code) => Builder::new(Raw::new(code)),
        };
        builder.exclude_kernel(!self.needs_kernel());
        builder
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_give_the_codes_of_the_kernels_header() {
        let code = |name| {
            Event::parse(name).map(|it| *it.builder().attrs()).map(|it| (it.type_, it.config))
        };
        let found =
            ["Instructions", "page-faults", "llc-store-misses", "r01C2", "rx", "r"].map(code);
        assert_eq!(
            found,
            [Some((0, 1)), Some((1, 2)), Some((3, 0x1_0102)), Some((4, 0x1c2)), None, None]
        );
    }
}
