//! A host's packages, NUMA nodes, caches and cores, from sysfs.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use laggard_dump::tables::Part;

use crate::files::{entries, kib_field, number, text};
use crate::{cpus, format_cpu_list, parse_cpu_list};

/// The parts under `root`, which is [`SYSTEM_ROOT`](crate::SYSTEM_ROOT) outside tests.
pub fn parts(root: &Path, host: &str) -> Vec<Part> {
    let part = |kind: &str, index, cpus: &[u32]| Part {
        host: host.into(),
        kind: kind.into(),
        index,
        cpus: format_cpu_list(cpus),
        source: "sysfs".into(),
        ..Part::default()
    };
    let cpus = cpus(root);
    let (mut packages, mut cores) = (BTreeMap::<_, Vec<u32>>::new(), BTreeMap::new());
    for cpu in &cpus {
        cpu.package.inspect(|&package| packages.entry(package).or_default().push(cpu.cpu));
        // Core numbers may recur within a package, on each of its dies.
        let siblings = text(root.join(format!("cpu/cpu{}/topology/thread_siblings_list", cpu.cpu)));
        cores.extend(siblings.map(|list| (parse_cpu_list(&list), cpu.core)));
    }
    let mut parts: Vec<Part> =
        packages.iter().map(|(index, cpus)| part("package", Some(*index), cpus)).collect();

    let nodes = parse_cpu_list(&text(root.join("node/online")).unwrap_or_default());
    for &node in &nodes {
        let read = |name| text(root.join(format!("node/node{node}/{name}"))).unwrap_or_default();
        let distances: Vec<u64> =
            read("distance").split_whitespace().map_while(|word| word.parse().ok()).collect();
        parts.push(Part {
            size_bytes: kib_field(&read("meminfo"), "MemTotal"),
            distances: if distances.len() == nodes.len() { distances } else { Vec::new() },
            ..part("node", Some(node), &parse_cpu_list(&read("cpulist")))
        });
    }

    // Each cache is read once, at the first of its CPUs.
    let mut seen = HashSet::new();
    for cpu in &cpus {
        for cache in entries(root.join(format!("cpu/cpu{}/cache", cpu.cpu))) {
            let slot = cache.file_name().unwrap_or_default().to_owned();
            if seen.contains(&(cpu.cpu, slot.clone())) {
                continue;
            }
            let Some(sharers) = text(cache.join("shared_cpu_list")) else { continue };
            let sharers = parse_cpu_list(&sharers);
            seen.extend(sharers.iter().map(|&sharer| (sharer, slot.clone())));
            let holds_data = text(cache.join("type")).is_some_and(|kind| kind != "Instruction");
            let Some(level) = number(cache.join("level")).filter(|_| holds_data) else { continue };
            let size_bytes = text(cache.join("size"))
                .and_then(|size| size.strip_suffix('K')?.parse::<u64>().ok()?.checked_mul(1024));
            parts.push(Part { size_bytes, ..part(&format!("l{level}"), None, &sharers) });
        }
    }
    parts.extend(cores.iter().map(|(cpus, index)| part("core", *index, cpus)));
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sparse_cpus_and_a_node_with_only_memory_keep_the_systems_numbers() {
        let root = tempfile::tempdir().unwrap();
        let write = |path: &str, text: &str| {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, format!("{text}\n")).unwrap();
        };
        write("cpu/online", "2,6-7");
        for (cpu, package, siblings) in [(2, "0", "2"), (6, "3", "6-7"), (7, "3", "6-7")] {
            write(&format!("cpu/cpu{cpu}/topology/physical_package_id"), package);
            write(&format!("cpu/cpu{cpu}/topology/core_id"), "1");
            write(&format!("cpu/cpu{cpu}/topology/thread_siblings_list"), siblings);
            for (index, kind) in ["Data", "Instruction"].iter().enumerate() {
                for (name, text) in [
                    ("type", *kind),
                    ("level", "1"),
                    ("size", "32K"),
                    ("shared_cpu_list", siblings),
                ] {
                    write(&format!("cpu/cpu{cpu}/cache/index{index}/{name}"), text);
                }
            }
        }
        write("node/online", "0,2,10");
        for (node, cpus, distance) in [(0, "2", "10 21 17"), (2, "6-7", "21"), (10, "", "17 28 10")]
        {
            write(&format!("node/node{node}/cpulist"), cpus);
            write(&format!("node/node{node}/distance"), distance);
        }
        write("node/node10/meminfo", "Node 10 MemTotal:    4 kB");

        let parts = parts(root.path(), "host");
        let found: Vec<_> = (parts.iter())
            .map(|it| (&*it.kind, it.index, &*it.cpus, it.size_bytes, &it.distances[..]))
            .collect();
        assert_eq!(
            found,
            [
                ("package", Some(0), "2", None, &[][..]),
                ("package", Some(3), "6-7", None, &[]),
                ("node", Some(0), "2", None, &[10, 21, 17]),
                ("node", Some(2), "6-7", None, &[]),
                ("node", Some(10), "", Some(4096), &[17, 28, 10]),
                ("l1", None, "2", Some(32768), &[]),
                ("l1", None, "6-7", Some(32768), &[]),
                ("core", Some(1), "2", None, &[]),
                ("core", Some(1), "6-7", None, &[]),
            ]
        );
    }
}
