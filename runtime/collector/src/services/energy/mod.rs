//! The host's energy while a process lives, and while each of its contexts runs.
//!
//! Each process reads the host's counters itself. Sharing them among processes is left to the report.
//!
//! A region's energy needs the power at each of its spans, and only the report knows who else
//! lived.

mod accounts;
mod crowd;
mod curve;
mod stretches;

use std::io;
use std::path::Path;
use std::time::Duration;

use laggard_dump::tables::{ENERGY, Process};
use laggard_dump::{Flushed, ProcessWriter};
use laggard_probe::monotonic_ns;
use laggard_record::{Context, ContextId, Leaf, Span};
use laggard_sensors::{Powercap, Unreadable};

use super::service::rest_until;
use super::{Event, Pass, Service, Wants, flushed};
use crate::host::system::process_cpu_ns;
use accounts::Accounts;
use crowd::Crowd;
use curve::Curve;
use stretches::Stretches;

const PERIOD_NS: u64 = 100_000_000;
/// A shorter span gets the mean power of the period in which it is drained.
const LONG_NS: u64 = 2_000_000;
/// While the sensor cannot be read, no more long spans than this wait for it.
const MOST_WAITING: usize = 1 << 16;
/// An energy counter may wrap round in a few minutes.
const LONGEST_UNREAD_NS: u64 = 60_000_000_000;

pub(crate) struct Energy {
    sensor: Powercap,
    /// The share of one of the threads that record side by side.
    curve: Curve,
    /// The time of the last reading, and the process's CPU time then.
    read_ns: u64,
    cpu_ns: u64,
    due_ns: u64,
    /// The periods for which the joules are known.
    stretches: Stretches,
    accounts: Accounts,
    /// Spans that wait for a reading after their end: the context, and when.
    long: Vec<(ContextId, u64, u64)>,
    /// Those of them that forked a team, with its size.
    long_forks: Vec<(ContextId, u64, u64, u64)>,
    crowd: Crowd,
}

impl Service for Energy {
    fn resume(&mut self, paused_ns: u64) -> Option<String> {
        (paused_ns > LONGEST_UNREAD_NS).then(|| {
            "a process did not read the energy for over a minute after it forked, so its figures may be too low".into()
        })
    }

    fn wants(&self) -> Wants {
        Wants { spans: true, ..Wants::default() }
    }

    fn define(&mut self, context: &Context) {
        self.accounts.define(context);
    }

    fn events(&mut self, events: &[Event], _: &mut ProcessWriter) {
        for event in events {
            match event {
                Event::Span(span) => self.span(span),
                Event::Join(span, size) => {
                    self.span(span);
                    self.join(span, *size);
                }
                Event::Others(like, time_ns) => self.others(like, *time_ns),
                _ => {}
            }
        }
    }

    fn leaves(&mut self, like: &Span, leaves: &[Leaf], _: &mut ProcessWriter) {
        self.charge(like, leaves);
    }

    fn end_pass(&mut self, pass: &mut Pass) {
        let mut open = Vec::new();
        let outermost = pass.readers.iter().filter_map(|reader| {
            open.clear();
            reader.open_spans(pass.clock, &mut open);
            open.pop()
        });
        self.read(pass.plan.is_last, outermost);
    }

    fn write_summaries(
        &mut self,
        process: &mut Process,
        writer: &mut ProcessWriter,
        _: bool,
    ) -> Flushed {
        flushed(self.write(process, writer))
    }

    fn longest_rest(&self) -> Option<Duration> {
        Some(rest_until(self.due_ns))
    }
}

impl Energy {
    /// Charges the estimated time of short spans that were skipped.
    fn others(&mut self, like: &Span, time_ns: u64) {
        let Some(account) = self.accounts.0.get_mut(like.context.index()) else { return };
        account.all.short_ns += time_ns;
        if let Some(forks) = account.forks.as_mut().filter(|_| like.thread == 0) {
            forks.own.short_ns += time_ns;
            forks.teams.short_ns += time_ns * u64::from(account.last_thread + 1);
        }
        self.crowd.add(like, if account.is_outermost { time_ns } else { 0 });
    }

    /// Or why there is none.
    pub fn open(root: Option<&Path>) -> Result<Box<Self>, String> {
        let sensor = Powercap::open(root.ok_or("LAGGARD_POWERCAP_ROOT is off")?)?;
        let (mut curve, now_ns) = (Curve::default(), monotonic_ns());
        curve.push(now_ns, [0.0; 3]);
        Ok(Box::new(Self {
            sensor,
            curve,
            read_ns: now_ns,
            cpu_ns: process_cpu_ns(),
            due_ns: now_ns + PERIOD_NS,
            stretches: Stretches::default(),
            accounts: Accounts::default(),
            long: Vec::new(),
            long_forks: Vec::new(),
            crowd: Crowd::default(),
        }))
    }

    #[inline]
    fn span(&mut self, span: &Span) {
        let Span { context, cpu, start_ns, duration_ns, .. } = *span;
        self.charge(span, &[Leaf { context, cpu, start_ns, duration_ns }]);
    }

    #[inline]
    fn charge(&mut self, like: &Span, leaves: &[Leaf]) {
        let (thread, mut outermost_ns) = (like.team.map_or(0, |_| like.thread), 0);
        for leaf in leaves {
            let Some(account) = self.accounts.0.get_mut(leaf.context.index()) else { continue };
            let end_ns = leaf.start_ns + leaf.duration_ns;
            account.last_thread = account.last_thread.max(thread);
            if account.is_outermost {
                outermost_ns += end_ns.saturating_sub(leaf.start_ns.max(self.read_ns));
            }
            if leaf.duration_ns >= LONG_NS && self.long.len() < MOST_WAITING {
                self.long.push((leaf.context, leaf.start_ns, end_ns));
            } else {
                account.all.short_ns += leaf.duration_ns;
            }
        }
        self.crowd.add(like, outermost_ns);
    }

    /// Call after [`span`](Self::span), for a parallel region on the thread that forked it.
    fn join(&mut self, span: &Span, size: u64) {
        let Some(account) = self.accounts.0.get_mut(span.context.index()) else { return };
        let forks = account.forks.get_or_insert_default();
        if self.long.last() == Some(&(span.context, span.start_ns, span.end_ns())) {
            self.long_forks.push((span.context, span.start_ns, span.end_ns(), size));
        } else {
            forks.own.short_ns += span.duration_ns;
            forks.teams.short_ns += span.duration_ns * size;
        }
    }

    /// Call after draining. `open` gives the outermost span that each thread is still in.
    fn read(&mut self, is_last: bool, open: impl Iterator<Item = Span>) {
        let now_ns = monotonic_ns();
        if now_ns <= self.read_ns || (now_ns < self.due_ns && !is_last) {
            return;
        }
        self.due_ns = now_ns + PERIOD_NS;
        let joules = match self.sensor.read() {
            Ok(joules) => joules,
            Err(Unreadable) if is_last => None,
            Err(Unreadable) => return,
        };
        for span in open {
            self.crowd.add(&span, now_ns.saturating_sub(span.start_ns.max(self.read_ns)));
        }
        let (period, cpu_ns) = ((self.read_ns, now_ns), process_cpu_ns());
        let (period_ns, busy_ns) = (now_ns - self.read_ns, cpu_ns.saturating_sub(self.cpu_ns));
        (self.read_ns, self.cpu_ns) = (now_ns, cpu_ns);
        // A period of unknown energy counts for no time either, so that it lowers no power.
        let used = joules.map(|joules| [joules, busy_ns as f64, period_ns as f64]);
        let used = used.inspect(|used| self.stretches.add(period, *used)).unwrap_or_default();

        let (threads, before) = (self.crowd.take(period_ns), self.curve.last());
        self.curve.push(now_ns, std::array::from_fn(|it| before[it] + used[it] / threads));
        let each_ns = used.map(|it| it / period_ns as f64 / threads);
        self.accounts.0.iter_mut().for_each(|account| account.settle(each_ns, period));
        for (context, from_ns, to_ns) in self.long.drain(..) {
            let account = &mut self.accounts.0[context.index()];
            account.all.charge(self.curve.between(from_ns, to_ns), 1.0);
            account.ran(from_ns, to_ns);
        }
        for (context, from_ns, to_ns, size) in self.long_forks.drain(..) {
            let used = self.curve.between(from_ns, to_ns);
            let forks = self.accounts.0[context.index()].forks.get_or_insert_default();
            forks.own.charge(used, 1.0);
            forks.teams.charge(used, size as f64);
        }
    }

    /// Replaces the table, and completes the process's row.
    fn write(&self, process: &mut Process, writer: &mut ProcessWriter) -> io::Result<()> {
        let (joules, measured_ns) = (self.stretches.joules(), self.stretches.measured_ns());
        if joules == 0.0 {
            process.no_energy = Some("the RAPL counters did not advance".into());
            return Ok(());
        }
        (process.host_joules, process.energy_ns) = (Some(joules), Some(measured_ns));
        (process.energy_zones, process.no_energy) = (Some(self.sensor.names.clone()), None);
        writer.replace(&ENERGY, self.stretches.rows.iter().cloned().chain(self.accounts.rows()))
    }
}
