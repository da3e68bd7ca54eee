//! Prints this host's packages, caches and cores as hwloc sees them: `KIND INDEX BYTES CPUS`, with
//! `-` for what is unknown.
//!
//! It is a program of its own so that nothing else links libhwloc. NUMA nodes are left to sysfs:
//! hwloc2 cannot list them, and has no distances.
//!
//! An MPI loads its own libhwloc, perhaps of another version, and a host may have none. Linking it
//! into the application could clash, or stop Laggard from loading.
#![forbid(unsafe_code)]

use std::process::ExitCode;

use hwloc2::{ObjectType, Topology, TopologyFlag, TopologyObject};

fn describe(object: &TopologyObject) -> Option<String> {
    let (kind, is_cache) = match object.object_type() {
        ObjectType::Package => ("package", false),
        ObjectType::Core => ("core", false),
        ObjectType::L1Cache => ("l1", true),
        ObjectType::L2Cache => ("l2", true),
        ObjectType::L3Cache => ("l3", true),
        ObjectType::L4Cache => ("l4", true),
        ObjectType::L5Cache => ("l5", true),
        _ => return None,
    };
    let index = Some(object.os_index()).filter(|&index| !is_cache && index != u32::MAX);
    let size = is_cache.then(|| object.cache_attributes()).flatten().map(|cache| cache.size());
    let [index, size] = [index.map(u64::from), size.filter(|&size| size > 0)]
        .map(|number| number.map_or("-".into(), |number| number.to_string()));
    Some(format!("{kind} {index} {size} {}", object.cpuset()?))
}

fn main() -> ExitCode {
    // The whole host, and not only this process's cpuset: other ranks may have the rest.
    let Some(topology) = Topology::with_flags(vec![TopologyFlag::IncludeDisallowed]) else {
        return ExitCode::FAILURE;
    };
    let objects = (0..topology.depth()).flat_map(|depth| topology.objects_at_depth(depth));
    objects.filter_map(describe).for_each(|line| println!("{line}"));
    ExitCode::SUCCESS
}
