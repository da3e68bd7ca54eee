//! Tasks that a thread runs inside one barrier, although they belong to the stretch after it.
//!
//! The first thread to leave a barrier may create tasks before another has noticed the release, and that one then takes
//! them. Its records may come before those of the release, so what it has run is moved only when the slice closes.

use laggard_record::{Frontier, TeamId, TimelineId};
use rustc_hash::FxHashMap;

use crate::assembly::{Member, Slice};

/// Something that a member ran in its barrier.
pub(crate) struct Ran {
    own: HeadStart,
    /// The member's, before that.
    finish_ns: u64,
    work_ns: u64,
}

#[derive(Clone, Copy)]
struct HeadStart {
    start_ns: u64,
    work_ns: u64,
}

/// By team, the ordinal of the slice that each belongs to, and thread.
#[derive(Default)]
pub(crate) struct HeadStarts(FxHashMap<(TeamId, u64, TimelineId), HeadStart>);

impl Member {
    /// Adds a task that it ran in its barrier, or a part of one.
    pub fn run(&mut self, start_ns: u64, end_ns: u64, work_ns: u64) {
        self.ran.push(Ran {
            own: HeadStart { start_ns, work_ns },
            finish_ns: self.finish_ns,
            work_ns: self.work_ns,
        });
        self.finish_ns = self.finish_ns.max(end_ns);
        self.work_ns = (self.work_ns + work_ns).min(self.finish_ns - self.arrival.start_ns);
    }

    /// Takes back what it began from a time on.
    fn take_from(&mut self, time_ns: u64) -> impl Iterator<Item = HeadStart> {
        let first = self.ran.iter().position(|it| it.own.start_ns >= time_ns);
        let later = first.map_or(&[][..], |first| &self.ran[first..]);
        if let Some(first) = later.first() {
            (self.finish_ns, self.work_ns) = (first.finish_ns, first.work_ns);
        }
        later.iter().map(|it| it.own)
    }
}

impl Slice {
    /// Forgets what is now known to have begun before the release.
    pub fn settle(&mut self, frontier: Frontier) {
        let released_ns = self.released_ns.unwrap_or(u64::MAX);
        for member in &mut self.members {
            let is_unsure = |start_ns| start_ns >= released_ns || !frontier.has_passed(start_ns);
            member.ran.retain(|it| is_unsure(it.own.start_ns));
        }
    }
}

impl HeadStarts {
    /// Adds something that a thread ran in the barrier of a slice that has closed.
    pub fn add(
        &mut self,
        team: TeamId,
        closed: u64,
        thread: TimelineId,
        start_ns: u64,
        work_ns: u64,
    ) {
        let it = self
            .0
            .entry((team, closed.wrapping_add(1), thread))
            .or_insert(HeadStart { start_ns, work_ns: 0 });
        (it.start_ns, it.work_ns) = (it.start_ns.min(start_ns), it.work_ns.saturating_add(work_ns));
    }

    /// Gives the members of a closing slice their head starts, and takes those for the next.
    #[inline]
    pub fn hand_over(&mut self, (team, ordinal): (TeamId, u64), slice: &mut Slice) {
        if !self.0.is_empty() {
            self.give((team, ordinal), &mut slice.members);
        }
        let released_ns = slice.released_ns.unwrap_or(u64::MAX);
        for member in &mut slice.members {
            let timeline = member.arrival.timeline;
            for HeadStart { start_ns, work_ns } in member.take_from(released_ns) {
                self.add(team, ordinal, timeline, start_ns, work_ns);
            }
        }
    }

    /// Lost records can close a team's last slice early, so that no slice takes these.
    pub fn keep_only(&mut self, is_alive: impl Fn(TeamId, TimelineId) -> bool) {
        self.0.retain(|&(team, _, timeline), _| is_alive(team, timeline));
    }

    fn give(&mut self, (team, ordinal): (TeamId, u64), members: &mut [Member]) {
        // The last slice may have been closed early, for lost records.
        let first_ns = members.iter().map(|it| it.arrival.start_ns).min().unwrap_or(0);
        for Member { arrival, work_ns, ran, .. } in members {
            let own = self.0.get(&(team, ordinal, arrival.timeline));
            let Some(own) = own.filter(|it| (first_ns..arrival.start_ns).contains(&it.start_ns))
            else {
                continue;
            };
            // That of thinned tasks is an estimate.
            let ahead_ns = arrival.start_ns - own.start_ns;
            let more_ns = own.work_ns.min(ahead_ns);
            (arrival.start_ns, arrival.duration_ns) =
                (own.start_ns, arrival.duration_ns + ahead_ns);
            *work_ns += more_ns;
            ran.iter_mut().for_each(|it| it.work_ns += more_ns);
        }
        self.0.retain(|&(its_team, its_ordinal, _), _| its_team != team || its_ordinal > ordinal);
    }
}
