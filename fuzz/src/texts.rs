//! Readers of variables, of the kernel's files and of programs.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use laggard_config::settings::{Settings, VARIABLES};
use laggard_sensors::Meter;
use laggard_symbols::{Binary, Linkage};

use crate::runs::pick;

/// Pieces between zeros, each with a first byte that says whose it is.
fn pieces(input: &[u8]) -> impl Iterator<Item = (&u8, &[u8])> {
    input.split(|&byte| byte == 0).filter_map(<[u8]>::split_first)
}

pub fn settings(input: &[u8]) {
    let variable = |(name, value): (&u8, &[u8])| {
        (OsString::from(pick(VARIABLES, *name)), OsString::from_vec(value.into()))
    };
    Settings::parse(pieces(input).map(variable).chain([("LAGGARD".into(), "auto".into())]));
}

const SYSTEM: [(&str, &str); 17] = [
    ("proc/stat", "cpu 1 2 3 4 5 6 7 8"),
    ("proc/meminfo", "MemTotal: 8 kB\nMemAvailable: 2 kB"),
    ("proc/pressure/io", "some total=1"),
    ("proc/net/dev", "eth0: 1 0 0 0 0 0 0 0 1"),
    ("sys/block/sda/device", ""),
    ("sys/block/sda/stat", "1 1 1 1 1 1 1"),
    ("sys/class/infiniband/a/ports/1/counters/port_rcv_data", "1"),
    ("sys/devices/system/cpu/online", "0-1"),
    ("sys/devices/system/cpu/cpu0/cpufreq/scaling_cur_freq", "1"),
    ("sys/devices/system/cpu/cpu0/topology/thread_siblings_list", "0"),
    ("sys/devices/system/cpu/cpu0/cache/index0/shared_cpu_list", "0"),
    ("sys/devices/system/cpu/cpu0/cache/index0/type", "Data"),
    ("sys/devices/system/cpu/cpu0/cache/index0/level", "1"),
    ("sys/devices/system/cpu/cpu0/cache/index0/size", "32K"),
    ("sys/devices/system/node/online", "0"),
    ("sys/devices/system/node/node0/cpulist", "0-1"),
    ("sys/devices/system/node/node0/distance", "10"),
];

/// A sound tree of `/proc` and `/sys`, in which some files then change.
pub fn system(input: &[u8]) {
    let root = Path::new("root");
    for (path, text) in SYSTEM {
        fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        fs::write(root.join(path), text).unwrap();
    }
    let mut meter = Meter::start(root, "host");
    for (file, text) in pieces(input) {
        let (path, sound) = pick(&SYSTEM, *file);
        let label = sound.split(char::is_numeric).next().filter(|_| *file < 128);
        fs::write(root.join(path), [label.unwrap_or_default().as_bytes(), text].concat()).unwrap();
    }
    meter.sample();
    laggard_sensors::parts(&root.join("sys/devices/system"), "host");
}

/// An ELF file with debugging information, and a mangled name.
pub fn program(input: &[u8]) {
    let name = String::from_utf8_lossy(&input[..input.len().min(200)]);
    let _ = (laggard_symbols::type_name(&name), laggard_symbols::variable_name(&name));
    let path = Path::new("program");
    fs::write(path, input).unwrap();
    let _ = Linkage::read(path);
    if let Ok(binary) = Binary::open(path, None, SystemTime::now() + Duration::from_secs(9)) {
        for address in (0x1000..0x1400).step_by(13).chain([0, u64::MAX]) {
            let _ = (binary.locate(address), binary.instruction(address));
            let _ = (binary.source_of(address), binary.own_caller(address));
        }
    }
}
