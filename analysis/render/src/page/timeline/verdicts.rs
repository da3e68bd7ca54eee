//! Whom the kept events waited for, and the delays behind that. The page only draws these.

use laggard_blame::Spent;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::event::Event;
use crate::page::rounded;

/// An event's longest wait.
#[derive(Clone, Copy)]
pub struct Wait {
    pub ns: u64,
    /// That of the call in which it waited.
    pub name: u32,
    /// The partner's lane, and its row if that is kept.
    pub lane: Option<u32>,
    pub row: Option<usize>,
    /// Its place among the delays.
    pub origin: Option<usize>,
}

/// A stretch that ran long, and kept others waiting.
#[derive(Default, Serialize)]
pub struct Delay {
    pub lane: u32,
    /// If its event is kept.
    pub row: Option<usize>,
    pub ns: u64,
    /// The other lanes that waited for it, and for how long in all.
    pub held: u64,
    pub held_ns: u64,
    /// In thousandths, if any is known: work, preempted, blocked, page faults, I/O and locks.
    pub causes: Option<[u16; 6]>,
    /// For a rank, the thread of its own that it mostly waited for.
    pub late_thread: Option<u32>,
}

impl Delay {
    pub fn explain(&mut self, Spent { work_ns, lock_ns, io_ns, causes }: Spent) {
        let [worked_ns, preempted_ns, blocked_ns, faults_ns] = causes.parts();
        let parts = [worked_ns, preempted_ns, blocked_ns, faults_ns, io_ns, lock_ns];
        let shares = parts.map(|ns| laggard_blame::scale(1000, ns.min(work_ns), work_ns) as u16);
        self.causes = Some(shares).filter(|shares| shares.iter().any(|&share| share > 0));
    }
}

#[derive(Default)]
pub struct Verdicts {
    /// By row.
    pub waits: Vec<Option<Wait>>,
    pub delays: Vec<Delay>,
}

impl Verdicts {
    /// For threads or tasks, whose events name their partners. `rows` are by id.
    pub fn within_process(events: &[Event], rows: &FxHashMap<u64, usize>) -> Self {
        let (mut verdicts, mut own) = (Self::default(), vec![None; events.len()]);
        for (row, event) in events.iter().enumerate().filter(|(_, event)| event.delay_ns > 0) {
            own[row] = Some(verdicts.delays.len());
            let (lane, ns) = (event.lane, event.delay_ns);
            verdicts.delays.push(Delay { lane, row: Some(row), ns, ..Delay::default() });
        }
        verdicts.waits = vec![None; events.len()];
        let mut order: Vec<usize> = (0..events.len()).collect();
        order.sort_by_key(|&row| events[row].start);
        let mut held = rustc_hash::FxHashSet::default();
        for at in order {
            let Event { lane, name, awaited: Some((id, ns)), latest, .. } = events[at] else {
                continue;
            };
            let row = rows.get(&id).copied();
            // A task that is not late itself passes on what it began with.
            let passed_on = || own[row?].or(verdicts.waits[row?]?.origin);
            let origin = match events[at].usual {
                Some(_) => latest.and_then(|id| own[*rows.get(&id)?]),
                None => passed_on(),
            };
            if let Some(origin) = origin.filter(|&it| ns > 0 && verdicts.delays[it].lane != lane) {
                let delay = &mut verdicts.delays[origin];
                delay.held += u64::from(held.insert((origin, lane)));
                delay.held_ns = delay.held_ns.saturating_add(ns.min(delay.ns));
            }
            verdicts.waits[at] =
                Some(Wait { ns, name, lane: row.map(|it| events[it].lane), row, origin });
        }
        verdicts
    }

    /// Makes the delay of a finding's worst event exactly what the finding says.
    pub fn set_worst(&mut self, row: usize, lane: u32, ns: u64) {
        match self.delays.iter_mut().find(|delay| delay.row == Some(row)) {
            Some(delay) => delay.ns = ns,
            None => self.delays.push(Delay { lane, row: Some(row), ns, ..Delay::default() }),
        }
    }
}

/// The same, as columns that compress well.
#[derive(Serialize)]
pub struct Columns {
    wait: Vec<u64>,
    wait_name: Vec<u32>,
    /// The partner's row, less the event's own; or 0.
    awaited: Vec<i64>,
    /// The rows whose partners are not kept, with those partners' lanes.
    elsewhere: Vec<(usize, u32)>,
    /// A place in `delays`, plus one; or 0.
    origin: Vec<usize>,
    delays: Vec<Delay>,
}

impl From<Verdicts> for Columns {
    fn from(Verdicts { waits, delays }: Verdicts) -> Self {
        let each = || waits.iter().enumerate().map(|(at, wait)| (at, wait.as_ref()));
        let awaited = |(at, wait): (usize, Option<&Wait>)| Some(wait?.row? as i64 - at as i64);
        let elsewhere = |(at, wait): (usize, Option<&Wait>)| {
            Some((at, wait.filter(|it| it.row.is_none())?.lane?))
        };
        Self {
            wait: each().map(|(_, wait)| wait.map_or(0, |it| rounded(it.ns))).collect(),
            wait_name: each().map(|(_, wait)| wait.map_or(0, |it| it.name)).collect(),
            awaited: each().map(|it| awaited(it).unwrap_or(0)).collect(),
            elsewhere: each().filter_map(elsewhere).collect(),
            origin: each()
                .map(|(_, wait)| wait.and_then(|it| it.origin).map_or(0, |at| at + 1))
                .collect(),
            delays,
        }
    }
}
