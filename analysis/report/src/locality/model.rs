//! The keys `memory` and `locality`. `docs/reference/json.md` describes each.

use laggard_dump::tables::Traffic;
use serde::Serialize;

use crate::add;

/// Samples by where their page was. All are `None` if nothing could be sampled.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Counts {
    /// The sum of the other three.
    pub samples: Option<u64>,
    /// On the node of the CPU.
    pub local: Option<u64>,
    /// On another node.
    pub remote: Option<u64>,
    /// The CPU's node or the page's is unknown.
    pub unknown: Option<u64>,
}

impl Counts {
    pub(crate) const ZERO: Self =
        Self { samples: Some(0), local: Some(0), remote: Some(0), unknown: Some(0) };

    pub(crate) fn add(&mut self, row: &Traffic) {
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

    /// Of those whose nodes are known.
    pub fn remote_share(&self) -> Option<f64> {
        self.remote.filter(|_| self.known() > 0).map(|remote| remote as f64 / self.known() as f64)
    }
}

/// Loads that hardware timed. It is written as their mean, in cycles.
#[derive(Clone, Copy, Default)]
pub struct Latency {
    /// Their number.
    pub timed: u64,
    /// Their sum.
    pub cycles: u64,
}

impl Latency {
    pub(crate) fn add(&mut self, row: &Traffic) {
        add(&mut self.timed, row.timed.unwrap_or(0));
        add(&mut self.cycles, row.latency_cycles.unwrap_or(0));
    }

    /// `None` if none was timed.
    pub fn mean(&self) -> Option<u64> {
        self.cycles.checked_div(self.timed)
    }
}

impl Serialize for Latency {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.mean().serialize(out)
    }
}

/// The samples whose data hardware found at one level of the memory.
#[derive(Clone, Default, Serialize)]
pub struct AtLevel {
    /// As the table `address_samples` names it.
    pub level: Option<String>,
    /// Their number.
    pub samples: u64,
    /// Of those that were timed.
    pub latency_cycles: Latency,
}

/// One thread's samples in one stretch.
#[derive(Clone, Serialize)]
pub struct InSlice {
    /// The thread's rank.
    pub rank: u32,
    /// Its number in the team.
    pub thread: u32,
    /// That of the slice.
    pub step: u64,
    /// The barrier that ends it.
    pub site: String,
    /// Since its process started.
    pub at_ns: u64,
    /// Where the pages were.
    #[serde(flatten)]
    pub counts: Counts,
}

/// Array index against CPU, in one rank.
#[derive(Clone, Serialize)]
pub struct Parts {
    /// The one with most remote samples.
    pub rank: u32,
    /// If it is a tracked array.
    pub elements: Option<u64>,
    /// Those that used the object.
    pub cpus: Vec<OnCpu>,
}

/// One CPU's samples of an object.
#[derive(Clone, Serialize)]
pub struct OnCpu {
    /// The kernel's number for it.
    pub cpu: u16,
    /// Its NUMA node.
    pub node: Option<u32>,
    /// Entry k counts those in the object's k-th 64th.
    pub samples: Vec<u64>,
}

/// The samples of all addresses, in an object or not.
#[derive(Clone, Serialize)]
pub struct Memory {
    /// What the counts and `nodes` are from.
    pub source: Option<String>,
    /// Where the pages were.
    #[serde(flatten)]
    pub counts: Counts,
    /// The timer's, if one ran.
    pub period_ns: Option<u64>,
    /// The timer's samples that gave no address.
    pub undecoded: Option<u64>,
    /// The samples for which there was no room.
    pub lost: u64,
    /// The node-to-node matrix.
    pub nodes: Vec<Route>,
    /// Of the loads that hardware timed.
    pub latency_cycles: Latency,
    /// Most samples first.
    pub levels: Vec<AtLevel>,
    /// Why some thread had neither PEBS nor IBS.
    pub no_hardware: Option<String>,
    /// The stretches with most remote samples.
    pub slices: Vec<InSlice>,
}

/// The samples from one NUMA node's CPUs to one's memory.
#[derive(Clone, Serialize)]
pub struct Route {
    /// From.
    pub cpu_node: u32,
    /// To.
    pub page_node: u32,
    /// Their number.
    pub samples: u64,
}

/// A variable, an array or an allocation site, over all processes.
#[derive(Clone, Serialize)]
pub struct Object {
    /// Its name.
    pub object: String,
    /// As the table `data_objects` names it.
    pub kind: String,
    /// The size of its largest instance.
    pub bytes: u64,
    /// What its counts are from.
    pub source: Option<String>,
    /// Where its pages were.
    #[serde(flatten)]
    pub counts: Counts,
    /// The samples that wrote.
    pub writes: Option<u64>,
    /// The writes that closely followed another thread's to the same page.
    pub shared_page: Option<u64>,
    /// To the same cache line.
    pub shared_line: Option<u64>,
    /// To the same address.
    pub shared_address: Option<u64>,
    /// Of the loads that hardware timed.
    pub latency_cycles: Latency,
    /// Most samples first.
    pub levels: Vec<AtLevel>,
    /// `None` unless faults were seen across half of it.
    pub first_touch: Option<FirstTouch>,
    /// Which CPU used which part.
    pub parts: Option<Parts>,
    /// Most remote samples first.
    pub places: Vec<InPlace>,
    /// By rank, and then thread.
    pub threads: Vec<OnThread>,
    /// Empty if nothing is wrong.
    pub findings: Vec<Finding>,
}

/// Who touched most of an object first, and so decided where its pages are.
#[derive(Clone, Serialize)]
pub struct FirstTouch {
    /// The line that touched most.
    pub site: Option<String>,
    /// The annotated region around that.
    pub region: Option<String>,
    /// Its number in its team.
    pub thread: u32,
    /// Its part of the object.
    pub share: f64,
    /// How many touched any.
    pub threads: usize,
}

/// An object's samples in one region or construct.
#[derive(Clone, Serialize)]
pub struct InPlace {
    /// The innermost one's. `None` outside any.
    pub name: Option<String>,
    /// Where the pages were.
    #[serde(flatten)]
    pub counts: Counts,
    /// Of the loads that hardware timed.
    pub latency_cycles: Latency,
}

/// An object's samples in one thread.
#[derive(Clone, Serialize)]
pub struct OnThread {
    /// The thread's rank.
    pub rank: u32,
    /// Its number in its team.
    pub thread: u32,
    /// Where the pages were.
    #[serde(flatten)]
    pub counts: Counts,
}

/// What is wrong with the use of an object.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Finding {
    /// One thread initialised what a team uses, so it is far from the others.
    SerialFirstTouch,
    /// It is far from its users for another reason.
    Remote,
    /// Threads write different addresses of one cache line.
    FalseSharing,
    /// Threads write the same address.
    TrueSharing,
}
