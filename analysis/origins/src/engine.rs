//! Visits every entry to a call, and every exit, in time order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;

use laggard_record::Operation;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::feed::Feed;
use crate::ledger::Ledger;
use crate::matching::{Matching, RECEIVER, SENDER};
use crate::stretch::Usual;
use crate::timeline::{Executions, Mark, Timeline};
use crate::waits::{Awaited, Partners};
use crate::{Clock, Efficiency, End, Key, Origin, Outcome, RankTimes, Source};

/// Requests of one rank that may be outstanding. More are from a program that never completes them.
const MAX_REQUESTS: usize = 1 << 17;

/// The time, whether it is an exit, the rank, and the thread's id in it. At one instant entries
/// come first, since an exit may have waited for them.
type Event = Reverse<(i64, bool, u32, u32)>;

/// A call that has been entered.
pub(crate) struct Entered {
    pub mark: Rc<Mark>,
    pub awaited: SmallVec<[Awaited; 2]>,
}

pub(crate) struct Rank {
    pub feed: Feed,
    /// By request and side.
    pub requests: FxHashMap<(u32, usize), Awaited>,
    /// The timeline of its first call.
    pub main: Option<usize>,
    /// The timeline that last left a call inside a parallel region.
    pub last_in_team: Option<usize>,
}

/// The analysis of one job.
pub struct Engine {
    pub(crate) clocks: Vec<Clock>,
    pub(crate) ranks: Vec<Rank>,
    pub(crate) timelines: Vec<Timeline>,
    /// By timeline.
    pub(crate) entered: FxHashMap<usize, Entered>,
    pub(crate) events: BinaryHeap<Event>,
    /// No event from this time on can be visited until the running ranks have written more.
    horizon: i64,
    /// When the first call of all began.
    start: Option<i64>,
    usual: Usual,
    pub(crate) matching: Matching,
    pub(crate) ledger: Ledger,
}

impl Engine {
    /// An engine for as many ranks as there are clocks.
    pub fn new(clocks: Vec<Clock>) -> Self {
        let rank = |_| Rank {
            feed: Feed::new(clocks.len()),
            requests: FxHashMap::default(),
            main: None,
            last_in_team: None,
        };
        let (timelines, entered, events, usual, ledger) = Default::default();
        Self {
            ranks: clocks.iter().map(rank).collect(),
            matching: Matching::new(clocks.len()),
            clocks,
            timelines,
            entered,
            events,
            horizon: i64::MAX,
            start: None,
            usual,

            ledger,
        }
    }

    /// Goes as far as the source allows. Call it again when running ranks may have more.
    pub fn advance<S: Source>(&mut self, source: &mut S) -> Result<(), S::Error> {
        self.advance_while(source, |_| true).map(drop)
    }

    /// The same, but only while `goes_on` says so of the time of each entry and exit. Returns
    /// whether it always did. The outcome is that of the job up to there.
    pub fn advance_while<S: Source>(
        &mut self,
        source: &mut S,
        mut goes_on: impl FnMut(i64) -> bool,
    ) -> Result<bool, S::Error> {
        self.horizon = i64::MAX;
        for rank in 0..self.ranks.len() as u32 {
            self.ranks[rank as usize].feed.later = None;
            self.fill(rank, source, None)?;
        }
        while let Some(&Reverse((time, is_exit, rank, thread))) = self.events.peek()
            && time <= self.horizon
        {
            if !goes_on(time) {
                return Ok(false);
            }
            self.events.pop();
            if is_exit {
                self.exit(rank, thread);
                self.fill(rank, source, None)?;
            } else {
                self.fill(rank, source, Some(thread))?;
                self.enter(rank, thread);
            }
        }
        Ok(true)
    }

    fn fill<S: Source>(
        &mut self,
        rank: u32,
        source: &mut S,
        next: Option<u32>,
    ) -> Result<(), S::Error> {
        let Rank { feed, main, .. } = &mut self.ranks[rank as usize];
        feed.fill(rank, source, next, |call, known| {
            self.events.push(Reverse((call.enter, false, rank, call.timeline)));
            known.unwrap_or_else(|| {
                let (index, ideal_ns) =
                    (self.timelines.len(), main.map_or(0, |main| self.timelines[main].ideal_ns));
                self.timelines.push(Timeline::new(index, rank, ideal_ns));
                main.get_or_insert(index);
                index
            })
        })?;
        self.horizon = self.horizon.min(feed.later.unwrap_or(i64::MAX));
        Ok(())
    }

    fn enter(&mut self, rank: u32, thread: u32) {
        let Rank { feed, main, requests, last_in_team } = &mut self.ranks[rank as usize];
        feed.give_up_posts(thread);
        let Some(queue) = feed.queues.get_mut(&thread) else { return };
        let is_first = queue.taken == 0 && *main == Some(queue.timeline);
        let Some(call) = queue.calls.front_mut() else { return };
        // The threads of a team may take turns at MPI, and wait for one another in between.
        let exit = |timeline: usize| self.timelines[timeline].last.map(|(_, exit)| exit);
        let is_member = call.is_in_team || *main == Some(queue.timeline);
        let turn = last_in_team
            .filter(|&other| is_member && exit(other) > exit(queue.timeline))
            .map(|other| self.timelines[other].turn());
        let timeline = &mut self.timelines[queue.timeline];
        if let Some(turn) = turn {
            timeline.take_over(turn);
        }
        self.events.push(Reverse((call.exit.max(call.enter), true, rank, thread)));
        let start = *self.start.get_or_insert(call.enter);
        if is_first && !call.is_start {
            timeline.resume(start);
        }
        if call.lost > 0 {
            timeline.forget();
            for end in &call.ends {
                match end.operation {
                    Operation::Send => self.matching.lose_messages(rank, end, SENDER, call.lost),
                    Operation::Receive => {
                        self.matching.lose_messages(rank, end, RECEIVER, call.lost)
                    }
                    operation if operation.is_collective() => {
                        self.matching.lose_collectives(rank, end, call.lost)
                    }
                    _ => {}
                }
            }
        } else if call.polls.is_some() {
            timeline.polling.add(call);
        } else {
            let begun = |end: &End| match end.operation {
                Operation::Probe => self.matching.peek(rank, end).map(Awaited::Sender),
                operation => requests
                    .get(&(end.request?, usize::from(operation == Operation::Receive)))
                    .cloned(),
            };
            let polled: SmallVec<[Awaited; 2]> = call
                .ends
                .iter()
                .filter(|_| !timeline.polling.is_empty())
                .filter_map(begun)
                .collect();
            let partner = Partners::of(&polled, rank).last();
            let (mark, ends) = (timeline.enter(call, partner, &mut self.usual), call.ends.clone());
            let is_probe = ends.iter().any(|end| end.operation == Operation::Probe);
            let awaited = ends.iter().filter_map(|end| self.begin(end, &mark, is_probe)).collect();
            self.entered.insert(mark.timeline, Entered { mark, awaited });
        }
    }

    /// Gives an end its place. Returns it if this call also completes it.
    fn begin(&mut self, end: &End, mark: &Rc<Mark>, is_probe: bool) -> Option<Awaited> {
        let is_gone = end
            .peer
            .and_then(|peer| self.ranks.get(peer as usize))
            .is_none_or(|peer| peer.feed.is_drained());
        let requests = &mut self.ranks[mark.rank as usize].requests;
        let side = if matches!(end.operation, Operation::Post | Operation::Receive) {
            RECEIVER
        } else {
            SENDER
        };
        if matches!(end.operation, Operation::Done | Operation::Receive)
            && let Some(begun) = end.request.and_then(|request| requests.remove(&(request, side)))
        {
            match &begun {
                Awaited::Message(message, _) => message.borrow_mut()[side][1] = Some(mark.clone()),
                Awaited::Collective(collective, _) => {
                    collective.borrow_mut().completing = Some(mark.clone())
                }
                Awaited::Sender(_) => {}
            }
            return Some(begun);
        }
        let awaited = match end.operation {
            Operation::Post if end.peer.is_none() => return None,
            Operation::Send | Operation::Post | Operation::Receive => {
                Awaited::Message(self.matching.message(end, side, mark, is_gone), side)
            }
            // Ranks leave the job together, or nearly.
            operation if operation.is_collective() || operation == Operation::Finalize => {
                Awaited::Collective(self.matching.collective(end, mark), *end)
            }
            _ => return None,
        };
        let Some(request) = end.request.filter(|_| end.operation != Operation::Receive) else {
            return Some(awaited);
        };
        if requests.len() == MAX_REQUESTS {
            self.matching.give_up(requests.drain().count());
        }
        requests.insert((request, side), awaited.clone());
        is_probe.then_some(awaited)
    }

    /// Everything found so far.
    pub fn outcome(&self) -> Outcome {
        let mut stretches: FxHashMap<(u32, u32), Vec<(usize, Executions)>> = FxHashMap::default();
        for timeline in &self.timelines {
            for (&(_, site), &sums) in &timeline.executions {
                stretches.entry((timeline.rank, site)).or_default().push((timeline.index, sums));
            }
        }
        // A call in a loop over neighbours follows the computation only the first time round.
        let executions = |key: &Key, origin: &Origin| {
            let all = stretches.get(&(key.rank, key.site)).into_iter().flatten();
            let is_its = |timeline: usize| {
                self.timelines[timeline].history.back().is_none_or(|last| last.thread == key.thread)
            };
            all.filter(|(timeline, it)| {
                is_its(*timeline) && it.total_ns / it.count >= origin.usual_ns as u64 / 8
            })
            .map(|(_, it)| it.count.saturating_sub(it.unjudged))
            .sum()
        };
        let mut origins: Vec<_> = (self.ledger.origins.iter())
            .map(|(key, origin)| {
                (*key, Origin { executions: executions(key, origin), ..origin.clone() })
            })
            .collect();
        origins.sort_unstable_by_key(|(key, _)| *key);
        let mains = || self.ranks.iter().map(|rank| rank.main.map(|main| &self.timelines[main]));
        let last = self.timelines.iter().max_by_key(|timeline| timeline.reached());
        Outcome {
            origins,
            site_delay_counts: self
                .ledger
                .sites
                .iter()
                .map(|(site, sums)| (*site, sums.delay_counts.clone()))
                .collect(),
            waiting: self.ledger.waiting,
            ranks: mains()
                .map(|main| main.map_or(RankTimes::default(), |main| main.times))
                .collect(),
            efficiency: efficiency(&mains().flatten().collect::<Vec<_>>()),
            critical_path: last.map(|last| last.path.shares()).unwrap_or_default(),
            messages: self.matching.messages,
            collectives: self.matching.collectives,
            unmatched: self.matching.unmatched(),
        }
    }
}

fn efficiency(mains: &[&Timeline]) -> Option<Efficiency> {
    let most =
        |time: fn(&Timeline) -> u64| mains.iter().map(|main| time(main)).max().unwrap_or(0) as f64;
    let (longest, elapsed) =
        (most(|main| main.times.compute_ns), most(|main| main.times.elapsed_ns));
    let mean =
        mains.iter().map(|main| main.times.compute_ns as f64).sum::<f64>() / mains.len() as f64;
    let ideal = most(|main| main.ideal_ns).min(elapsed).max(longest);
    (longest > 0.0).then(|| Efficiency {
        load_balance: mean / longest,
        serialisation: longest / ideal,
        transfer: ideal / elapsed,
    })
}
