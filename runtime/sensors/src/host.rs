//! Facts about the host.

use std::fs::read_to_string;

/// The host's name.
pub fn host_name() -> Option<String> {
    Some(read_to_string("/proc/sys/kernel/hostname").ok()?.trim().to_owned())
}

/// The same for the processes that share a monotonic clock: one boot, and one offset from it.
pub fn clock_id() -> Option<String> {
    let boot = read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let offsets = read_to_string("/proc/self/timens_offsets").unwrap_or_default();
    let offset = offsets.lines().find_map(|line| line.strip_prefix("monotonic")).unwrap_or("0 0");
    Some([boot.trim()].into_iter().chain(offset.split_whitespace()).collect::<Vec<_>>().join(" "))
}

/// The namespace in which this process's id holds.
pub fn pid_namespace() -> Option<u64> {
    Some(std::os::unix::fs::MetadataExt::ino(&std::fs::metadata("/proc/self/ns/pid").ok()?))
}

/// The clock sources that the kernel trusts, separated by spaces.
pub fn clock_sources() -> Option<String> {
    read_to_string("/sys/devices/system/clocksource/clocksource0/available_clocksource").ok()
}
