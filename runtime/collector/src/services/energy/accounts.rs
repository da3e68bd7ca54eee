//! What each context has used. A team's size is known only when it has joined, so its threads' sums
//! are kept whole, and divided when they are written.

use std::array::from_fn;

use laggard_dump::tables::RegionEnergy;
use laggard_record::{Context, ContextId, Kind};

use super::curve::Amounts;

/// What some spans have used.
#[derive(Default)]
pub(super) struct Sum {
    /// In short spans, since the last reading.
    pub short_ns: u64,
    used: Amounts,
}

impl Sum {
    pub fn charge(&mut self, used: Amounts, factor: f64) {
        self.used = from_fn(|it| self.used[it] + factor * used[it]);
    }

    fn settle(&mut self, each_ns: Amounts) {
        let ns = std::mem::take(&mut self.short_ns);
        self.charge(each_ns, ns as f64);
    }
}

/// A parallel construct's spans on the threads that forked it.
#[derive(Default)]
pub(super) struct Forks {
    pub own: Sum,
    /// Each times the size of its team.
    pub teams: Sum,
}

#[derive(Default)]
pub(super) struct Account {
    pub all: Sum,
    pub forks: Option<Box<Forks>>,
    /// The highest number of a team's thread that ran it.
    pub last_thread: u32,
    /// Whether nothing encloses it.
    pub is_outermost: bool,
    /// From its first start to its last end.
    extent: Option<(u64, u64)>,
    parent: usize,
    /// The innermost parallel construct, which may be this one. Outside any, this one.
    team: usize,
    is_in_team: bool,
}

impl Account {
    pub fn ran(&mut self, from_ns: u64, to_ns: u64) {
        let (first_ns, last_ns) = self.extent.unwrap_or((from_ns, to_ns));
        self.extent = Some((first_ns.min(from_ns), last_ns.max(to_ns)));
    }

    /// Charges the short spans of a period, given what one of its nanoseconds used.
    pub fn settle(&mut self, each_ns: Amounts, (from_ns, to_ns): (u64, u64)) {
        if self.all.short_ns > 0 {
            self.ran(from_ns, to_ns);
            self.all.settle(each_ns);
            let forks = self.forks.iter_mut().flat_map(|it| [&mut it.own, &mut it.teams]);
            forks.for_each(|it| it.settle(each_ns));
        }
    }

    /// The mean size of its teams, weighted by one of the amounts, once one has joined.
    fn mean_size(&self, amount: usize) -> Option<f64> {
        let forks = self.forks.as_ref().filter(|it| it.own.used[amount] > 0.0)?;
        Some((forks.teams.used[amount] / forks.own.used[amount]).max(1.0))
    }
}

/// By context. Parents come before their children.
#[derive(Default)]
pub(super) struct Accounts(pub Vec<Account>);

impl Accounts {
    /// Adds the next context.
    pub fn define(&mut self, context: &Context) {
        let (own, parent) = (self.0.len(), context.parent.unwrap_or_default().index());
        let around = self.0.get(parent).filter(|it| it.is_in_team).map(|it| it.team);
        let team = if context.kind == Kind::Parallel { Some(own) } else { around };
        self.0.push(Account {
            is_outermost: context.parent == Some(ContextId::ROOT),
            parent,
            team: team.unwrap_or(own),
            is_in_team: team.is_some(),
            ..Account::default()
        });
    }

    /// For each context, its part of one of the amounts.
    fn parts(&self, amount: usize) -> Vec<f64> {
        let mut seen = vec![1.0_f64; self.0.len()];
        for it in &self.0 {
            seen[it.team] = seen[it.team].max(f64::from(it.last_thread) + 1.0);
        }
        let mut sharers: Vec<f64> = Vec::with_capacity(self.0.len());
        let part = |(it, seen): (&Account, f64)| {
            let (around, size) = (*sharers.get(it.parent).unwrap_or(&1.0), it.mean_size(amount));
            let all = around * size.unwrap_or(seen);
            sharers.push(all);
            // Workers report a parallel region only when they are woken for the next.
            match it.forks.as_ref().filter(|_| size.is_some()) {
                Some(forks) => forks.own.used[amount] / around,
                None => it.all.used[amount] / all,
            }
        };
        self.0.iter().zip(seen).map(part).collect()
    }

    pub fn rows(&self) -> impl Iterator<Item = RegionEnergy> {
        let [joules, cpu_ns, ns] = from_fn(|amount| self.parts(amount));
        let rows = self.0.iter().enumerate().skip(1).map(move |(at, it)| RegionEnergy {
            context: ContextId(at as u32),
            duration_ns: ns[at] as u64,
            host_joules: joules[at],
            cpu_ns: cpu_ns[at] as u64,
            start_ns: it.extent.map(|it| it.0),
            end_ns: it.extent.map(|it| it.1),
        });
        rows.filter(|it| it.duration_ns > 0)
    }
}
