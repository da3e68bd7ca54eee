//! Finds the events in sysfs, where the kernel spells each out for the CPU that it runs on.

use std::path::{Path, PathBuf};

use laggard_locality::Source;
use laggard_perf::Attributes;

use super::record::SAMPLE_TYPE;

/// A thread's samples for each second on a CPU. Under PEBS, half are loads and half are stores.
const FREQUENCY: u64 = 1000;
/// Quicker loads hit the nearest caches, and would crowd out those that matter.
const LEAST_LATENCY_CYCLES: u64 = 30;
/// The level of precision that gives the instruction itself, and not the next.
const PRECISE: u64 = 2;
/// A hybrid CPU has a device for each sort of core. A thread's event is idle on the others.
const INTEL_DEVICES: [&str; 4] = ["cpu", "cpu_core", "cpu_atom", "cpu_lowpower"];

/// The events that sample one thread.
pub(super) struct Plan {
    pub source: Source,
    pub recipes: Vec<Recipe>,
}

pub(super) struct Recipe {
    pub event: Attributes,
    /// Sapphire Rapids and Alder Lake give a load's data source only in a group that this leads.
    pub leader: Option<Attributes>,
    pub is_optional: bool,
}

pub(super) fn discover(root: &Path) -> Option<Plan> {
    let devices = INTEL_DEVICES.iter().filter_map(|name| Device::at(root.join(name)));
    let pebs: Option<Vec<Vec<Recipe>>> = devices.map(|device| pebs(&device)).collect();
    match pebs.filter(|devices| !devices.is_empty()) {
        Some(all) => {
            Some(Plan { source: Source::Pebs, recipes: all.into_iter().flatten().collect() })
        }
        None => ibs(&Device::at(root.join("ibs_op"))?),
    }
}

fn sampled(mut event: Attributes, frequency: u64) -> Attributes {
    (event.sample_type, event.sample_freq) = (SAMPLE_TYPE, frequency);
    event.set_freq(1);
    event
}

fn pebs(device: &Device) -> Option<Vec<Recipe>> {
    // A virtual machine may name the events, and yet have no PEBS.
    let most = device.text("caps/max_precise").map_or(Some(PRECISE), |text| number(&text));
    most.filter(|&most| most >= PRECISE)?;
    let precise = |name| {
        let mut event = sampled(device.event(name)?, FREQUENCY / 2);
        event.set_precise_ip(PRECISE);
        Some(event)
    };
    let mut event = precise("mem-loads")?;
    device.set(&mut event, "ldlat", LEAST_LATENCY_CYCLES)?;
    let loads = Recipe { event, leader: device.event("mem-loads-aux"), is_optional: false };
    let stores =
        precise("mem-stores").map(|event| Recipe { event, leader: None, is_optional: true });
    Some([loads].into_iter().chain(stores).collect())
}

fn ibs(device: &Device) -> Option<Plan> {
    let mut event = sampled(laggard_perf::attributes(device.kind, 0), FREQUENCY);
    // Where it can, it picks one of so many operations, and not of so many cycles.
    device.set(&mut event, "cnt_ctl", 1);
    // IBS itself cannot tell modes apart. A kernel without the filter refuses any exclusion.
    let is_filtered = device.set(&mut event, "swfilt", 1).is_some();
    event.set_exclude_kernel(is_filtered.into());
    event.set_exclude_hv(0);
    let recipes = vec![Recipe { event, leader: None, is_optional: false }];
    Some(Plan { source: Source::Ibs, recipes })
}

fn number(text: &str) -> Option<u64> {
    text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| u64::from_str_radix(hex, 16)).ok()
}

struct Device {
    path: PathBuf,
    kind: u32,
}

impl Device {
    fn at(path: PathBuf) -> Option<Self> {
        let device = Self { path, kind: 0 };
        Some(Self { kind: device.text("type")?.parse().ok()?, ..device })
    }

    fn text(&self, file: &str) -> Option<String> {
        Some(std::fs::read_to_string(self.path.join(file)).ok()?.trim().to_owned())
    }

    /// Reads terms such as `event=0xcd,umask=0x1,ldlat=3`. One without a value is 1.
    fn event(&self, name: &str) -> Option<Attributes> {
        let mut event = laggard_perf::attributes(self.kind, 0);
        for term in self.text(&format!("events/{name}"))?.split(',') {
            let (field, value) = term.split_once('=').unwrap_or((term, "1"));
            self.set(&mut event, field, number(value)?)?;
        }
        Some(event)
    }

    /// Puts a value where a format such as `config:0-7,32-35` says, low bits first, if it fits.
    fn set(&self, event: &mut Attributes, field: &str, mut value: u64) -> Option<()> {
        let format = self.text(&format!("format/{field}"))?;
        let (name, ranges) = format.split_once(':')?;
        let word = match name {
            "config" => &mut event.config,
            "config1" => &mut event.config1,
            "config2" => &mut event.config2,
            _ => return None,
        };
        for range in ranges.split(',') {
            let (low, high) = range.split_once('-').unwrap_or((range, range));
            for bit in number(low)?..=number(high).filter(|&high| high < 64)? {
                *word = *word & !(1 << bit) | (value & 1) << bit;
                value >>= 1;
            }
        }
        (value == 0).then_some(())
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    type Files<'a> = &'a [(&'a str, &'a str)];

    pub const INTEL_FORMATS: Files = &[
        ("type", "4"),
        ("format/event", "config:0-7"),
        ("format/umask", "config:8-15"),
        ("format/ldlat", "config1:0-15"),
        ("caps/max_precise", "3"),
    ];
    const LOADS: (&str, &str) = ("events/mem-loads", "event=0xcd,umask=0x1,ldlat=3");
    const AUXILIARY: (&str, &str) = ("events/mem-loads-aux", "event=0x03,umask=0x82");
    const AMD_CORE: Files = &[("type", "4"), ("format/event", "config:0-7,32-35")];
    const IBS: Files = &[("type", "11"), ("format/cnt_ctl", "config:19")];

    /// Later files replace earlier ones.
    pub fn tree(devices: &[(&str, Files)]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for (device, files) in devices {
            for (name, text) in *files {
                let path = root.path().join(device).join(name);
                std::fs::create_dir_all(path.parent().unwrap()).unwrap();
                std::fs::write(path, format!("{text}\n")).unwrap();
            }
        }
        root
    }

    /// Each event's type, three configurations, leader's configuration, and exclusions.
    fn found(devices: &[(&str, Files)]) -> Option<(Source, Vec<[u64; 7]>)> {
        let Plan { source, recipes } = discover(tree(devices).path())?;
        let words = |Recipe { event, leader, .. }: &Recipe| {
            assert_eq!(event.precise_ip(), if source == Source::Pebs { 2 } else { 0 });
            let (leader, kind) = (leader.map_or(0, |it| it.config), event.type_.into());
            let (kernel, hypervisor) = (event.exclude_kernel(), event.exclude_hv());
            [kind, event.config, event.config1, event.config2, leader, kernel, hypervisor]
        };
        Some((source, recipes.iter().map(words).collect()))
    }

    #[test]
    fn skylake_has_loads_and_stores() {
        let events = [LOADS, ("events/mem-stores", "event=0xd0,umask=0x82")];
        assert_eq!(
            found(&[("cpu", INTEL_FORMATS), ("cpu", &events)]),
            Some((Source::Pebs, vec![[4, 0x1cd, 30, 0, 0, 1, 1], [4, 0x82d0, 0, 0, 0, 1, 1]]))
        );
    }

    #[test]
    fn a_hybrid_has_events_for_each_sort_of_core_and_a_leader_on_the_large_ones() {
        let small = [("type", "10"), ("events/mem-loads", "event=0xd0,umask=0x5,ldlat=3")];
        let devices = [
            ("cpu_core", INTEL_FORMATS),
            ("cpu_core", &[LOADS, AUXILIARY]),
            ("cpu_atom", INTEL_FORMATS),
            ("cpu_atom", &small),
        ];
        let events = vec![[4, 0x1cd, 30, 0, 0x8203, 1, 1], [10, 0x5d0, 30, 0, 0, 1, 1]];
        assert_eq!(found(&devices), Some((Source::Pebs, events)));
        assert_eq!(found(&devices[..3]), None, "threads on the small cores would go unseen");
    }

    #[test]
    fn ibs_excludes_the_kernel_only_where_that_has_a_filter() {
        let old = [("cpu", AMD_CORE), ("ibs_op", IBS)];
        assert_eq!(found(&old), Some((Source::Ibs, vec![[11, 1 << 19, 0, 0, 0, 0, 0]])));
        let new = [old[0], old[1], ("ibs_op", &[("format/swfilt", "config2:0")])];
        assert_eq!(found(&new), Some((Source::Ibs, vec![[11, 1 << 19, 0, 1, 0, 1, 0]])));
    }

    #[test]
    fn a_field_may_be_in_pieces() {
        let root = tree(&[("cpu", AMD_CORE), ("cpu", &[("events/wide", "event=0x18e")])]);
        let event = Device::at(root.path().join("cpu")).unwrap().event("wide").unwrap();
        assert_eq!(event.config, 0x1_0000_008e);
    }

    #[test]
    fn what_is_missing_or_not_understood_gives_no_event() {
        assert_eq!(found(&[("software", &[("type", "1")]), ("cpu", AMD_CORE)]), None);
        for change in [
            ("caps/max_precise", "0"),
            ("events/mem-loads", "event=0xcd,novel=1"),
            ("events/mem-loads", "event=0x1cd"),
            ("events/mem-loads", "event=?"),
            ("format/umask", "config9:8-15"),
            ("format/umask", "config:8-99"),
            ("type", "none"),
        ] {
            assert_eq!(
                found(&[("cpu", INTEL_FORMATS), ("cpu", &[LOADS, change])]),
                None,
                "{change:?}"
            );
        }
    }
}
