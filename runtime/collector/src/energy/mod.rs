//! The host's energy while a process lives, and while each of its contexts runs.
//!
//! Each process reads the host's counters itself. Sharing them among processes is left to the report.

mod curve;

use std::io;
use std::path::Path;

use laggard_dump::ProcessWriter;
use laggard_dump::tables::{ENERGY, Process, RegionEnergy};
use laggard_probe::monotonic_ns;
use laggard_record::{ContextId, Leaf, Span, TimelineId};
use laggard_sensors::Powercap;

use crate::system::process_cpu_ns;
use curve::{Amounts, Curve};

const PERIOD_NS: u64 = 100_000_000;
/// A shorter span gets the mean power of the period in which it is drained.
const LONG_NS: u64 = 2_000_000;
/// While the sensor cannot be read, no more long spans than this wait for it.
const MOST_WAITING: usize = 1 << 16;

#[derive(Clone, Default)]
struct Account {
    /// Since the last reading, outside teams and in them.
    short_ns: [u64; 2],
    duration_ns: f64,
    used: Amounts,
}

pub(crate) struct Energy {
    sensor: Powercap,
    curve: Curve,
    due_ns: u64,
    /// The time for which the joules are known.
    measured_ns: u64,
    /// The use in each nanosecond of the last period.
    rates: Amounts,
    accounts: Vec<Account>,
    /// Spans that wait for a reading after their end: the context, whether in a team, and when.
    long: Vec<(ContextId, bool, u64, u64)>,
    /// The living threads that have recorded outside any team.
    lone: Vec<TimelineId>,
    team_size: u32,
}

impl Energy {
    /// Or why there is none.
    pub fn open(root: Option<&Path>) -> Result<Box<Self>, String> {
        let sensor = Powercap::open(root.ok_or("LAGGARD_POWERCAP_ROOT is off")?)?;
        let (mut curve, now_ns) = (Curve::default(), monotonic_ns());
        curve.push(now_ns, [0.0, process_cpu_ns() as f64]);
        let (measured_ns, rates, accounts, long, lone) = Default::default();
        let due_ns = now_ns + PERIOD_NS;
        Ok(Box::new(Self {
            sensor,
            curve,
            due_ns,
            measured_ns,
            rates,
            accounts,
            long,
            lone,
            team_size: 1,
        }))
    }

    /// Adds the next context.
    pub fn define(&mut self) {
        self.accounts.push(Account::default());
    }

    pub fn due_ns(&self) -> u64 {
        self.due_ns
    }

    #[inline]
    pub fn span(&mut self, span: &Span) {
        let Span { context, cpu, start_ns, duration_ns, .. } = *span;
        self.leaves(span, &[Leaf { context, cpu, start_ns, duration_ns }]);
    }

    #[inline]
    pub fn leaves(&mut self, like: &Span, leaves: &[Leaf]) {
        let in_team = like.team.is_some();
        if in_team {
            self.team_size = self.team_size.max(like.thread.saturating_add(1));
        } else if !self.lone.contains(&like.timeline) {
            self.lone.push(like.timeline);
        }
        for leaf in leaves {
            if leaf.duration_ns >= LONG_NS && self.long.len() < MOST_WAITING {
                let end_ns = leaf.start_ns + leaf.duration_ns;
                self.long.push((leaf.context, in_team, leaf.start_ns, end_ns));
            } else if let Some(account) = self.accounts.get_mut(leaf.context.index()) {
                account.short_ns[usize::from(in_team)] += leaf.duration_ns;
            }
        }
    }

    /// Call after draining. `is_alive` says which threads are left.
    pub fn pass(&mut self, is_last: bool, is_alive: impl Fn(TimelineId) -> bool) {
        let (now_ns, (then_ns, before)) = (monotonic_ns(), self.curve.last());
        if now_ns < self.due_ns && !is_last {
            return;
        }
        self.due_ns = now_ns + PERIOD_NS;
        let joules = match self.sensor.read() {
            Some(joules) if now_ns > then_ns => joules,
            _ if is_last => None,
            _ => return,
        };
        self.measured_ns += joules.map_or(0, |_| now_ns - then_ns);
        let totals = [before[0] + joules.unwrap_or(0.0), process_cpu_ns() as f64];
        self.curve.push(now_ns, totals);
        self.rates = [0, 1].map(|it| (totals[it] - before[it]) / (now_ns - then_ns).max(1) as f64);
        self.settle();
        self.lone.retain(|timeline| is_alive(*timeline));
    }

    fn settle(&mut self) {
        let parts = [self.lone.len().max(1) as f64, f64::from(self.team_size)].map(f64::recip);
        let charge = |account: &mut Account, part: f64, ns: u64, used: Amounts| {
            account.duration_ns += part * ns as f64;
            account.used = [0, 1].map(|it| account.used[it] + part * used[it]);
        };
        for account in self.accounts.iter_mut().filter(|it| it.short_ns != [0; 2]) {
            for (ns, part) in std::mem::take(&mut account.short_ns).into_iter().zip(parts) {
                charge(account, part, ns, self.rates.map(|rate| rate * ns as f64));
            }
        }
        for (context, in_team, from_ns, to_ns) in self.long.drain(..) {
            if let Some(account) = self.accounts.get_mut(context.index()) {
                let used = self.curve.between(from_ns, to_ns);
                charge(account, parts[usize::from(in_team)], to_ns - from_ns, used);
            }
        }
    }

    /// Replaces the table, and completes the process's row.
    pub fn write(&self, process: &mut Process, writer: &mut ProcessWriter) -> io::Result<()> {
        let joules = self.curve.last().1[0];
        if joules == 0.0 {
            process.no_energy = Some("the RAPL counters did not advance".into());
            return Ok(());
        }
        (process.host_joules, process.energy_ns) = (Some(joules), Some(self.measured_ns));
        (process.energy_zones, process.no_energy) = (Some(self.sensor.names.clone()), None);
        let used = self.accounts.iter().zip(0..).filter(|(it, _)| it.duration_ns > 0.0);
        let rows = used.map(|(it, id)| RegionEnergy {
            context: ContextId(id),
            duration_ns: it.duration_ns as u64,
            host_joules: it.used[0],
            cpu_ns: it.used[1] as u64,
        });
        writer.replace(&ENERGY, rows)
    }
}
