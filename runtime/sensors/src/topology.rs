//! Which core, package and NUMA node each CPU belongs to, from sysfs.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use laggard_record::Cpu;

/// Where Linux describes the machine.
pub const SYSTEM_ROOT: &str = "/sys/devices/system";

/// The online CPUs under `root`, which is [`SYSTEM_ROOT`] outside tests.
pub fn cpus(root: &Path) -> Vec<Cpu> {
    let nodes = crate::files::entries(root.join("node")).into_iter();
    let node_of: HashMap<u32, u32> = nodes
        .filter_map(|entry| {
            Some((entry.file_name()?.to_str()?.strip_prefix("node")?.parse().ok()?, entry))
        })
        .flat_map(|(node, path)| {
            read_list(&path.join("cpulist")).into_iter().map(move |cpu| (cpu, node))
        })
        .collect();
    let describe = |cpu| {
        let read = |name| {
            fs::read_to_string(root.join(format!("cpu/cpu{cpu}/topology/{name}")))
                .ok()?
                .trim()
                .parse()
                .ok()
        };
        Cpu {
            cpu,
            core: read("core_id"),
            package: read("physical_package_id"),
            node: node_of.get(&cpu).copied(),
        }
    };
    read_list(&root.join("cpu/online")).into_iter().map(describe).collect()
}

/// Reads a list such as `0-3,8`.
fn read_list(path: &Path) -> Vec<u32> {
    crate::parse_cpu_list(&fs::read_to_string(path).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sparse_numbers_are_kept_and_what_is_missing_is_unknown() {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in [
            ("cpu/online", "0,4-5\n"),
            ("cpu/cpu4/topology/core_id", "2\n"),
            ("cpu/cpu4/topology/physical_package_id", "-1\n"),
            ("node/node3/cpulist", "4-5\n"),
            ("node/node0/cpulist", "\n"),
        ] {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let found: Vec<_> =
            cpus(root.path()).iter().map(|c| (c.cpu, c.core, c.package, c.node)).collect();
        assert_eq!(
            found,
            [(0, None, None, None), (4, Some(2), None, Some(3)), (5, None, None, Some(3))]
        );
    }
}
