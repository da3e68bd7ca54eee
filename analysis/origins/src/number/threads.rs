//! Finds the stretch before each of a rank's calls, and which execution of it that is.

use laggard_record::Operation;
use rustc_hash::FxHashMap;

use super::ahead::Read;
use super::polling::{Computed, Polling};
use crate::window::{Approach, Round, Stretch, Visit, Visits};
use crate::work::Work;
use crate::{Call, since};

/// The site before the first call of a rank whose start of MPI was not recorded.
const NOWHERE: u32 = u32::MAX;

/// A thread's exit from a call. They are ordered by time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Exit {
    time: i64,
    site: u32,
    timeline: u32,
}

/// The stretches that a thread has had between two sites.
struct Pair {
    index: u32,
    count: u64,
}

#[derive(Default)]
struct Thread {
    /// Where its next stretch begins, unless calls were lost since.
    last: Option<Exit>,
    /// Whether it has had no stretch since some were lost.
    has_lost: bool,
    polling: Polling,
    /// By the sites before and after.
    pairs: FxHashMap<(u32, u32), Pair>,
}

/// A rank's threads, by [`Visit::timeline`]. The first is the one that started MPI.
#[derive(Default)]
pub(super) struct Threads {
    threads: Vec<Thread>,
    /// The last exit from a call inside a parallel region, and those that are still to come.
    left_in_team: Option<Exit>,
    inside_team: Vec<Exit>,
}

impl Threads {
    /// Takes the rank's next call in order of entry. `start` is when the job's first began.
    #[inline]
    pub fn visit(&mut self, &Read { ref call, outlook, .. }: &Read, start: i64, out: &mut Visits) {
        let Call { timeline, thread, context, site, enter, exit, lost, .. } = *call;
        if timeline as usize >= self.threads.len() {
            let is_first = self.threads.is_empty();
            self.threads.resize_with(timeline as usize + 1, Thread::default);
            self.threads[timeline as usize].last = (is_first && !call.is_start).then_some(Exit {
                time: start,
                site: NOWHERE,
                timeline,
            });
        }
        let relieves = self.take_turn(call);
        let first_end = out.ends.len() as u32;
        out.ends.extend_from_slice(&call.ends);

        let own = &mut self.threads[timeline as usize];
        let (mut approach, mut if_polled) = (None, None);
        if lost > 0 {
            // What lies between two recorded calls is then not known to be computation.
            (own.last, own.polling, own.has_lost) = (None, Polling::default(), true);
        } else if let Some(polls) = call.polls {
            own.polling.add(call, polls);
        } else {
            let round = own.next_round(site);
            let before = |computed| own.approach(computed, round);
            if_polled = own.polling.as_slow_wait(call).map(|it| Box::new(before(it)));
            approach = Some(before(own.polling.before(call)));
            own.polling.clear();
            own.last = Some(Exit { time: exit, site, timeline });
            if call.is_in_team {
                self.inside_team.extend(own.last);
            }
        }
        out.visits.push(Visit {
            site,
            enter,
            exit,
            is_finalize: call.ends.first().is_some_and(|end| end.operation == Operation::Finalize),
            lost,
            timeline,
            thread,
            context,
            ends: first_end..out.ends.len() as u32,
            relieves,
            approach,
            if_polled,
            outlook,
        });
    }

    /// The threads of a team may take turns at MPI, and wait for one another in between. So one goes
    /// on from where another left MPI, if that was later than it did. Returns that other.
    #[inline]
    fn take_turn(&mut self, call: &Call) -> Option<u32> {
        if self.inside_team.is_empty() && self.left_in_team.is_none() {
            return None;
        }
        let has_left = |it: &mut Exit| it.time < call.enter || it.timeline == call.timeline;
        self.left_in_team = self.left_in_team.max(self.inside_team.extract_if(.., has_left).max());
        let is_member = call.is_in_team || call.timeline == 0;
        let other = self.left_in_team.filter(|it| is_member && it.timeline != call.timeline)?;
        let last = &mut self.threads[call.timeline as usize].last;
        let is_later = last.is_none_or(|last| last.time < other.time);
        is_later.then(|| last.insert(other).timeline)
    }
}

impl Thread {
    /// Counts the stretch that ends at a site, and returns its pair and its round. The first after a gap is most
    /// likely a long one that the peers had left already. It repeats the last round, so that theirs stay in step.
    #[inline]
    fn next_round(&mut self, site: u32) -> Option<(u32, Round)> {
        let (before, new) = (self.last?.site, Pair { index: self.pairs.len() as u32, count: 0 });
        let pair = self.pairs.entry((before, site)).or_insert(new);
        let is_repeated = std::mem::take(&mut self.has_lost) && pair.count > 0;
        pair.count += u64::from(!is_repeated);
        Some((pair.index, Round { before, is_repeated, number: pair.count - 1 }))
    }

    #[inline]
    fn approach(&self, computed: Computed, round: Option<(u32, Round)>) -> Approach {
        let Computed { until, poll_site, polled_ns, parts, around } = computed;
        let stretch = self.last.zip(round).map(|(last, (pair, round))| {
            let polled_ns = polled_ns.min(since(last.time, until));
            let work = Work::new(since(last.time, until) - polled_ns, &parts, around);
            Stretch { start: last.time, round, pair, poll_site, polled_ns, work }
        });
        Approach { arrival: until, stretch }
    }
}
