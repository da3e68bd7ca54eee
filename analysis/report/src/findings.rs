//! Groups origins by place, so that several late threads or ranks read as one finding.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::model::{Level, Origin};

/// A rank joins a finding if it caused one over this of the waiting that the first did.
const COMPARABLE: u64 = 4;

/// The origins at one place, most waiting first.
pub struct Finding<'a>(Vec<&'a Origin>);

impl<'a> Finding<'a> {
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
    pub fn cost(&self) -> (u64, f64) {
        let counted =
            self.0.iter().filter(|it| it.level == Level::Rank || it.rank == self.first().rank);
        counted.fold((0, 0.0), |(ns, share), it| {
            (ns.saturating_add(it.cost_ns), share + it.cost_share)
        })
    }

    /// What balance would save, as a share of the run.
    pub fn share(&self) -> f64 {
        self.cost().1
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

/// Most waiting first.
pub fn findings(origins: &[Origin]) -> Vec<Finding<'_>> {
    let mut by_place: BTreeMap<_, BTreeMap<u32, Finding>> = BTreeMap::new();
    for origin in origins {
        let ranks = by_place
            .entry((&origin.site, &origin.call, &origin.parallel, &origin.region))
            .or_default();
        ranks.entry(origin.rank).or_insert(Finding(Vec::new())).0.push(origin);
    }
    let waited = |finding: &Finding| finding.sum(|origin| origin.wait_ns);
    let mut findings: Vec<Finding> = Vec::new();
    for ranks in by_place.into_values() {
        let mut ranks: Vec<Finding> = ranks.into_values().collect();
        ranks.sort_by_key(|rank| Reverse(waited(rank)));
        let mut least_ns = u64::MAX;
        for rank in ranks {
            match findings.last_mut().filter(|_| waited(&rank) >= least_ns) {
                Some(finding) => finding.0.extend(rank.0),
                None => {
                    least_ns = waited(&rank) / COMPARABLE;
                    findings.push(rank);
                }
            }
        }
    }
    findings.sort_by_key(|finding| Reverse(waited(finding)));
    findings
}
