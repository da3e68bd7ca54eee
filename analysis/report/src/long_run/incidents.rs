//! Anomalies that are one event, and which of them is its likeliest origin.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use laggard_dump::tables::Anomaly;
use laggard_words::shorten;
use serde::Serialize;

const MOST_INCIDENTS: usize = 1000;
/// The anomalies that are looked at inside another.
const MOST_INSIDE: usize = 256;

/// Anomalies that overlap in time, told by the one that is most likely their origin.
#[derive(Clone, Serialize)]
pub struct Incident {
    /// Since the run began.
    pub at_ns: u64,
    /// To the end of its last anomaly.
    pub duration_ns: u64,
    /// What found it.
    pub detector: String,
    /// Where it was found.
    pub host: String,
    /// In which rank.
    pub rank: u32,
    /// In which thread, unless it is of a host.
    pub thread: Option<u32>,
    /// The region or call.
    pub name: Option<String>,
    /// What was unusual.
    pub reason: String,
    /// How many it stands for.
    pub anomalies: u64,
    /// Whether any events were kept.
    pub kept: bool,
    /// Whether the window reaches back to its start.
    pub kept_from_start: bool,
    /// The host's, at the time.
    pub state: Option<String>,
    /// What was overloaded.
    pub resource: Option<String>,
    #[serde(skip)]
    pub(super) role: Role,
}

/// What an anomaly is merged with, and how well it explains the others.
#[derive(Clone)]
pub(super) struct Role {
    group: Group,
    /// 0 if others explain it, and the higher the nearer to an origin.
    standing: u8,
    excess_ns: u64,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Request(String),
    Slowdown,
    Host(String),
}

impl Role {
    /// `later` are the process's anomalies that began no earlier, in order.
    pub fn of(row: &Anomaly, later: &[Anomaly], host: &str) -> Self {
        let end_ns = |it: &Anomaly| it.start_ns.saturating_add(it.duration_ns);
        let excess = |it: &Anomaly| (it.value.unwrap_or(0.0) - it.usual.unwrap_or(0.0)) as u64;
        let is_explained = || {
            let during = later.iter().take(MOST_INSIDE).take_while(|it| it.start_ns < end_ns(row));
            let inside = during.filter(|it| it.context.is_some() && end_ns(it) <= end_ns(row));
            inside.map(excess).fold(0, u64::saturating_add) >= excess(row) / 2
        };
        let (group, standing, excess_ns) = match &*row.detector {
            "application" | "user" => (Group::Request(row.reason.clone()), 0, 0),
            "lateness" => (Group::Slowdown, 3, excess(row)),
            "region" => (Group::Slowdown, if is_explained() { 0 } else { 2 }, excess(row)),
            "mpi" => (Group::Slowdown, 1, excess(row)),
            other => (Group::Host(host.into()), (other != "efficiency").into(), 0),
        };
        Self { group, standing, excess_ns }
    }
}

/// The lowest is listed first: the user's requests, the program's, and then the longest.
pub(super) fn precedence(detector: &str, duration_ns: u64) -> (u8, Reverse<u64>) {
    match detector {
        "user" => (0, Reverse(0)),
        "application" => (1, Reverse(0)),
        "lateness" | "region" | "mpi" => (2, Reverse(duration_ns)),
        _ => (3, Reverse(duration_ns)),
    }
}

impl Incident {
    /// Since the run began.
    pub fn end_ns(&self) -> u64 {
        self.at_ns.saturating_add(self.duration_ns)
    }

    /// What happened and, `with_rank`, where.
    pub fn words(&self, with_rank: bool) -> String {
        let mut words = match &self.role.group {
            Group::Request(_) => format!("the {} asked: ", self.detector),
            Group::Slowdown if with_rank => format!("rank {}: ", self.rank),
            Group::Host(host) if with_rank => format!("{}: ", shorten(host, 20)),
            _ => String::new(),
        };
        words.extend(self.name.iter().map(|name| shorten(name, 40) + " "));
        words + &self.reason
    }

    fn place(&self) -> (u32, &str, Option<&str>) {
        (self.rank, &self.detector, self.name.as_deref())
    }
}

/// Only a place that lost half as much time as the worst can be the origin. Lesser ones coincided.
fn origin(members: &[Incident]) -> Option<&Incident> {
    let mut lost_ns = HashMap::<_, u64>::new();
    for it in members.iter().filter(|it| it.role.standing > 0) {
        let sum = lost_ns.entry(it.place()).or_default();
        *sum = sum.saturating_add(it.role.excess_ns);
    }
    let least_ns = lost_ns.values().max().map_or(0, |most| most / 2);
    members.iter().min_by_key(|it| {
        let is_enough = lost_ns.get(&it.place()).is_some_and(|ns| *ns >= least_ns);
        Reverse((if is_enough { it.role.standing } else { 0 }, it.role.excess_ns))
    })
}

/// Takes an incident for each anomaly.
pub(super) fn merge(mut all: Vec<Incident>) -> Vec<Incident> {
    all.sort_by(|a, b| (&a.role.group, a.at_ns).cmp(&(&b.role.group, b.at_ns)));
    let (mut rest, mut merged) = (&all[..], Vec::new());
    while let [first, ..] = rest {
        let (at_ns, mut end_ns) = (first.at_ns, first.end_ns());
        let joins = |it: &&Incident| {
            let joins = it.role.group == first.role.group && it.at_ns <= end_ns;
            end_ns = if joins { end_ns.max(it.end_ns()) } else { end_ns };
            joins
        };
        let (members, others) = rest.split_at(rest.iter().take_while(joins).count());
        let (duration_ns, anomalies) = (end_ns - at_ns, members.len() as u64);
        let whole = |it: &Incident| Incident { at_ns, duration_ns, anomalies, ..it.clone() };
        merged.extend(origin(members).map(whole));
        rest = others;
    }
    merged.sort_by_key(|it| (precedence(&it.detector, it.duration_ns), it.at_ns));
    // A program that asks again and again must not hide what was found.
    let mut reasons = HashSet::new();
    let is_repeat =
        |it: &mut Incident| it.detector == "application" && !reasons.insert(it.reason.clone());
    let repeats: Vec<Incident> = merged.extract_if(.., is_repeat).collect();
    merged.extend(repeats);
    merged.truncate(MOST_INCIDENTS);
    merged
}
