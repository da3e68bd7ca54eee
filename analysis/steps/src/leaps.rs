//! The leap merge: grows phases until those at each distance from the start cover every rank.

use rustc_hash::FxHashSet;

use crate::cut::{Adjacency, Cut};

/// A phase joins its parents when its children are more than this many times as far off in time.
const NEARER: u64 = 10;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Ahead,
    Current,
    /// With its leap.
    Passed(u64),
}

/// A rank's consecutive events in one phase.
struct Stretch {
    phase: usize,
    lane: usize,
    /// The time since the rank's previous event.
    gap: u64,
}

/// A rank that has events. `start..current` are its passed stretches, and `ahead..end` those
/// beyond the current leap.
struct Lane {
    start: usize,
    current: usize,
    ahead: usize,
    end: usize,
}

struct Leaps {
    stretches: Vec<Stretch>,
    by_phase: Adjacency,
    lanes: Vec<Lane>,
    /// For each phase, how many of its stretches follow one that is still ahead.
    blocked: Vec<u32>,
    /// A union-find forest of phases. A group's state is its root's.
    parent: Vec<usize>,
    state: Vec<State>,
    leap: u64,
    /// The phases that are ahead, and none of whose parents is.
    next: Vec<usize>,
    /// The lanes and the groups of the current leap.
    covered: Vec<usize>,
    groups: Vec<usize>,
    /// For a current group, the least time from a parent one leap back, and to a next phase.
    parent_gap: Vec<u64>,
    child_gap: Vec<u64>,
}

/// Pairs of events that are to share a phase.
pub(crate) fn ties(cut: &Cut, phase: &[u32], phases: usize) -> Vec<(u32, u32)> {
    let mut leaps = Leaps::new(cut, phase, phases);
    leaps.refill();
    while !leaps.covered.is_empty() {
        if !leaps.merge() {
            leaps.pass();
        }
    }
    let mut example = vec![0; phases];
    (0..).zip(phase).for_each(|(event, &phase)| example[phase as usize] = event);
    (0..phases).map(|phase| (example[phase], example[leaps.root(phase)])).collect()
}

impl Leaps {
    fn new(cut: &Cut, phase: &[u32], phases: usize) -> Self {
        let (mut stretches, mut lanes) = (Vec::new(), Vec::<Lane>::new());
        let mut blocked = vec![0; phases];
        for (event, row) in cut.rows.iter().enumerate() {
            let at = stretches.len();
            let gap = match cut.previous(event) {
                Some(before) if phase[before] == phase[event] => continue,
                Some(before) => {
                    blocked[phase[event] as usize] += 1;
                    row.enter.saturating_sub(cut.rows[before].exit).max(0) as u64
                }
                None => {
                    lanes.push(Lane { start: at, current: at, ahead: at, end: at });
                    0
                }
            };
            let lane = lanes.len() - 1;
            lanes[lane].end += 1;
            stretches.push(Stretch { phase: phase[event] as usize, lane, gap });
        }
        let by_phase = Adjacency::new(phases, stretches.iter().map(|at| at.phase as u32).zip(0..));
        let (parent, state) = ((0..phases).collect(), vec![State::Ahead; phases]);
        let next = (0..phases).filter(|&phase| blocked[phase] == 0).collect();
        Self {
            stretches,
            by_phase,
            lanes,
            blocked,
            parent,
            state,
            leap: 0,
            next,
            covered: Vec::new(),
            groups: Vec::new(),
            parent_gap: vec![u64::MAX; phases],
            child_gap: vec![u64::MAX; phases],
        }
    }

    fn root(&mut self, mut phase: usize) -> usize {
        while self.parent[phase] != phase {
            self.parent[phase] = self.parent[self.parent[phase]];
            phase = self.parent[phase];
        }
        phase
    }

    /// The group that holds a stretch.
    fn group(&mut self, stretch: usize) -> usize {
        self.root(self.stretches[stretch].phase)
    }

    fn covers(&self, lane: usize) -> bool {
        self.lanes[lane].current < self.lanes[lane].ahead
    }

    fn lanes_of(&self, phase: usize) -> impl Iterator<Item = usize> {
        self.by_phase.of(phase).iter().map(|&at| self.stretches[at as usize].lane)
    }

    /// A covered lane's current group, its parent there if that is one leap back, and the gap.
    fn parent_on(&mut self, lane: usize) -> Option<(usize, usize, u64)> {
        let Lane { start, current, .. } = self.lanes[lane];
        let parent = (current > start).then(|| self.group(current - 1))?;
        let is_one_back = self.state[parent] == State::Passed(self.leap.checked_sub(1)?);
        is_one_back.then(|| (self.group(current), parent, self.stretches[current].gap))
    }

    fn measure_parent(&mut self, lane: usize) {
        if let Some((group, _, gap)) = self.parent_on(lane) {
            self.parent_gap[group] = self.parent_gap[group].min(gap);
        }
    }

    /// Brings a next phase into the current leap, as a group of its own.
    fn admit(&mut self, phase: usize) {
        if self.state[phase] != State::Ahead {
            return;
        }
        self.state[phase] = State::Current;
        self.groups.push(phase);
        for lane in self.lanes_of(phase).collect::<Vec<_>>() {
            if !self.covers(lane) {
                self.covered.push(lane);
                self.measure_parent(lane);
            }
            self.lanes[lane].ahead += 1;
            let Lane { ahead, end, .. } = self.lanes[lane];
            if let Some(&Stretch { phase: child, .. }) = self.stretches[ahead..end].first() {
                self.blocked[child] -= 1;
                self.next.extend((self.blocked[child] == 0).then_some(child));
            }
        }
    }

    /// Drops the groups that have passed, and admits the phases whose parents all have.
    fn refill(&mut self) {
        for lane in std::mem::take(&mut self.covered) {
            while self.covers(lane) {
                let group = self.group(self.lanes[lane].current);
                if self.state[group] == State::Current {
                    self.covered.push(lane);
                    self.measure_parent(lane);
                    break;
                }
                self.lanes[lane].current += 1;
            }
        }
        let is_free = |phase: &usize| !self.lanes_of(*phase).any(|lane| self.covers(lane));
        let free: Vec<usize> = self.next.iter().copied().filter(is_free).collect();
        free.into_iter().for_each(|phase| self.admit(phase));
        self.tidy();
    }

    fn tidy(&mut self) {
        self.next.retain(|&phase| self.state[phase] == State::Ahead);
        self.groups.retain(|&at| self.parent[at] == at && self.state[at] == State::Current);
    }

    fn pass(&mut self) {
        self.groups.iter().for_each(|&group| self.state[group] = State::Passed(self.leap));
        self.leap += 1;
        self.refill();
    }

    /// Each current group and next phase that meet on a lane. Also measures the gaps.
    fn children(&mut self) -> Vec<(usize, usize)> {
        self.groups.iter().for_each(|&group| self.child_gap[group] = u64::MAX);
        let stretches = self.next.iter().flat_map(|&phase| self.by_phase.of(phase));
        let meets = |at: &usize| self.covers(self.stretches[*at].lane);
        let meeting: Vec<usize> = stretches.map(|&at| at as usize).filter(meets).collect();
        let pair = |at: usize| {
            let group = self.group(at - 1);
            self.child_gap[group] = self.child_gap[group].min(self.stretches[at].gap);
            (group, self.stretches[at].phase)
        };
        meeting.into_iter().map(pair).collect()
    }

    fn goes_back(&self, group: usize) -> bool {
        self.child_gap[group] > self.parent_gap[group].saturating_mul(NEARER)
    }

    /// One round of merges, if the leap lacks a rank. Returns whether anything changed.
    fn merge(&mut self) -> bool {
        if self.covered.len() == self.lanes.len() {
            return false;
        }
        let (mut children, mut parents) = (self.children(), Vec::new());
        if self.groups.iter().any(|&group| self.goes_back(group)) {
            parents.extend(self.covered.clone().into_iter().filter_map(|at| self.parent_on(at)));
            parents.retain(|&(group, ..)| self.goes_back(group));
        }
        let brings_ranks = |phase: &usize| !self.lanes_of(*phase).all(|lane| self.covers(lane));
        let useful: FxHashSet<usize> = self.next.iter().copied().filter(brings_ranks).collect();
        let is_useful = |&(group, child): &_| !self.goes_back(group) && useful.contains(&child);
        if !parents.is_empty() || children.iter().any(is_useful) {
            children.retain(is_useful);
        }
        children.iter().for_each(|&(_, child)| self.admit(child));
        children.iter().for_each(|&(group, child)| self.unite(child, group));
        parents.iter().for_each(|&(group, parent, _)| self.unite(group, parent));
        if parents.is_empty() {
            self.tidy()
        } else {
            self.refill()
        }
        !(parents.is_empty() && children.is_empty())
    }

    /// The union has the state of `into`.
    fn unite(&mut self, group: usize, into: usize) {
        let (group, into) = (self.root(group), self.root(into));
        self.parent[group] = into;
        self.parent_gap[into] = self.parent_gap[into].min(self.parent_gap[group]);
    }
}
