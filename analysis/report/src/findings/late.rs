//! Groups origins by place and cause, so that several late threads or ranks read as one finding.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use laggard_blame::thresholds::{COMPARABLE_PART, COMPARABLE_THREAD_PART};

use crate::causes::Cause;
use crate::model::{Level, Origin};

/// The origins at one place that share a cause, most waiting first.
pub struct Late<'a>(Vec<&'a Origin>);

impl<'a> Late<'a> {
    /// Those of a finding, given by their places among the report's.
    pub fn of(origins: &'a [Origin], places: &[usize]) -> Self {
        Self(places.iter().map(|&at| &origins[at]).collect())
    }

    /// There is at least one.
    pub fn origins(&self) -> &[&'a Origin] {
        &self.0
    }

    /// The one that speaks for all.
    pub fn first(&self) -> &Origin {
        self.0[0]
    }

    /// A field's total over its origins.
    pub fn sum(&self, field: fn(&Origin) -> u64) -> u64 {
        self.0.iter().fold(0, |sum, origin| sum.saturating_add(field(origin)))
    }

    /// The same, over the threads of one rank.
    pub fn in_first_rank(&self, field: fn(&Origin) -> u64) -> u64 {
        let origins = self.0.iter().filter(|origin| origin.rank == self.first().rank);
        origins.fold(0, |sum, origin| sum.saturating_add(field(origin)))
    }

    /// What balance would save, and that as a share of the run. Teams in different ranks save the
    /// same time at once.
    pub(super) fn cost(&self) -> (u64, f64) {
        let counted =
            self.0.iter().filter(|it| it.level == Level::Rank || it.rank == self.first().rank);
        counted.fold((0, 0.0), |(ns, share), it| {
            (ns.saturating_add(it.cost_ns), share + it.cost_share)
        })
    }

    /// Those of its origins, in order.
    pub fn ranks(&self) -> Vec<u32> {
        let ranks: std::collections::BTreeSet<u32> =
            self.0.iter().map(|origin| origin.rank).collect();
        ranks.into_iter().collect()
    }

    /// The threads' numbers, those of a nested team after its forker's.
    pub fn threads(&self) -> Vec<String> {
        let mut threads: Vec<_> =
            self.0.iter().map(|origin| (origin.outer_thread, origin.thread)).collect();
        threads.sort_unstable();
        threads.dedup();
        let name = |(outer, thread): (Option<u32>, u32)| {
            outer.map_or(thread.to_string(), |outer| format!("{outer}.{thread}"))
        };
        threads.into_iter().map(name).collect()
    }

    /// The one name that says most. A barrier in another function than its team's says little.
    pub fn place(&self) -> &str {
        let Origin { construct, site, parallel, level, .. } = self.first();
        if *level == Level::Task {
            return site;
        }
        let team =
            parallel.as_ref().filter(|team| site.split(' ').next() != team.split(' ').next());
        construct.as_ref().or(team).unwrap_or(site)
    }
}

/// The places of each finding's origins. `origins` are most waiting first.
pub(super) fn groups(origins: &[Origin]) -> Vec<Vec<usize>> {
    fn place(it: &Origin) -> (&String, &Option<String>, &Option<String>, &Option<String>) {
        (&it.site, &it.call, &it.parallel, &it.region)
    }
    // One whose cause is unknown goes with the first there that has one.
    let (mut first_causes, mut first_waits) = (BTreeMap::new(), BTreeMap::new());
    for origin in origins.iter().filter(|it| it.cause != Cause::Unknown) {
        first_causes.entry(place(origin)).or_insert(origin.cause);
    }
    let mut alike: BTreeMap<_, BTreeMap<u32, Vec<usize>>> = BTreeMap::new();
    for (at, origin) in origins.iter().enumerate() {
        let place = place(origin);
        let first_cause = first_causes.get(&place).copied().unwrap_or(Cause::Unknown);
        let cause = if origin.cause == Cause::Unknown { first_cause } else { origin.cause };
        let first_ns = *first_waits.entry((place, origin.rank)).or_insert(origin.wait_ns);
        let is_slight = origin.wait_ns < COMPARABLE_THREAD_PART.of(first_ns);
        alike
            .entry((place, cause as u8, is_slight))
            .or_default()
            .entry(origin.rank)
            .or_default()
            .push(at);
    }
    let waited = |places: &[usize]| Late::of(origins, places).sum(|origin| origin.wait_ns);
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for ranks in alike.into_values() {
        let mut ranks: Vec<Vec<usize>> = ranks.into_values().collect();
        ranks.sort_by_key(|rank| Reverse(waited(rank)));
        let mut least_ns = u64::MAX;
        for rank in ranks {
            match groups.last_mut().filter(|_| waited(&rank) >= least_ns) {
                Some(group) => group.extend(rank),
                None => {
                    least_ns = COMPARABLE_PART.of(waited(&rank));
                    groups.push(rank);
                }
            }
        }
    }
    groups
}
