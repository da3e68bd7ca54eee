//! What each context has used. A team's size is known only when all its threads have reported, so
//! their sums are kept whole, and divided when they are written.

use laggard_dump::tables::RegionEnergy;
use laggard_record::{Context, ContextId, Kind};

use super::curve::Amounts;

#[derive(Default)]
pub(super) struct Account {
    /// In short spans, since the last reading.
    pub short_ns: u64,
    /// The highest number of a team's thread that ran it.
    pub last_thread: u32,
    /// Whether nothing encloses it.
    pub is_outermost: bool,
    used: Amounts,
    parent: usize,
    /// The innermost parallel construct, which may be this one. Outside any, this one.
    team: usize,
    is_in_team: bool,
}

impl Account {
    pub fn charge(&mut self, used: Amounts) {
        self.used = std::array::from_fn(|it| self.used[it] + used[it]);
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

    /// For each context, the number of threads that share its forker's energy.
    fn sharers(&self) -> Vec<f64> {
        let mut sharers = vec![1.0_f64; self.0.len()];
        for it in &self.0 {
            sharers[it.team] = sharers[it.team].max(f64::from(it.last_thread) + 1.0);
        }
        for (at, it) in self.0.iter().enumerate().filter(|(at, it)| it.parent < *at) {
            sharers[at] *= if self.0[it.parent].is_in_team { sharers[it.parent] } else { 1.0 };
        }
        sharers
    }

    pub fn rows(&self) -> impl Iterator<Item = RegionEnergy> {
        let rows = self.0.iter().zip(self.sharers()).zip(0..).map(|((it, sharers), id)| {
            let [host_joules, cpu_ns, duration_ns] = it.used.map(|sum| sum / sharers);
            let (duration_ns, cpu_ns) = (duration_ns as u64, cpu_ns as u64);
            RegionEnergy { context: ContextId(id), duration_ns, host_joules, cpu_ns }
        });
        rows.filter(|it| it.duration_ns > 0)
    }
}
