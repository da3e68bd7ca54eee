//! A hardware sample, as `linux/perf_event.h` lays it out. The kernel gives PEBS and IBS one form.

use laggard_locality::{Level, Sample};
use laggard_perf::{Record, abi};
use perf_event_data::endian::Native;
use perf_event_data::parse::{ParseConfig, Parser};
use perf_event_data::{DataSource, MemLevel, MemLevelNum, MemOp};

/// The fields, in their order in a record.
pub(super) const SAMPLE_TYPE: u64 = (abi::PERF_SAMPLE_IP
    | abi::PERF_SAMPLE_TIME
    | abi::PERF_SAMPLE_ADDR
    | abi::PERF_SAMPLE_CPU
    | abi::PERF_SAMPLE_WEIGHT
    | abi::PERF_SAMPLE_DATA_SRC) as u64;

/// Levels of newer kernels, which the parser has no names for.
const L2_MISS_BUFFER: MemLevelNum = MemLevelNum::new(0x5);
const MEMORY_SIDE_CACHE: MemLevelNum = MemLevelNum::new(0x6);
const UNCACHED: MemLevelNum = MemLevelNum::new(0x8);
const CXL: MemLevelNum = MemLevelNum::new(0x9);
const IO: MemLevelNum = MemLevelNum::new(0xa);

/// The instruction and its access. IBS also picks operations that use no memory, and the kernel's.
pub(crate) fn decode(record: Record) -> Option<(u64, Sample)> {
    let mut attributes = laggard_perf::Attributes::default();
    attributes.sample_type = SAMPLE_TYPE;
    let bytes: Vec<u8> = record.words.iter().flat_map(|word| word.to_ne_bytes()).collect();
    let parsed: perf_event_data::Sample =
        Parser::new(&*bytes, ParseConfig::<Native>::from(attributes)).parse().ok()?;
    let (instruction, address, source) = (parsed.ip()?, parsed.addr()?, parsed.data_src()?);
    let is_user = record.flags & abi::PERF_RECORD_MISC_CPUMODE_MASK == abi::PERF_RECORD_MISC_USER;
    if !is_user || address == 0 || (address | instruction) >> 63 != 0 {
        return None;
    }
    let is_write = (source.mem_op().intersects(MemOp::LOAD | MemOp::STORE))
        .then(|| source.mem_op().contains(MemOp::STORE));
    let sample = Sample {
        time_ns: parsed.time()?,
        address,
        is_write,
        cpu: u16::try_from(parsed.cpu()?).ok(),
        // Few CPUs time stores, and IBS times only the loads that miss the first cache.
        latency_cycles: Some(parsed.weight()? as u32)
            .filter(|&it| it > 0 && is_write == Some(false)),
        level: level(source),
        ..Sample::default()
    };
    Some((instruction, sample))
}

/// The kernel has an older field of flags, and a newer number. Some CPUs' drivers fill in only one,
/// and where they disagree the flags say more.
fn level(source: DataSource) -> Option<Level> {
    let flags = source.mem_lvl();
    if flags.contains(MemLevel::MISS) {
        // It names a level that did not have the data.
        return None;
    }
    let by_flag = [
        (MemLevel::L1, Level::L1),
        (MemLevel::LFB, Level::FillBuffer),
        (MemLevel::L2, Level::L2),
        (MemLevel::L3, Level::L3),
        (MemLevel::LOC_RAM, Level::Memory),
        (MemLevel::REM_RAM1 | MemLevel::REM_RAM2, Level::RemoteMemory),
        (MemLevel::REM_CCE1 | MemLevel::REM_CCE2, Level::RemoteCache),
        (MemLevel::IO | MemLevel::UNC, Level::Uncached),
    ];
    let by_number = || match source.mem_lvl_num() {
        MemLevelNum::L1 => Some(Level::L1),
        MemLevelNum::L2 => Some(Level::L2),
        MemLevelNum::L3 => Some(Level::L3),
        MemLevelNum::L4 | MEMORY_SIDE_CACHE | MemLevelNum::ANY_CACHE => Some(Level::Cache),
        L2_MISS_BUFFER | MemLevelNum::LFB => Some(Level::FillBuffer),
        UNCACHED | IO => Some(Level::Uncached),
        CXL | MemLevelNum::RAM | MemLevelNum::PMEM => Some(Level::Memory),
        _ => None,
    };
    let flagged = by_flag.into_iter().find(|(flag, _)| flags.intersects(*flag));
    let level = flagged.map(|(_, level)| level).or_else(by_number)?;
    // The nearest of the hops is another core of the same node.
    let is_same_node = u32::from(source.mem_hops()) == abi::PERF_MEM_HOPS_0;
    let is_remote = source.mem_remote() && !is_same_node;
    Some(match level {
        Level::RemoteCache if is_same_node => Level::Cache,
        Level::Memory if is_remote => Level::RemoteMemory,
        Level::L2 | Level::L3 | Level::Cache if is_remote => Level::RemoteCache,
        level => level,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const USER: u32 = 2;
    const LOAD: u64 = 0x2;
    const STORE: u64 = 0x4;
    const HIT: u64 = 0x2;

    /// `union perf_mem_data_src`, by the widths of its fields.
    fn source(operation: u64, flags: u64, number: u64, remote: u64, hops: u64) -> u64 {
        let (snoop, lock, tlb) = (0x10, 0x1, 0x0a);
        let fields = [
            (operation, 5),
            (flags, 14),
            (snoop, 5),
            (lock, 2),
            (tlb, 7),
            (number, 4),
            (remote, 1),
            (0, 2),
            (1, 3),
            (hops, 3),
        ];
        fields.iter().rfold(0, |word, (value, width)| word << width | value)
    }

    fn decoded(flags: u32, ip: u64, address: u64, weight: u64, source: u64) -> Option<Sample> {
        let words = [ip, 77, address, 5, weight, source];
        let (instruction, sample) = decode(Record { kind: 9, flags, words: &words })?;
        assert_eq!((instruction, sample.time_ns, sample.cpu), (ip, 77, Some(5)));
        Some(sample)
    }

    #[test]
    fn a_load_has_its_latency_and_a_store_has_none() {
        let access = |operation, weight| {
            let it =
                decoded(USER | 1 << 14, 0x4000, 0x7000, weight, source(operation, 1, 0xf, 0, 0));
            it.map(|it| (it.address, it.is_write, it.latency_cycles))
        };
        assert_eq!(access(LOAD, 312), Some((0x7000, Some(false), Some(312))));
        assert_eq!(access(LOAD, 0), Some((0x7000, Some(false), None)));
        assert_eq!(access(STORE, 9), Some((0x7000, Some(true), None)));
    }

    #[test]
    fn the_kernels_accesses_and_operations_without_one_are_left_out() {
        let (load, high) = (source(LOAD, HIT | 0x8, 1, 0, 0), 0xffff_8880_0000_0000);
        assert_eq!(decoded(1, 0x4000, 0x7000, 0, load), None);
        assert_eq!(decoded(USER, high, 0x7000, 0, load), None);
        assert_eq!(decoded(USER, 0x4000, high, 0, load), None);
        assert_eq!(decoded(USER, 0x4000, 0, 0, source(1, 1, 0xf, 0, 0)), None);
        assert_eq!(decode(Record { kind: 9, flags: USER, words: &[1, 2, 3] }), None);
    }

    /// The encodings are those of the kernel's drivers.
    #[test]
    fn each_drivers_spelling_of_a_level_is_understood() {
        use Level::*;
        for (name, [flags, number, remote, hops], expected) in [
            ("any, first level", [HIT | 0x8, 0x1, 0, 0], Some(L1)),
            ("any, fill buffer", [HIT | 0x10, 0xc, 0, 0], Some(FillBuffer)),
            ("any, second level", [HIT | 0x20, 0x2, 0, 0], Some(L2)),
            ("any, local memory", [HIT | 0x80, 0xd, 0, 0], Some(Memory)),
            ("any, uncached", [HIT | 0x2000, 0xf, 0, 0], Some(Uncached)),
            ("Intel, a miss of unknown end", [0x4, 0x3, 0, 0], None),
            ("Haswell, a store that missed", [0x4 | 0x8, 0, 0, 0], None),
            ("Haswell, remote shared memory", [HIT | 0x100, 0x3, 1, 0], Some(RemoteMemory)),
            ("Haswell, remote cache", [HIT | 0x400, 0x3, 1, 0], Some(RemoteCache)),
            ("Skylake, remote memory", [HIT, 0xd, 1, 0], Some(RemoteMemory)),
            ("Skylake, remote cache", [HIT, 0xb, 1, 0], Some(RemoteCache)),
            ("Skylake, persistent memory", [HIT, 0xe, 0, 0], Some(Memory)),
            ("Zen 3, local cache", [HIT | 0x40 | 0x400, 0xb, 0, 1], Some(L3)),
            ("Zen 4, another complex of the node", [HIT | 0x400, 0xb, 1, 1], Some(Cache)),
            ("Zen 4, a far complex", [HIT | 0x800, 0xb, 1, 2], Some(RemoteCache)),
            ("Zen 4, remote memory", [HIT | 0x100, 0xd, 1, 2], Some(RemoteMemory)),
            ("Zen, unknown", [0x1, 0xf, 0, 0], None),
        ] {
            let sample =
                decoded(USER, 0x4000, 0x7000, 0, source(LOAD, flags, number, remote, hops));
            assert_eq!(sample.unwrap().level, expected, "{name}");
        }
    }
}
