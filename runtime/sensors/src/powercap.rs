//! A host's energy, from RAPL through powercap.
//!
//! Zones are told apart by their `name`. Packages and their DRAM are summed: `core` and `uncore` lie
//! inside a package, `psys` overlaps everything, and `intel-rapl-mmio` repeats a package.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::files::{entries, number, text};

/// Where the kernel has the tree.
pub const POWERCAP_ROOT: &str = "/sys/class/powercap";

/// In a longer time a counter might wrap twice, which cannot be seen: 65 kJ last 65 s at 1 kW.
const LONGEST_PERIOD: Duration = Duration::from_secs(60);
/// A counter that falls was reset, if as a wrap it would mean this power and a tenfold record.
const IMPOSSIBLE_WATTS: f64 = 10e3;
/// A control type, its packages, and their parts.
const DEPTH: usize = 3;

struct Zone {
    counter: PathBuf,
    range_uj: Option<u64>,
    last_uj: u64,
    /// The most that it has advanced between two readings.
    most_uj: u64,
}

/// The counters that together cover a host once.
pub struct Powercap {
    zones: Vec<Zone>,
    /// Those of the zones, as in `package-0, package-0/dram`.
    pub names: String,
    last: Instant,
    has_missed: bool,
}

/// Every directory that is called like `intel-rapl:0:1`, by that name. The kernel lists them both
/// side by side and nested.
fn find(directory: &Path, depth: usize, found: &mut BTreeMap<String, PathBuf>) {
    for path in entries(directory) {
        let id = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if id.contains("rapl") && depth > 0 && path.is_dir() {
            find(&path, depth - 1, found);
            if path.join("name").is_file() {
                found.entry(id).or_insert(path);
            }
        }
    }
}

impl Zone {
    fn open(directory: &Path) -> Result<Self, String> {
        let counter = directory.join("energy_uj");
        let shown = counter.display();
        if let Err(error) = fs::read(&counter) {
            return Err(match error.kind() {
                ErrorKind::PermissionDenied => {
                    format!("{shown} may not be read; an administrator can allow that")
                }
                _ => format!("cannot read {shown}: {}", error.kind()),
            });
        }
        let last_uj = (0..3).find_map(|_| number(&counter));
        let last_uj = last_uj.ok_or_else(|| format!("{shown} holds no number"))?;
        let range_uj = number(directory.join("max_energy_range_uj"));
        Ok(Self { range_uj, counter, last_uj, most_uj: 0 })
    }

    /// The joules since the last reading, if they can be told.
    fn advance(&mut self, now_uj: u64, elapsed: Duration) -> Option<f64> {
        let last_uj = std::mem::replace(&mut self.last_uj, now_uj);
        let possible_uj = (IMPOSSIBLE_WATTS * (elapsed.as_secs_f64() + 1.0) * 1e6) as u64;
        let is_possible = |uj: &u64| *uj <= possible_uj || uj / 10 <= self.most_uj;
        let wrapped = || self.range_uj?.checked_sub(last_uj)?.checked_add(now_uj);
        let uj = now_uj.checked_sub(last_uj).or_else(|| wrapped().filter(is_possible))?;
        self.most_uj = self.most_uj.max(uj);
        Some(uj as f64 / 1e6)
    }
}

/// A counter cannot be read just now, so the period goes on.
#[derive(Debug, PartialEq)]
pub struct Unreadable;

impl Powercap {
    /// Begins the first period, or says why there is no sensor. A sum that lacks a zone would
    /// mislead, so all must be readable.
    pub fn open(root: &Path) -> Result<Self, String> {
        let mut found = BTreeMap::new();
        find(root, DEPTH, &mut found);
        let name = |id: &str| text(found.get(id)?.join("name"));
        let mut ids: Vec<&String> = found.keys().collect();
        ids.sort_by_key(|id| id.contains("mmio"));
        let mut chosen = BTreeMap::new();
        for id in ids {
            let parent = id.rsplit_once(':').and_then(|(parent, _)| name(parent));
            let label = match (name(id).unwrap_or_default(), parent) {
                (own, _) if own.starts_with("package") => own,
                (own, Some(parent)) if own == "dram" => format!("{parent}/dram"),
                (own, None) if own == "dram" && !id.contains("mmio") => format!("{id}/dram"),
                _ => continue,
            };
            chosen.entry(label).or_insert(&found[id]);
        }
        if chosen.keys().all(|label| label.ends_with("dram")) {
            return Err(format!("{} has no RAPL package", root.display()));
        }
        let zones = chosen.values().map(|path| Zone::open(path)).collect::<Result<_, _>>()?;
        let names = chosen.into_keys().collect::<Vec<_>>().join(", ");
        Ok(Self { zones, names, last: Instant::now(), has_missed: false })
    }

    /// Ends a period, and gives its joules if they can be told.
    pub fn read(&mut self) -> Result<Option<f64>, Unreadable> {
        let now = self.zones.iter().map(|zone| number(&zone.counter).ok_or(Unreadable));
        let now: Vec<u64> = now.collect::<Result<_, _>>()?;
        let elapsed = std::mem::replace(&mut self.last, Instant::now()).elapsed();
        let used = self.zones.iter_mut().zip(now).map(|(zone, uj)| zone.advance(uj, elapsed));
        let used: Vec<Option<f64>> = used.collect();
        Ok(used.into_iter().sum::<Option<f64>>().filter(|_| elapsed < LONGEST_PERIOD))
    }

    /// The joules since the last call, if both could read the counters and they have advanced.
    pub(crate) fn read_period(&mut self) -> Option<f64> {
        let reading = self.read();
        let had_missed = std::mem::replace(&mut self.has_missed, reading.is_err());
        reading.ok()?.filter(|joules| !had_missed && *joules > 0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plant(root: &Path, id: &str, name: &str, joules: u64) {
        let (zone, uj) = (root.join(id), (joules * 1_000_000).to_string());
        fs::create_dir_all(&zone).unwrap();
        for (file, text) in
            [("name", name), ("energy_uj", &uj), ("max_energy_range_uj", "100000000")]
        {
            fs::write(zone.join(file), format!("{text}\n")).unwrap();
        }
    }

    #[test]
    fn packages_and_dram_count_once_across_a_wrap() {
        let root = tempfile::tempdir().unwrap();
        let plant_all = |step: u64| {
            for (id, name, joules) in [
                ("intel-rapl/intel-rapl:0", "package-0", 60),
                ("intel-rapl/intel-rapl:0/intel-rapl:0:0", "core", 40),
                ("intel-rapl/intel-rapl:0/intel-rapl:0:1", "dram", 7),
                ("intel-rapl:0", "package-0", 60),
                ("intel-rapl:0:1", "dram", 7),
                ("intel-rapl:1", "package-1", 20),
                ("intel-rapl:1:0", "dram", 3),
                ("intel-rapl:2", "psys", 99),
                ("intel-rapl-mmio:0", "package-0", 61),
                ("intel-rapl-mmio:0:0", "dram", 8),
            ] {
                plant(root.path(), id, name, joules * step % 100);
            }
        };
        plant_all(0);
        let mut meter = Powercap::open(root.path()).unwrap();
        assert_eq!(meter.names, "package-0, package-0/dram, package-1, package-1/dram");
        for step in 1..9 {
            plant_all(step);
            assert_eq!(meter.read(), Ok(Some(90.0)));
        }
    }

    #[test]
    fn a_counter_that_is_reset_has_not_wrapped() {
        let root = tempfile::tempdir().unwrap();
        let zone = root.path().join("intel-rapl:0");
        plant(root.path(), "intel-rapl:0", "package-0", 262_140);
        fs::write(zone.join("max_energy_range_uj"), "262144000000").unwrap();
        let mut meter = Powercap::open(root.path()).unwrap();
        let readings = [16, 36, 1, 21].map(|joules| {
            fs::write(zone.join("energy_uj"), format!("{joules}000000")).unwrap();
            meter.read().unwrap()
        });
        assert_eq!(readings, [Some(20.0), Some(20.0), None, Some(20.0)]);
    }

    #[test]
    fn a_failed_reading_loses_nothing_and_a_wrap_of_unknown_range_is_unknown() {
        let root = tempfile::tempdir().unwrap();
        assert!(Powercap::open(root.path()).is_err_and(|why| why.contains("no RAPL package")));
        let zone = root.path().join("intel-rapl:0");
        plant(root.path(), "intel-rapl:0", "package-0", 10);
        fs::remove_file(zone.join("max_energy_range_uj")).unwrap();
        let mut meter = Powercap::open(root.path()).unwrap();
        let readings = ["", "15000000", "1000000", "3000000"].map(|text| {
            fs::write(zone.join("energy_uj"), text).unwrap();
            meter.read()
        });
        assert_eq!(readings, [Err(Unreadable), Ok(Some(5.0)), Ok(None), Ok(Some(2.0))]);
    }
}
