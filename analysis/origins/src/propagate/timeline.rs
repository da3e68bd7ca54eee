//! One thread that calls MPI: how it got to where it is.

use std::rc::Rc;

use laggard_blame::thresholds::IDLE_PART;
use serde::{Deserialize, Serialize};

use super::delay::{Debt, Delay};
use super::history::{History, Past};
use super::path::{Path, Trail};
use crate::baseline::Usual;
use crate::window::{Approach, Stretch, TimelineId, Visit};
use crate::{RankTimes, add, since};

/// How late a timeline was when it entered a call, and why.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Mark {
    pub timeline: TimelineId,
    /// For a call that ends a polling loop, the start of that loop.
    pub time: i64,
    pub in_step: i64,
    pub lag_ns: u64,
    pub debt: Debt,
    /// Whether what follows `time` may have had work in it.
    pub is_doubtful: bool,
    pub history: History,
    /// These are as in the [`Timeline`].
    pub compute_ns: u64,
    pub has_many_senders: bool,
    pub lost_at: Option<i64>,
}

/// All that a waiter takes over from the one that it waited for.
#[derive(Serialize, Deserialize)]
pub(crate) struct Snapshot {
    pub(super) mark: Mark,
    pub(super) ideal_ns: u64,
    pub(super) trail: Trail,
    /// Only for the member of a collective that the others are compared with.
    pub(super) executions: Vec<Executions>,
}

/// What a thread hands on to the next of its team to call MPI.
#[derive(Clone, Default)]
pub(super) struct Standing {
    /// When it last left a call in step with another rank.
    pub in_step: Option<i64>,
    /// The time that it would be if MPI itself took none.
    pub ideal_ns: u64,
    /// How far it has fallen behind for nobody's delay, as a pipeline's later stages do.
    pub lag_ns: u64,
    pub debt: Debt,
    pub path: Path,
    pub times: RankTimes,
}

/// A call, as far as leaving it needs to know.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    site: u32,
    pub arrival: i64,
    /// The first call starts MPI, which is no part of the run.
    is_first: bool,
}

/// A timeline's stretches between two sites.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Executions {
    /// The second of the two.
    pub site: u32,
    pub count: u64,
    pub total_ns: u64,
    /// Those after which a partner's record was missing, so that a delay could not have shown.
    pub unjudged: u64,
}

impl Executions {
    pub fn mean_ns(&self) -> u64 {
        self.total_ns / self.count
    }
}

pub(super) struct Timeline {
    pub id: TimelineId,
    pub standing: Standing,
    pub history: History,
    /// By [`Stretch::pair`].
    pub executions: Vec<Executions>,
    /// Whether it has any site that receives from several ranks.
    pub has_many_senders: bool,
    /// As in [`RankTimes`].
    pub listening_ns: u64,
    /// When it left its first call after some that were lost or only counted, and so seemed in step.
    lost_at: Option<i64>,
}
impl Timeline {
    /// `main` is the rank's first.
    pub fn new(id: TimelineId, main: Option<&Self>) -> Self {
        let ideal_ns = main.map_or(0, |main| main.standing.ideal_ns);
        let standing = Standing { ideal_ns, ..Standing::default() };
        Self {
            id,
            standing,
            history: History::default(),
            executions: Vec::new(),
            has_many_senders: false,
            listening_ns: 0,
            lost_at: None,
        }
    }

    /// After a loss, nothing earlier explains anything later.
    pub fn forget(&mut self, time: i64) {
        self.lost_at = Some(time);
        self.standing.debt = Debt::default();
        self.history = History::default();
    }

    /// Notes that its last stretch could not be compared with everyone's.
    pub fn unjudge(&mut self) {
        if let Some(last) = self.history.recent().last() {
            self.executions[last.pair as usize].unjudged += 1;
        }
    }

    /// Ends the stretch before a call. It has a `usual` one if it ran long.
    #[inline]
    pub fn enter(&mut self, visit: &Visit, approach: &Approach, usual: Option<Usual>) -> Entry {
        let &Approach { arrival, ref stretch } = approach;
        self.has_many_senders |= visit.outlook.has_many_senders;
        if let Some(stretch) = stretch {
            let outside_ns = self.count(visit.site, stretch, arrival);
            let &Stretch { pair, round, start, ref work, .. } = stretch;
            let (thread, site, work) = (visit.thread, visit.site, work.clone());
            let mut past = Past {
                thread,
                site,
                pair,
                round,
                count: 1,
                start,
                end: arrival,
                work,
                delay: None,
            };
            if let tool_ns @ 1.. = outside_ns - past.work.ns {
                self.standing.debt.add(Rc::new(Delay::of_tool(self.id, &past)), arrival, tool_ns);
            }
            past.delay = usual.map(|usual| self.owe(&past, &usual));
            self.history.push(past, self.standing.in_step.unwrap_or(i64::MIN));
        }
        Entry { site: visit.site, arrival, is_first: stretch.is_none() }
    }

    /// Adds a stretch to the sums, and returns its time outside MPI.
    #[inline]
    fn count(&mut self, site: u32, stretch: &Stretch, end: i64) -> u64 {
        let Standing { in_step, ideal_ns, path, times, .. } = &mut self.standing;
        let outside_ns = since(stretch.start, end) - stretch.polled_ns;
        // All ranks were in step when the job began.
        in_step.get_or_insert(stretch.start);
        add(ideal_ns, outside_ns);
        add(&mut times.compute_ns, outside_ns);
        add(&mut times.elapsed_ns, since(stretch.start, end));
        if stretch.polled_ns > 0 {
            path.extend(self.id.rank, stretch.poll_site, 0, stretch.polled_ns);
        }
        path.extend(self.id.rank, site, outside_ns, 0);
        if stretch.pair as usize == self.executions.len() {
            self.executions.push(Executions { site, ..Executions::default() });
        }
        let executions = &mut self.executions[stretch.pair as usize];
        executions.count += 1;
        add(&mut executions.total_ns, outside_ns);
        outside_ns
    }

    /// Adds a stretch's excess to the debt.
    fn owe(&mut self, past: &Past, usual: &Usual) -> Rc<Delay> {
        let excess_ns = past.work.ns - usual.work.ns;
        let key = past.key(self.id, past.work.where_beyond(&usual.work, excess_ns));
        let delay = match self.standing.debt.open_delay(key, excess_ns) {
            Some(delay) => delay.repeat(past, &usual.work),
            None => Rc::new(Delay {
                only_peer: usual.only_peer,
                idle_sites: self.idle_sites(past.work.ns, usual.work.ns),
                is_open: true.into(),
                ..Delay::against(key, self.id, past, &usual.work, excess_ns)
            }),
        };
        self.standing.debt.add(delay.clone(), past.end, excess_ns);
        delay
    }

    /// For a stretch beside which the usual one is nothing: the sites before which it computes nothing itself.
    fn idle_sites(&self, long_ns: u64, usual_ns: u64) -> Box<[u32]> {
        let is_nothing = |ns| ns < IDLE_PART.of(long_ns);
        if !is_nothing(usual_ns) {
            return Box::default();
        }
        let mut sites: Vec<(u32, bool)> =
            self.executions.iter().map(|it| (it.site, is_nothing(it.mean_ns()))).collect();
        sites.sort_unstable();
        sites.dedup_by_key(|(site, _)| *site);
        sites.into_iter().filter_map(|(site, is_idle)| is_idle.then_some(site)).collect()
    }

    #[inline]
    pub fn mark(&self, time: i64, is_doubtful: bool) -> Mark {
        let Standing { in_step, lag_ns, ref debt, times, .. } = self.standing;
        Mark {
            timeline: self.id,
            time,
            in_step: in_step.unwrap_or(i64::MIN),
            lag_ns,
            debt: debt.clone(),
            is_doubtful,
            history: self.history.clone(),
            compute_ns: times.compute_ns,
            has_many_senders: self.has_many_senders,
            lost_at: self.lost_at,
        }
    }

    /// Lets nothing join what it has so far, since another may see that.
    pub fn show(&mut self) {
        self.standing.debt.close();
        self.standing.path.end_step();
    }

    pub fn snapshot(&mut self, time: i64, is_doubtful: bool) -> Rc<Snapshot> {
        self.show();
        let (ideal_ns, trail) = (self.standing.ideal_ns, self.standing.path.seal(self.id.rank));
        Rc::new(Snapshot {
            mark: self.mark(time, is_doubtful),
            ideal_ns,
            trail,
            executions: Vec::new(),
        })
    }

    /// Its last snapshot, with what those who are compared with it need.
    pub fn as_usual(&self, last: &Snapshot) -> Rc<Snapshot> {
        let (mark, trail) = (last.mark.clone(), Trail::default());
        Rc::new(Snapshot {
            mark,
            ideal_ns: last.ideal_ns,
            trail,
            executions: self.executions.clone(),
        })
    }

    /// For the next of its team to call MPI.
    pub fn hand_on(&self) -> Standing {
        self.standing.debt.close();
        self.standing.clone()
    }

    /// Leaves a call in which it was free to go on from `ready`.
    #[inline]
    pub fn leave(&mut self, Entry { site, arrival, is_first }: Entry, ready: i64, exit: i64) {
        let Standing { in_step, path, times, .. } = &mut self.standing;
        if !is_first {
            add(&mut times.wait_ns, since(arrival, ready));
            add(&mut times.elapsed_ns, since(arrival, exit));
            path.extend(self.id.rank, site, 0, since(ready, exit));
        }
        if is_first && self.lost_at.is_some() {
            self.lost_at = Some(exit);
        }
        if is_first || ready > arrival {
            *in_step = Some(exit);
        }
    }
}
