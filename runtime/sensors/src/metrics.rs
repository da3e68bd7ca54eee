//! What a whole host is doing, from procfs and sysfs.

use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use laggard_dump::tables::Metrics;

use crate::Powercap;
use crate::files::{entries, kib_field, number, text};

/// `/proc/stat` counts hundredths of a second, whatever the kernel's own tick.
const TICK_NS: u64 = 10_000_000;
/// Block statistics count these, whatever the device's own sector.
const SECTOR_BYTES: u64 = 512;
/// InfiniBand's data counters count words.
const WORD_BYTES: u64 = 4;

/// Totals in and out, for each device of one sort.
type Devices = Vec<(PathBuf, [Option<u64>; 2])>;

/// The counters that only grow.
struct Totals {
    at: Instant,
    unix_ns: u64,
    /// The columns of `/proc/stat`.
    ticks: Vec<u64>,
    pressure_us: [Option<u64>; 3],
    disks: Devices,
    networks: Devices,
    ports: Devices,
}

/// Measures one period after another.
pub struct Meter {
    root: PathBuf,
    host: String,
    last: Totals,
    power: Option<Powercap>,
    has_frequency: bool,
}

impl Meter {
    /// Begins the first period. `root` holds `proc` and `sys`, and is `/` outside tests.
    pub fn start(root: &Path, host: &str) -> Self {
        let last = Totals::read(root);
        Self { root: root.into(), host: host.into(), last, power: None, has_frequency: true }
    }

    /// Also measures energy, if this powercap tree has a sensor.
    pub fn with_power(self, root: Option<&Path>) -> Self {
        Self { power: root.and_then(|root| Powercap::open(root).ok()), ..self }
    }

    /// For frequent samples: the frequency takes a file for each CPU.
    pub fn without_frequency(self) -> Self {
        Self { has_frequency: false, ..self }
    }

    /// What the host's links can carry in each direction, if they say.
    pub fn link_bytes_per_second(&self) -> Option<f64> {
        let megabits = self.last.networks.iter().filter_map(|it| number(it.0.join("speed")));
        let gigabits = |port: &PathBuf| text(port.join("rate"))?.split(' ').next()?.parse().ok();
        let ports = self.last.ports.iter().filter_map(|it| gigabits(&it.0));
        let bits = megabits.map(|it| it as f64 * 1e6).chain(ports.map(|it: f64| it * 1e9));
        bits.reduce(|a, b| a + b).map(|bits| bits / 8.0)
    }

    /// Ends a period, and begins the next.
    pub fn sample(&mut self) -> Metrics {
        let old = std::mem::replace(&mut self.last, Totals::read(&self.root));
        let new = &self.last;
        let joules = self.power.as_mut().and_then(Powercap::read_period);
        let cpu_ns = |columns: &[usize]| {
            let ticks = |&at: &usize| new.ticks.get(at)?.checked_sub(*old.ticks.get(at)?);
            sum(columns.iter().map(ticks))?.checked_mul(TICK_NS)
        };
        let [cpu_pressure_ns, memory_pressure_ns, io_pressure_ns] = [0, 1, 2]
            .map(|at| new.pressure_us[at]?.checked_sub(old.pressure_us[at]?)?.checked_mul(1000));
        let [disk_read_bytes, disk_written_bytes] = growth(&old.disks, &new.disks, SECTOR_BYTES);
        let [network_received_bytes, network_sent_bytes] = growth(&old.networks, &new.networks, 1);
        let [infiniband_received_bytes, infiniband_sent_bytes] =
            growth(&old.ports, &new.ports, WORD_BYTES);
        let memory = text(self.root.join("proc/meminfo")).unwrap_or_default();
        Metrics {
            host: self.host.clone(),
            start_unix_ns: old.unix_ns,
            duration_ns: (new.at - old.at).as_nanos() as u64,
            user_ns: cpu_ns(&[0, 1]),
            system_ns: cpu_ns(&[2, 5, 6]),
            idle_ns: cpu_ns(&[3]),
            iowait_ns: cpu_ns(&[4]),
            steal_ns: cpu_ns(&[7]),
            frequency_hz: self.has_frequency.then(|| frequency_hz(&self.root)).flatten(),
            cpu_pressure_ns,
            memory_pressure_ns,
            io_pressure_ns,
            memory_bytes: kib_field(&memory, "MemTotal"),
            available_bytes: kib_field(&memory, "MemAvailable"),
            disk_read_bytes,
            disk_written_bytes,
            network_received_bytes,
            network_sent_bytes,
            infiniband_received_bytes,
            infiniband_sent_bytes,
            joules,
        }
    }
}

/// Over the devices that were there throughout. Unknown if there are none, or a counter was reset.
fn growth(old: &Devices, new: &Devices, unit: u64) -> [Option<u64>; 2] {
    let before = |name: &PathBuf| Some(old.iter().find(|(known, _)| known == name)?.1);
    let pairs: Vec<_> = new.iter().filter_map(|(name, now)| Some((before(name)?, now))).collect();
    [0, 1].map(|way| {
        let each = pairs.iter().map(|(before, now)| now[way]?.checked_sub(before[way]?));
        sum(each).filter(|_| !pairs.is_empty())?.checked_mul(unit)
    })
}

/// Unknown if a part is, or if it overflows.
fn sum(mut parts: impl Iterator<Item = Option<u64>>) -> Option<u64> {
    parts.try_fold(0, |sum: u64, part| sum.checked_add(part?))
}

fn numbers(text: &str) -> Vec<u64> {
    text.split_whitespace().map_while(|word| word.parse().ok()).collect()
}

fn frequency_hz(root: &Path) -> Option<u64> {
    let cpus = entries(root.join("sys/devices/system/cpu"));
    let khz: Vec<u64> =
        cpus.iter().filter_map(|cpu| number(cpu.join("cpufreq/scaling_cur_freq"))).collect();
    sum(khz.iter().copied().map(Some))?.checked_mul(1000)?.checked_div(khz.len() as u64)
}

impl Totals {
    fn read(root: &Path) -> Self {
        let stat = text(root.join("proc/stat")).unwrap_or_default();
        let pressure = |name| {
            let text = text(root.join("proc/pressure").join(name))?;
            text.lines().next()?.rsplit_once("total=")?.1.parse().ok()
        };
        Self {
            at: Instant::now(),
            unix_ns: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64,
            ticks: numbers(stat.strip_prefix("cpu ").unwrap_or_default()),
            pressure_us: ["cpu", "memory", "io"].map(pressure),
            disks: disks(root),
            networks: networks(root),
            ports: ports(root),
        }
    }
}

/// Volumes and arrays have no `device`, and would count their disks' traffic again.
fn disks(root: &Path) -> Devices {
    let read = |disk: PathBuf| {
        let columns = numbers(&text(disk.join("stat")).unwrap_or_default());
        (disk, [2, 6].map(|at| columns.get(at).copied()))
    };
    let all = entries(root.join("sys/block")).into_iter();
    all.filter(|disk| disk.join("device").exists()).map(read).collect()
}

/// The same goes for bonds and bridges, but a container has only such interfaces.
fn networks(root: &Path) -> Devices {
    let table = text(root.join("proc/net/dev")).unwrap_or_default();
    let lines = table.lines().filter_map(|line| line.trim().rsplit_once(':'));
    let read = |(name, columns): (&str, &str)| {
        let columns = numbers(columns);
        (root.join("sys/class/net").join(name), [0, 8].map(|at| columns.get(at).copied()))
    };
    let (real, others): (Devices, Devices) = (lines.filter(|(name, _)| *name != "lo").map(read))
        .partition(|(path, _)| path.join("device").exists());
    if real.is_empty() { others } else { real }
}

fn ports(root: &Path) -> Devices {
    let read = |port: PathBuf| {
        // An old adapter's counters stop at 32 bits.
        let count = |name| number(port.join(name)).filter(|&words| words != u64::from(u32::MAX));
        let counts = ["counters/port_rcv_data", "counters/port_xmit_data"].map(count);
        (port, counts)
    };
    let adapters = entries(root.join("sys/class/infiniband")).into_iter();
    let ports = adapters.flat_map(|adapter| entries(adapter.join("ports")));
    ports.filter(|port| port.join("counters").exists()).map(read).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A host whose counters have all grown in proportion to `n`.
    fn plant(root: &Path, n: u64) {
        let row = |factors: &[u64]| factors.iter().map(|it| format!(" {}", it * n)).collect();
        let (cpu, disk, net): (String, String, String) =
            (row(&[1, 2, 3, 4, 5, 6, 7, 8]), row(&[0, 0, 1, 0, 0, 0, 2]), row(&[5; 9]));
        for (path, text) in [
            ("proc/stat", format!("cpu {cpu}\ncpu0 1 1")),
            ("proc/pressure/io", format!("some avg10=0.00 total={n}\nfull avg10=0.00 total=0")),
            ("proc/meminfo", "MemTotal:  8 kB\nMemAvailable:  2 kB".into()),
            ("proc/net/dev", format!("Inter-|\n  lo:{net}\n eth0:{net}\nbond0:{net}")),
            ("sys/class/net/eth0/device", String::new()),
            ("sys/block/sda/device", String::new()),
            ("sys/block/sda/stat", disk.clone()),
            ("sys/block/dm-0/stat", disk),
            ("sys/devices/system/cpu/cpu0/cpufreq/scaling_cur_freq", "1000000".into()),
            ("sys/devices/system/cpu/cpu4/cpufreq/scaling_cur_freq", "3000000".into()),
            ("sys/class/infiniband/mlx/ports/1/counters/port_rcv_data", row(&[10])),
            ("sys/class/infiniband/mlx/ports/1/counters/port_xmit_data", u32::MAX.to_string()),
        ] {
            std::fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            std::fs::write(root.join(path), text).unwrap();
        }
    }

    #[test]
    fn growth_is_counted_once_and_what_is_missing_or_reset_is_unknown() {
        let root = tempfile::tempdir().unwrap();
        let untimed = |row| Metrics { start_unix_ns: 0, duration_ns: 0, ..row };
        assert_eq!(untimed(Meter::start(root.path(), "").sample()), Metrics::default());

        plant(root.path(), 5);
        let mut meter = Meter::start(root.path(), "");
        plant(root.path(), 6);
        let levels = Metrics {
            frequency_hz: Some(2_000_000_000),
            memory_bytes: Some(8192),
            available_bytes: Some(2048),
            ..Metrics::default()
        };
        let expected = Metrics {
            user_ns: Some(3 * TICK_NS),
            system_ns: Some(16 * TICK_NS),
            idle_ns: Some(4 * TICK_NS),
            iowait_ns: Some(5 * TICK_NS),
            steal_ns: Some(8 * TICK_NS),
            io_pressure_ns: Some(1000),
            disk_read_bytes: Some(512),
            disk_written_bytes: Some(1024),
            network_received_bytes: Some(5),
            network_sent_bytes: Some(5),
            infiniband_received_bytes: Some(40),
            ..levels.clone()
        };
        assert_eq!(untimed(meter.sample()), expected);
        plant(root.path(), 1);
        assert_eq!(untimed(meter.sample()), levels);

        let most = u64::MAX;
        let frequency = "sys/devices/system/cpu/cpu0/cpufreq/scaling_cur_freq";
        std::fs::write(root.path().join(frequency), most.to_string()).unwrap();
        std::fs::write(root.path().join("proc/stat"), format!("cpu {most} {most}")).unwrap();
        let absurd = meter.sample();
        assert_eq!((absurd.frequency_hz, absurd.user_ns), (None, None));
    }
}
