//! A trace's global definitions: its clock, functions, ranks and communicators.

use std::ffi::{CStr, c_char, c_int, c_void};

use rustc_hash::FxHashMap;

use super::records::CONSTRUCT;
use crate::Outline;

const PARADIGM_MPI: u8 = 4;
const GROUP_COMM_LOCATIONS: u8 = 4;
const GROUP_COMM_GROUP: u8 = 5;
const GROUP_COMM_SELF: u8 = 6;
const GROUP_FLAG_GLOBAL_MEMBERS: u32 = 1;
const CONTINUE: c_int = 0;

/// A communicator's members.
pub(super) enum Group {
    /// Two groups.
    Inter,
    /// Whichever rank uses it.
    Own,
    /// Each member's rank in the job, and whether events name them by that already.
    Ranks(Vec<u64>, bool),
}

/// The definitions as they are read.
#[derive(Default)]
pub(super) struct Raw {
    ticks_per_second: u64,
    offset: u64,
    strings: FxHashMap<u32, String>,
    /// Each one's id, name and description.
    regions: Vec<(u32, u32, u32)>,
    locations: Vec<u64>,
    groups: FxHashMap<u32, Group>,
    /// Each one's group, or `None` for an intercommunicator.
    communicators: Vec<(u32, Option<u32>)>,
    /// Each system tree node's name.
    nodes: FxHashMap<u32, u32>,
    /// Each location group's node.
    processes: FxHashMap<u32, u32>,
    /// Each location's group, and its number of records.
    threads: FxHashMap<u64, (u32, u64)>,
}

pub(super) fn callbacks() -> [(&'static str, *const c_void); 9] {
    [
        ("ClockProperties", clock as _),
        ("String", string as _),
        ("Region", region as _),
        ("Group", group as _),
        ("Comm", communicator as _),
        ("InterComm", intercommunicator as _),
        ("SystemTreeNode", node as _),
        ("LocationGroup", process as _),
        ("Location", location as _),
    ]
}

extern "C" fn clock(raw: &mut Raw, ticks_per_second: u64, offset: u64) -> c_int {
    (raw.ticks_per_second, raw.offset) = (ticks_per_second, offset);
    CONTINUE
}

unsafe extern "C" fn string(raw: &mut Raw, id: u32, text: *const c_char) -> c_int {
    // SAFETY: OTF2 passes a terminated string.
    raw.strings.insert(id, unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned());
    CONTINUE
}

extern "C" fn region(raw: &mut Raw, id: u32, name: u32, _canonical: u32, about: u32) -> c_int {
    raw.regions.push((id, name, about));
    CONTINUE
}

unsafe extern "C" fn group(
    raw: &mut Raw,
    id: u32,
    _name: u32,
    kind: u8,
    paradigm: u8,
    flags: u32,
    len: u32,
    members: *const u64,
) -> c_int {
    let members = || {
        if len == 0 {
            Vec::new()
        } else {
            // SAFETY: OTF2 passes `len` members, and perhaps null for none.
            unsafe { std::slice::from_raw_parts(members, len as usize) }.to_vec()
        }
    };
    match (paradigm, kind) {
        (PARADIGM_MPI, GROUP_COMM_LOCATIONS) => raw.locations = members(),
        (PARADIGM_MPI, GROUP_COMM_GROUP) => drop(
            raw.groups.insert(id, Group::Ranks(members(), flags & GROUP_FLAG_GLOBAL_MEMBERS != 0)),
        ),
        (_, GROUP_COMM_SELF) => drop(raw.groups.insert(id, Group::Own)),
        _ => {}
    }
    CONTINUE
}

extern "C" fn communicator(raw: &mut Raw, id: u32, _name: u32, group: u32) -> c_int {
    raw.communicators.push((id, Some(group)));
    CONTINUE
}

extern "C" fn intercommunicator(raw: &mut Raw, id: u32) -> c_int {
    raw.communicators.push((id, None));
    CONTINUE
}

extern "C" fn node(raw: &mut Raw, id: u32, name: u32) -> c_int {
    raw.nodes.insert(id, name);
    CONTINUE
}

extern "C" fn process(raw: &mut Raw, id: u32, _name: u32, _kind: u8, node: u32) -> c_int {
    raw.processes.insert(id, node);
    CONTINUE
}

extern "C" fn location(
    raw: &mut Raw,
    id: u64,
    _name: u32,
    _kind: u8,
    records: u64,
    process: u32,
) -> c_int {
    raw.threads.insert(id, (process, records));
    CONTINUE
}

/// The definitions, ready for look-ups.
pub(super) struct Definitions {
    ticks_per_second: u64,
    offset: u64,
    /// Each region's function, unless it is a construct that Laggard exported. EZTrace defines each
    /// name once for each rank.
    pub functions: FxHashMap<u32, Option<u32>>,
    /// By rank: its location, and the number of records claimed for that.
    pub locations: Vec<(u64, u64)>,
    pub has_constructs: bool,
    /// The function `MPI_Sendrecv`.
    pub exchange: Option<u32>,
    groups: FxHashMap<u32, Group>,
    communicators: FxHashMap<u32, Option<u32>>,
    /// The first communicator that has every rank.
    world: Option<u32>,
}

impl Definitions {
    pub fn new(raw: Raw) -> Result<(Self, Outline), String> {
        if raw.locations.is_empty() {
            return Err("they name no MPI ranks, and only MPI traces are supported".into());
        }
        if raw.ticks_per_second == 0 {
            return Err("they do not give the resolution of the clock".into());
        }
        let text = |id: &u32| raw.strings.get(id).map_or("", String::as_str);
        let mut outline = Outline::default();
        let (mut ids, mut functions) = (FxHashMap::default(), FxHashMap::default());
        for (region, name, about) in &raw.regions {
            if text(about) == CONSTRUCT {
                functions.insert(*region, None);
                continue;
            }
            let id = *ids.entry(text(name)).or_insert_with(|| {
                outline.functions.push(text(name).to_owned());
                outline.functions.len() as u32 - 1
            });
            functions.insert(*region, Some(id));
        }
        let (mut threads, mut locations) = (raw.threads, Vec::new());
        for (rank, location) in raw.locations.iter().enumerate() {
            let Some((process, records)) = threads.remove(location) else {
                return Err(format!("rank {rank} has no location of its own"));
            };
            let name = raw.processes.get(&process).and_then(|node| raw.nodes.get(node));
            outline.hosts.push(name.map_or("", text).to_owned());
            locations.push((*location, records));
        }
        outline.other_threads = threads.values().filter(|(_, records)| *records > 0).count() as u64;
        let exchange = ids.get("MPI_Sendrecv").copied();
        let Raw { ticks_per_second, offset, groups, .. } = raw;
        let has_all = |group| matches!(groups.get(&group), Some(Group::Ranks(ranks, _)) if ranks.len() == locations.len());
        let whole = raw.communicators.iter().filter(|(_, group)| group.is_some_and(has_all));
        let world = whole.map(|(id, _)| *id).min();
        let communicators = raw.communicators.into_iter().collect();
        Ok((
            Self {
                ticks_per_second,
                offset,
                has_constructs: functions.values().any(Option::is_none),
                functions,
                locations,
                exchange,
                groups,
                communicators,
                world,
            },
            outline,
        ))
    }

    /// Nanoseconds from the trace's global offset, unless that is decades away.
    #[inline]
    pub fn ns(&self, ticks: u64) -> Option<i64> {
        let since = i128::from(ticks.wrapping_sub(self.offset) as i64);
        let ns = match self.ticks_per_second {
            1_000_000_000 => since,
            rate => since * 1_000_000_000 / i128::from(rate),
        };
        (ns.abs() < 1 << 61).then_some(ns as i64)
    }

    /// A communicator's id in events.
    pub fn id(&self, communicator: u32) -> u64 {
        if self.world == Some(communicator) { 0 } else { u64::from(communicator) + 1 }
    }

    #[inline]
    pub fn group(&self, communicator: u32) -> Option<&Group> {
        self.communicators
            .get(&communicator)?
            .map_or(Some(&Group::Inter), |id| self.groups.get(&id))
    }
}
