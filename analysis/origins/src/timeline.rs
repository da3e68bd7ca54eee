//! One thread that calls MPI: how it got to where it is.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::debt::{Debt, Delay, Entry};
use crate::path::Path;
use crate::polling::{Before, Polling};
use crate::stretch::{Stretch, Usual, since};
use crate::{Call, Key, Part, RankTimes, Where};

/// The stretches that are kept for comparing two timelines directly.
const HISTORY: usize = 32;

/// An excess below one over this of the usual time is jitter.
const JITTER: u64 = 64;

/// A timeline as it entered a call.
pub(crate) struct Mark {
    pub timeline: usize,
    pub rank: u32,
    /// For a call that ends a polling loop, the start of that loop.
    pub time: i64,
    /// When it last left a call in step with another rank.
    pub in_step: i64,
    /// The time that it would be if MPI itself took none.
    pub ideal_ns: u64,
    /// How far it has fallen behind for nobody's delay, as a pipeline's later stages do.
    pub lag_ns: u64,
    /// Whether what follows `time` may have had work in it.
    pub is_doubtful: bool,
    pub debt: Debt,
    pub path: Path,
}

/// What a thread hands on to the next of its team to call MPI.
pub(crate) struct Turn {
    last: Option<(u32, i64)>,
    in_step: i64,
    ideal_ns: u64,
    lag_ns: u64,
    debt: Debt,
    path: Path,
    times: RankTimes,
}

/// A timeline's stretches between two calls.
#[derive(Clone, Copy, Default)]
pub(crate) struct Executions {
    pub count: u64,
    pub total_ns: u64,
    /// Those after which a partner's record was missing, so that a delay could not have shown.
    pub unjudged: u64,
}

#[derive(Default)]
pub(crate) struct Timeline {
    pub index: usize,
    pub rank: u32,
    pub in_step: i64,
    pub ideal_ns: u64,
    pub debt: Debt,
    pub path: Path,
    pub history: VecDeque<Rc<Stretch>>,
    pub times: RankTimes,
    /// As [`Mark::lag_ns`].
    pub lag_ns: u64,
    /// By the calls before and after.
    pub executions: FxHashMap<(u32, u32), Executions>,
    /// The site and the exit of its last call, unless calls were lost since.
    pub last: Option<(u32, i64)>,
    pub polling: Polling,
    /// By site, the rank that it received from there, or `None` once there were several.
    pub senders: FxHashMap<u32, Option<u32>>,
}

impl Timeline {
    pub fn new(index: usize, rank: u32, ideal_ns: u64) -> Self {
        Self { index, rank, ideal_ns, in_step: i64::MIN, ..Self::default() }
    }

    /// Starts a timeline whose start of MPI was not recorded.
    pub fn resume(&mut self, start: i64) {
        (self.last, self.in_step) = (Some((u32::MAX, start)), start);
    }

    /// After a loss, what lies between two recorded calls is not known to be computation.
    pub fn forget(&mut self) {
        (self.last, self.polling, self.debt) = Default::default();
        self.history.clear();
    }

    /// Goes on from where another thread of its team left MPI, if that was later.
    pub fn take_over(&mut self, turn: Turn) {
        let Turn { last, in_step, ideal_ns, lag_ns, debt, path, times } = turn;
        (self.last, self.in_step, self.ideal_ns, self.lag_ns) = (last, in_step, ideal_ns, lag_ns);
        (self.debt, self.path, self.times) = (debt, path, times);
    }

    pub fn turn(&self) -> Turn {
        let Self { last, in_step, ideal_ns, lag_ns, times, .. } = *self;
        Turn {
            last,
            in_step,
            ideal_ns,
            lag_ns,
            times,
            debt: self.debt.clone(),
            path: self.path.clone(),
        }
    }

    /// Notes that its last stretch could not be compared with everyone's.
    pub fn unjudge(&mut self) {
        let sites = self.history.back().map(|last| (last.round.0, last.site));
        if let Some(executions) = sites.and_then(|sites| self.executions.get_mut(&sites)) {
            executions.unjudged += 1;
        }
    }

    /// Ends the stretch before `call`. `partner` is when the last rank that it needs came.
    pub fn enter(&mut self, call: &mut Call, partner: Option<i64>, usual: &mut Usual) -> Rc<Mark> {
        let Before { end: time, is_doubtful, polls: (poll_site, inside_ns), parts, around } =
            std::mem::take(&mut self.polling).end(call, partner);
        if let Some((before, start)) = self.last {
            let outside_ns = since(start, time).saturating_sub(inside_ns);
            let tool_ns = parts
                .iter()
                .find(|(part, _)| *part == Part::Tool)
                .map_or(0, |(_, ns)| outside_ns.min(*ns));
            let (timeline, rank, thread, site) = (self.index, self.rank, call.thread, call.site);

            let Executions { count, total_ns, .. } =
                self.executions.entry((before, site)).or_default();
            let round = (before, *count);
            (*count, *total_ns) = (*count + 1, total_ns.saturating_add(outside_ns));
            let stretch = Stretch {
                timeline,
                rank,
                thread,
                site,
                round,
                start,
                end: time,
                ns: outside_ns - tool_ns,
                parts,
                around,
                delay: OnceCell::new(),
            };
            self.judge(Rc::new(stretch), tool_ns, usual);
            self.ideal_ns = self.ideal_ns.saturating_add(outside_ns);
            self.times.compute_ns = self.times.compute_ns.saturating_add(outside_ns);
            self.times.elapsed_ns = self.times.elapsed_ns.saturating_add(since(start, time));
            if inside_ns > 0 {
                self.path.extend(poll_site, rank, 0, inside_ns.min(since(start, time)));
            }
            self.path.extend(call.site, rank, outside_ns, 0);
        }
        let (timeline, rank, in_step, ideal_ns) =
            (self.index, self.rank, self.in_step, self.ideal_ns);
        Rc::new(Mark {
            timeline,
            rank,
            time,
            in_step,
            ideal_ns,
            lag_ns: self.lag_ns,
            is_doubtful,
            debt: self.debt.clone(),
            path: self.path.clone(),
        })
    }

    fn judge(&mut self, stretch: Rc<Stretch>, tool_ns: u64, usual: &mut Usual) {
        let Stretch { timeline, rank, thread, site, end, .. } = *stretch;
        let (peer, is_alone) = usual.compare(&stretch);
        if tool_ns > 0 {
            let delay = Delay::new(Key { rank, thread, site, within: Where::Tool }, &stretch, 0);
            self.debt.add(Entry { delay, ns: tool_ns, end });
        }
        let ns = stretch.ns.saturating_sub(peer.ns);
        if ns > peer.ns / JITTER {
            let key = stretch.key(Some(&peer), ns);
            let joined = self
                .debt
                .open_delay(key, timeline, ns)
                .inspect(|delay| delay.count.set(delay.count.get() + 1));
            let delay = joined.cloned().unwrap_or_else(|| {
                let delay = Delay::new(key, &stretch, peer.ns);
                delay.why.set(stretch.why_beyond(Some(&peer), ns));
                delay.only_peer.set(is_alone.then_some(peer.timeline));
                delay
            });
            delay.tool_ns.update(|ns| ns.saturating_add(stretch.tool_beyond(Some(&peer))));
            self.debt.add(Entry { delay: stretch.delay.get_or_init(|| delay).clone(), ns, end });
        }
        if self.history.len() == HISTORY {
            self.history.pop_front();
        }
        self.history.push_back(stretch);
    }

    /// Leaves a call that it entered at `entered`, and in which it was ready to go on at `ready`.
    pub fn leave(&mut self, call: &Call, entered: i64, ready: i64) {
        // The first call starts MPI, which is no part of the run.
        if self.last.is_some() {
            self.times.wait_ns = self.times.wait_ns.saturating_add(since(entered, ready));
            self.times.elapsed_ns = self.times.elapsed_ns.saturating_add(since(entered, call.exit));
            self.path.extend(call.site, self.rank, 0, since(ready, call.exit));
        }
        if self.last.is_none() || ready > entered {
            self.in_step = call.exit;
        }
        self.last = Some((call.site, call.exit));
    }

    /// Where its last stretch ended, if it has one.
    pub fn reached(&self) -> Option<i64> {
        self.history.back().map(|stretch| stretch.end)
    }

    /// The time from which `history` is whole.
    pub fn remembered_from(&self) -> i64 {
        self.history.front().map_or(i64::MAX, |oldest| {
            if self.history.len() == HISTORY { oldest.start } else { i64::MIN }
        })
    }
}
