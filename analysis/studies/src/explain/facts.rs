//! What is known about one run. Times inside it, such as waiting, are left out: they are part of
//! what is to be explained.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::{BINDINGS, CALL_GAPS, COMMUNICATIONS, CPUS, LOCALITY, Process, THREADS};
use laggard_record::Operation;
use serde::Serialize;

use super::{load, settings};

/// A share or a mean of fewer address samples says too little.
const FEWEST_SAMPLES: f64 = 30.0;

/// Of facts that predict alike, the one from an earlier group is named first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Group {
    /// Variables, arguments, the build and attributes.
    Settings,
    /// How processes and threads lay on hosts and CPUs.
    Mapping,
    /// Messages and collectives.
    Communication,
    /// Remote accesses and latency.
    Locality,
    /// The load on the hosts.
    Node,
    /// Their traffic.
    Network,
}

impl Group {
    /// In order.
    pub const ALL: [Self; 6] = [
        Self::Settings,
        Self::Mapping,
        Self::Communication,
        Self::Locality,
        Self::Node,
        Self::Network,
    ];

    /// As in the JSON.
    pub fn name(self) -> &'static str {
        ["settings", "mapping", "communication", "locality", "node", "network"][self as usize]
    }
}

/// How a fact's values are written.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Unit {
    /// Text, or a number that the user gave. A run that lacks it has a value of its own.
    Setting,
    /// A count, or another plain number.
    Number,
    /// A fraction.
    Share,
    /// A size.
    Bytes,
    /// A time.
    Ns,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub group: Group,
    pub name: String,
    pub unit: Unit,
    /// Whether it adds up over time, and so is larger in a longer run for that reason alone.
    pub accrues: bool,
}

/// A fact's value in one run.
#[derive(Clone, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Value {
    /// In the fact's unit.
    Number(f64),
    /// A setting that is no number.
    Text(String),
}

pub struct Facts {
    pub path: String,
    pub time_ns: u64,
    pub hosts: BTreeSet<String>,
    pub values: BTreeMap<Key, Value>,
    /// Of those that accrue, per second.
    pub rates: BTreeMap<Key, f64>,
}

/// One process of a run.
pub struct Member<'a> {
    pub process: &'a str,
    pub row: Process,
    pub rank: u32,
}

impl Facts {
    /// `None` unless every process ran to its end.
    pub fn of(run: &Run) -> Result<Option<Self>> {
        let is_whole =
            run.lost().is_empty() && run.processes().iter().all(|it| run.has_finished(it));
        if !is_whole || run.processes().is_empty() {
            return Ok(None);
        }
        let mut members = Vec::new();
        for process in run.processes() {
            let (row, rank) = run.process(process)?;
            members.push(Member { process, row, rank });
        }
        members.sort_by_key(|it| (it.rank, it.row.start_unix_ns));
        let mut hosts: BTreeMap<&str, Vec<&Member>> = BTreeMap::new();
        members.iter().for_each(|it| hosts.entry(&it.row.host).or_default().push(it));

        let mut facts = Self {
            path: run.path().display().to_string(),
            time_ns: hosts.values().map(|it| stay_ns(it)).max().unwrap_or(0).max(1),
            hosts: hosts.keys().map(|it| it.to_string()).collect(),
            values: BTreeMap::new(),
            rates: BTreeMap::new(),
        };
        settings::add(&mut facts, run, &members[0])?;
        facts.add_mapping(run, &members, &hosts)?;
        facts.add_communication(run, &members)?;
        facts.add_locality(run)?;
        load::add(&mut facts, run, &hosts)?;
        Ok(Some(facts))
    }

    /// A quotient of nothing is unknown.
    pub fn put(&mut self, group: Group, name: &str, unit: Unit, value: f64) {
        if value.is_finite() {
            let key = Key { group, name: name.into(), unit, accrues: false };
            self.values.insert(key, Value::Number(value));
        }
    }

    fn add_mapping(
        &mut self,
        run: &Run,
        members: &[Member],
        hosts: &BTreeMap<&str, Vec<&Member>>,
    ) -> Result<()> {
        let (mut threads, mut allowed, mut nodes) = (0, Vec::new(), Vec::new());
        for Member { process, .. } in members {
            threads += run.rows(&THREADS, process)?.count();
            let cpus = run.read(&CPUS, process)?;
            for list in run.read(&BINDINGS, process)?.into_iter().filter_map(|it| it.cpus) {
                let list = laggard_sensors::parse_cpu_list(&list);
                let own = cpus.iter().filter(|it| list.binary_search(&it.cpu).is_ok());
                nodes.push(own.map(|it| it.node).collect::<BTreeSet<_>>().len() as f64);
                allowed.push(list.len() as f64);
            }
        }
        let mut put = |name, value| self.put(Group::Mapping, name, Unit::Number, value);
        put("processes", members.len() as f64);
        put("threads", threads as f64);
        put("hosts", hosts.len() as f64);
        put("most processes on a host", hosts.values().map(Vec::len).max().unwrap_or(0) as f64);
        put("CPUs allowed to a thread", laggard_learn::statistics::mean(&allowed));
        put("NUMA nodes allowed to a thread", laggard_learn::statistics::mean(&nodes));
        let apart = members.windows(2).filter(|pair| pair[0].row.host != pair[1].row.host).count();
        let apart = apart as f64 / (members.len() - 1) as f64;
        self.put(Group::Mapping, "next rank on another host", Unit::Share, apart);
        Ok(())
    }

    fn add_communication(&mut self, run: &Run, members: &[Member]) -> Result<()> {
        use Operation::*;
        if members.iter().any(|it| {
            it.row.communicated_ns.is_some()
                || it.row.dropped > 0
                || run.has(&CALL_GAPS, it.process)
        }) {
            return Ok(());
        }
        let hosts: HashMap<_, _> =
            members.iter().map(|it| ((&it.row.world, it.rank), &it.row.host)).collect();
        let [mut messages, mut bytes, mut distant, mut collectives, mut most] = [0.0f64; 5];
        for Member { process, row: own, .. } in members {
            let before = bytes;
            for row in run.rows(&COMMUNICATIONS, process)? {
                let row = row?;
                if row.operation == Send {
                    let length = row.bytes.unwrap_or(0) as f64;
                    let host = row.peer.and_then(|peer| hosts.get(&(&own.world, peer.0)));
                    (messages, bytes) = (messages + 1.0, bytes + length);
                    distant += if host.is_some_and(|it| **it != own.host) { length } else { 0.0 };
                }
                collectives += f64::from(matches!(
                    row.operation,
                    Synchronise | FromRoot | ToRoot | Collective
                ));
            }
            most = most.max(bytes - before);
        }
        let mut put = |name, unit, value| self.put(Group::Communication, name, unit, value);
        put("messages", Unit::Number, messages);
        put("bytes sent", Unit::Bytes, bytes);
        put("most bytes sent by a rank", Unit::Bytes, most);
        put("collective calls", Unit::Number, collectives);
        self.put(Group::Mapping, "bytes sent between hosts", Unit::Share, distant / bytes);
        Ok(())
    }

    fn add_locality(&mut self, run: &Run) -> Result<()> {
        let [mut known, mut remote, mut timed, mut cycles] = [0.0; 4];
        for process in run.processes() {
            for row in run.read(&LOCALITY, process)? {
                if let Some((cpu, page)) = row.cpu_node.zip(row.page_node) {
                    known += row.samples as f64;
                    remote += if cpu == page { 0.0 } else { row.samples as f64 };
                }
                timed += row.timed.unwrap_or(0) as f64;
                cycles += row.latency_cycles.unwrap_or(0) as f64;
            }
        }
        if known >= FEWEST_SAMPLES {
            self.put(Group::Locality, "remote memory accesses", Unit::Share, remote / known);
        }
        if timed >= FEWEST_SAMPLES {
            self.put(Group::Locality, "memory latency in cycles", Unit::Number, cycles / timed);
        }
        Ok(())
    }
}

/// From the first start on a host to the last end. Hosts' times of day need not agree.
pub fn stay_ns(members: &[&Member]) -> u64 {
    let start_ns = members.iter().map(|it| it.row.start_unix_ns).min().unwrap_or(0);
    let end_ns =
        |it: &&Member| (it.row.start_unix_ns - start_ns).saturating_add(it.row.duration_ns);
    members.iter().map(end_ns).max().unwrap_or(0)
}
