//! A trace's global definitions: its clock, regions, threads and communicators.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_void};

use laggard_record::Kind;
use rustc_hash::FxHashMap;

use super::groups::Groups;
use super::regions::Definition;
use crate::{Outline, Process, Skipped};

const ACCELERATOR: u8 = 2;
const METRIC: u8 = 3;
const CONTINUE: c_int = 0;

/// The definitions as they are read.
#[derive(Default)]
pub(super) struct Raw {
    ticks_per_second: u64,
    offset: u64,
    strings: FxHashMap<u32, String>,
    regions: Vec<RawRegion>,
    groups: Groups,
    /// Each system tree node's name.
    nodes: FxHashMap<u32, u32>,
    /// Each location group's node.
    processes: FxHashMap<u32, u32>,
    /// Each thread's location group, and its number of records.
    threads: BTreeMap<u64, (u32, u64)>,
    devices: u64,
}

/// As a [`Definition`], with the ids of its strings.
struct RawRegion {
    id: u32,
    name: u32,
    about: u32,
    role: u8,
    paradigm: u8,
    file: u32,
    line: u32,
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

extern "C" fn region(
    raw: &mut Raw,
    id: u32,
    name: u32,
    _canonical: u32,
    about: u32,
    role: u8,
    paradigm: u8,
    _flags: u32,
    file: u32,
    line: u32,
) -> c_int {
    raw.regions.push(RawRegion { id, name, about, role, paradigm, file, line });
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
    let members = match len {
        0 => Vec::new(),
        // SAFETY: OTF2 passes `len` members, and perhaps null for none.
        _ => unsafe { std::slice::from_raw_parts(members, len as usize) }.to_vec(),
    };
    raw.groups.add(id, (kind, paradigm, flags), members);
    CONTINUE
}

extern "C" fn communicator(raw: &mut Raw, id: u32, _name: u32, group: u32) -> c_int {
    raw.groups.communicators.insert(id, (group, None));
    CONTINUE
}

extern "C" fn intercommunicator(raw: &mut Raw, id: u32, _name: u32, one: u32, other: u32) -> c_int {
    raw.groups.communicators.insert(id, (one, Some(other)));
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
    kind: u8,
    records: u64,
    process: u32,
) -> c_int {
    match kind {
        ACCELERATOR => raw.devices += u64::from(records > 0),
        METRIC => {}
        _ => drop(raw.threads.insert(id, (process, records))),
    }
    CONTINUE
}

/// A location that is read.
#[derive(Clone, Copy)]
pub(super) struct Thread {
    pub location: u64,
    /// The number of records claimed for it.
    pub records: u64,
    /// Its place in the outline.
    pub process: u32,
}

/// What entering a region is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Entry {
    /// Each has its id in the outline.
    Function(u32),
    Exchange(u32),
    Parallel(u32),
    Construct(u32),
    Nothing,
}

/// The definitions, ready for look-ups.
pub(super) struct Definitions {
    ticks_per_second: u64,
    offset: u64,
    /// EZTrace defines each name once for each rank.
    pub regions: FxHashMap<u32, Entry>,
    pub has_constructs: bool,
    /// Each process's main thread, and then the others.
    pub threads: Vec<Thread>,
    pub processes: u32,
    pub ranks: u32,
    pub groups: Groups,
    world: Option<u32>,
}

impl Raw {
    fn text(&self, id: u32) -> &str {
        self.strings.get(&id).map_or("", String::as_str)
    }

    fn regions(&self, outline: &mut Outline) -> FxHashMap<u32, Entry> {
        let mut ids = FxHashMap::default();
        let entry = |&RawRegion { id, name, about, role, paradigm, file, line }: &RawRegion| {
            let [name, about, file] = [name, about, file].map(|it| self.text(it));
            let Some(region) = (Definition { name, about, role, paradigm, file, line }).region()
            else {
                return (id, Entry::Nothing);
            };
            let entry = match region.kind {
                Kind::Parallel => Entry::Parallel,
                _ if region.is_construct() => Entry::Construct,
                _ if name == "MPI_Sendrecv" => Entry::Exchange,
                _ => Entry::Function,
            };
            let number = ids.entry(region).or_insert_with_key(|region| {
                outline.regions.push(region.clone());
                outline.regions.len() as u32 - 1
            });
            (id, entry(*number))
        };
        self.regions.iter().map(entry).collect()
    }

    /// Ranks' threads come first. In any other process, the first thread is taken for the main one.
    fn threads(&self, outline: &mut Outline) -> Result<Vec<Thread>, String> {
        let (mut rest, mut mains) = (self.threads.clone(), Vec::new());
        for (rank, location) in self.groups.ranks().iter().enumerate() {
            let thread = rest.remove_entry(location);
            mains.push(thread.ok_or_else(|| format!("rank {rank} has no location of its own"))?);
        }
        let mut processes: FxHashMap<u32, u32> = mains.iter().map(|it| it.1.0).zip(0..).collect();
        let mut others = Vec::new();
        for thread @ (_, (group, _)) in rest.into_iter().filter(|(_, (_, records))| *records > 0) {
            let process = *processes.entry(group).or_insert(mains.len() as u32);
            match process as usize == mains.len() {
                true => mains.push(thread),
                false => others.push((process, thread)),
            }
        }
        for (_, (group, _)) in &mains {
            let name = self.processes.get(group).and_then(|node| self.nodes.get(node));
            let host = name.map_or("", |it| self.text(*it)).to_owned();
            outline.processes.push(Process { host, threads: Vec::new() });
        }
        let all = (0..).zip((0..).zip(mains).chain(others));
        let thread = |(number, (process, (location, (_, records)))): (u32, (u32, _))| {
            outline.processes[process as usize].threads.push(number);
            Thread { location, records, process }
        };
        Ok(all.map(thread).collect())
    }
}

impl Definitions {
    pub fn new(raw: Raw) -> Result<(Self, Outline), String> {
        if raw.ticks_per_second == 0 {
            return Err("they do not give the resolution of the clock".into());
        }
        let mut outline = Outline { ranks: raw.groups.ranks().len() as u32, ..Outline::default() };
        let (regions, threads) = (raw.regions(&mut outline), raw.threads(&mut outline)?);
        if threads.is_empty() {
            return Err("they name no thread that has events".into());
        }
        outline.skipped.insert(Skipped::Devices, raw.devices);
        let is_function = |it: &Entry| matches!(it, Entry::Function(_) | Entry::Exchange(_));
        let definitions = Self {
            ticks_per_second: raw.ticks_per_second,
            offset: raw.offset,
            has_constructs: !regions.values().all(is_function),
            regions,
            threads,
            processes: outline.processes.len() as u32,
            ranks: outline.ranks,
            world: raw.groups.world(),
            groups: raw.groups,
        };
        Ok((definitions, outline))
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
}
