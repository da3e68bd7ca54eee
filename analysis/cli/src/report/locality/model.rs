//! The keys `memory` and `locality`. `docs/memory.md` describes each.

use laggard_dump::tables::Traffic;
use serde::Serialize;

use crate::report::add;

/// Samples by where their page was. All are `None` if nothing could be sampled.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Counts {
    pub samples: Option<u64>,
    pub local: Option<u64>,
    pub remote: Option<u64>,
    pub unknown: Option<u64>,
}

impl Counts {
    pub const ZERO: Self =
        Self { samples: Some(0), local: Some(0), remote: Some(0), unknown: Some(0) };

    pub fn add(&mut self, row: &Traffic) {
        let Self { samples, local, remote, unknown } = self;
        let [samples, local, remote, unknown] =
            [samples, local, remote, unknown].map(Option::get_or_insert_default);
        add(samples, row.samples);
        match row.cpu_node.zip(row.page_node) {
            Some((cpu, page)) => add(if cpu == page { local } else { remote }, row.samples),
            None => add(unknown, row.samples),
        }
    }

    /// The samples whose nodes are both known.
    pub fn known(&self) -> u64 {
        self.local.unwrap_or(0).saturating_add(self.remote.unwrap_or(0))
    }

    pub fn remote_share(&self) -> Option<f64> {
        self.remote.filter(|_| self.known() > 0).map(|remote| remote as f64 / self.known() as f64)
    }
}

/// Loads that hardware timed. It is written as their mean, in cycles.
#[derive(Clone, Copy, Default)]
pub struct Latency {
    pub timed: u64,
    pub cycles: u64,
}

impl Latency {
    pub fn add(&mut self, row: &Traffic) {
        add(&mut self.timed, row.timed.unwrap_or(0));
        add(&mut self.cycles, row.latency_cycles.unwrap_or(0));
    }

    pub fn mean(&self) -> Option<u64> {
        self.cycles.checked_div(self.timed)
    }
}

impl Serialize for Latency {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.mean().serialize(out)
    }
}

#[derive(Clone, Default, Serialize)]
pub struct AtLevel {
    pub level: Option<String>,
    pub samples: u64,
    pub latency_cycles: Latency,
}

#[derive(Clone, Serialize)]
pub struct InSlice {
    pub rank: u32,
    pub thread: u32,
    pub step: u64,
    pub site: String,
    /// Since its process started.
    pub at_ns: u64,
    #[serde(flatten)]
    pub counts: Counts,
}

/// Array index against CPU, in one rank.
#[derive(Clone, Serialize)]
pub struct Parts {
    pub rank: u32,
    /// If it is a tracked array.
    pub elements: Option<u64>,
    pub cpus: Vec<OnCpu>,
}

#[derive(Clone, Serialize)]
pub struct OnCpu {
    pub cpu: u16,
    pub node: Option<u32>,
    /// Entry k counts those in the object's k-th 64th.
    pub samples: Vec<u64>,
}

#[derive(Clone, Serialize)]
pub struct Memory {
    /// What the counts and `nodes` are from.
    pub source: Option<String>,
    #[serde(flatten)]
    pub counts: Counts,
    pub period_ns: Option<u64>,
    pub undecoded: Option<u64>,
    pub lost: u64,
    pub nodes: Vec<Route>,
    pub latency_cycles: Latency,
    pub levels: Vec<AtLevel>,
    pub no_hardware: Option<String>,
    pub slices: Vec<InSlice>,
}

#[derive(Clone, Serialize)]
pub struct Route {
    pub cpu_node: u32,
    pub page_node: u32,
    pub samples: u64,
}

#[derive(Clone, Serialize)]
pub struct Object {
    pub object: String,
    pub kind: String,
    pub bytes: u64,
    pub source: Option<String>,
    #[serde(flatten)]
    pub counts: Counts,
    pub writes: Option<u64>,
    pub shared_page: Option<u64>,
    pub shared_line: Option<u64>,
    pub shared_address: Option<u64>,
    pub latency_cycles: Latency,
    pub levels: Vec<AtLevel>,
    pub first_touch: Option<FirstTouch>,
    pub parts: Option<Parts>,
    pub places: Vec<InPlace>,
    pub threads: Vec<OnThread>,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Serialize)]
pub struct FirstTouch {
    pub site: Option<String>,
    pub region: Option<String>,
    pub thread: u32,
    pub share: f64,
    pub threads: usize,
}

#[derive(Clone, Serialize)]
pub struct InPlace {
    pub name: Option<String>,
    #[serde(flatten)]
    pub counts: Counts,
    pub latency_cycles: Latency,
}

#[derive(Clone, Serialize)]
pub struct OnThread {
    pub rank: u32,
    pub thread: u32,
    #[serde(flatten)]
    pub counts: Counts,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Finding {
    SerialFirstTouch,
    Remote,
    FalseSharing,
    TrueSharing,
}
