//! Whom an execution is compared with, and how late that makes it.

use std::collections::VecDeque;

use laggard_blame::thresholds::{EXPOSED_PART, GLUE, GLUE_PART, TASK_JITTER, TASK_JITTER_PART};
use laggard_blame::{Spent, lower_median};
use laggard_record::ContextId;
use rustc_hash::FxHashMap;

use super::judge::Ended;

/// The windows for which a sort's usual execution is remembered, and the sorts.
const HISTORY: usize = 8;
const MAX_SORTS: usize = 2048;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// A thread's own code, which is judged with its team.
    Own,
    /// Of a task that creates tasks.
    Creator,
    /// One of several of its task.
    Part,
    Whole,
}

/// A site, and the wait that an execution follows.
type Sort = (ContextId, ContextId);

/// The usual execution of each sort, in earlier windows.
#[derive(Default)]
pub(super) struct History(FxHashMap<Sort, VecDeque<Spent>>);

impl History {
    fn usual(&self, sort: Sort) -> Option<Spent> {
        let mut samples: Vec<Spent> = self.0.get(&sort)?.iter().copied().collect();
        samples.sort_unstable_by_key(|sample| sample.work_ns);
        samples.get(lower_median(samples.len())).copied()
    }

    fn add(&mut self, sort: Sort, usual: Spent) {
        if self.0.len() < MAX_SORTS || self.0.contains_key(&sort) {
            let samples = self.0.entry(sort).or_default();
            samples.truncate(HISTORY - 1);
            samples.push_front(usual);
        }
    }
}

/// How an execution compares.
#[derive(Clone, Copy, Default)]
pub(super) struct Standing {
    pub is_compared: bool,
    pub lateness_ns: u64,
    /// The peer against which it is latest.
    pub usual: Spent,
    /// Whether its step holds another of its sort.
    has_twin: bool,
}

impl Standing {
    pub fn late(lateness_ns: u64, usual: Spent) -> Self {
        Self { is_compared: true, lateness_ns, usual, has_twin: false }
    }

    fn compare(&mut self, work_ns: u64, usual: Spent) {
        let excess_ns = work_ns.saturating_sub(usual.work_ns);
        let jitter_ns = TASK_JITTER.ns().max(TASK_JITTER_PART.of(usual.work_ns));
        if excess_ns >= jitter_ns.max(self.lateness_ns) {
            (self.lateness_ns, self.usual) = (excess_ns, usual);
        }
    }
}

/// An execution that has peers and is one.
#[derive(Clone, Copy)]
struct Peer {
    sort: Sort,
    step: u64,
    work_ns: u64,
    at: usize,
}

/// The lower median. It reorders them.
fn median(peers: &mut [Peer], window: &[Ended]) -> Spent {
    let middle =
        peers.select_nth_unstable_by_key(lower_median(peers.len()), |it| (it.work_ns, it.at));
    window[middle.1.at].sample()
}

fn without_glue(window: &[Ended]) -> Vec<Peer> {
    let tasks = || window.iter().enumerate().filter(|(_, ended)| ended.role != Role::Own);
    let mut by_site: FxHashMap<ContextId, (u64, u64)> = FxHashMap::default();
    let mut all = (0, 0);
    for (_, Ended { row, effort, .. }) in tasks() {
        for (sum_ns, count) in [by_site.entry(row.context).or_default(), &mut all] {
            (*sum_ns, *count) = (effort.work_ns.saturating_add(*sum_ns), *count + 1);
        }
    }
    let is_glue = |Ended { row, role, effort, .. }: &Ended| {
        let (sum_ns, count) = match role {
            Role::Creator => all,
            Role::Part => by_site[&row.context],
            _ => return false,
        };
        effort.work_ns < GLUE.ns().min(GLUE_PART.of(sum_ns / count))
    };
    let peer = |(at, it): (usize, &Ended)| Peer {
        sort: (it.row.context, it.follows),
        step: it.step,
        work_ns: it.effort.work_ns,
        at,
    };
    tasks().filter(|(_, ended)| !is_glue(ended)).map(peer).collect()
}

/// The standing of each execution. `usual` is that of the graph's last window, and becomes this one's.
pub(super) fn compare(
    window: &[Ended],
    history: &mut History,
    usual: &mut Option<Spent>,
) -> Vec<Standing> {
    let mut standings = vec![Standing::default(); window.len()];
    let mut peers = without_glue(window);
    if peers.is_empty() {
        return standings;
    }

    // Against its own sort: those of its step, or else of the window, or else of earlier ones.
    peers.sort_unstable_by_key(|peer| (peer.sort, peer.step));
    for alike in peers.chunk_by_mut(|a, b| a.sort == b.sort) {
        let (sort, middle) = (alike[0].sort, median(&mut alike.to_vec(), window));
        let wider = if alike.len() > 1 { middle } else { history.usual(sort).unwrap_or(middle) };
        history.add(sort, middle);
        for twins in alike.chunk_by_mut(|a, b| a.step == b.step) {
            let has_twin = twins.len() > 1;
            let usual = if has_twin { median(twins, window) } else { wider };
            for peer in twins {
                standings[peer.at] =
                    Standing { is_compared: true, has_twin, usual, lateness_ns: 0 };
                standings[peer.at].compare(peer.work_ns, usual);
            }
        }
    }

    // Against whatever may run beside it; or, alone at its step, against the whole graph.
    let middle = median(&mut peers, window);
    // A graph's only task has no peer but the threads' own code, for as long as they had any.
    let effort = &window[peers[0].at].effort;
    let beside =
        Spent { work_ns: effort.work_ns.saturating_sub(effort.exposed_ns), ..Spent::default() };
    let wider = if peers.len() > 1 { middle } else { usual.unwrap_or(beside) };
    *usual = Some(middle);
    peers.sort_unstable_by_key(|peer| peer.step);
    for beside in peers.chunk_by_mut(|a, b| a.step == b.step) {
        let usual = if beside.len() > 1 { median(beside, window) } else { wider };
        for peer in beside {
            // Many long tasks among short ones are only another kind, unless threads wait for them.
            let (standing, exposed_ns) =
                (&mut standings[peer.at], window[peer.at].effort.exposed_ns);
            let excess_ns = peer.work_ns.saturating_sub(usual.work_ns);
            if !standing.has_twin || exposed_ns >= EXPOSED_PART.of(excess_ns) {
                standing.compare(peer.work_ns, usual);
            }
        }
    }
    standings
}
