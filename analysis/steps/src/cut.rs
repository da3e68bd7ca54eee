//! Cuts: a prefix of each rank's queue.
//!
//! A cut is *closed* when it holds every end of its messages and collectives. No later event can
//! then join or precede it, so its phases and steps are final.

use crate::links::{LinkId, Links};
use crate::queue::Queue;
use crate::rank::Rank;
use crate::{EventKind, Row};

/// For each rank, the end of the largest closed cut that stays within each queue's `limit`.
pub(crate) fn largest_closed(ranks: &[Rank], links: &Links, limit: fn(&Queue) -> u64) -> Vec<u64> {
    let mut ends: Vec<u64> = ranks.iter().map(|rank| rank.queue.end()).collect();
    let mut excluded: Vec<(u32, u64)> = Vec::new();
    for (rank, Rank { queue, .. }) in (0..).zip(ranks) {
        let is_open = |number| {
            queue.get(number).is_some_and(|event| {
                event.unnumbered > 0 || event.links.iter().any(|&id| links.get(id).is_open)
            })
        };
        excluded.push((
            rank,
            (queue.first..limit(queue)).find(|&number| is_open(number)).unwrap_or(limit(queue)),
        ));
    }
    // Leaving an event out leaves out its group, all that follows it, and their partners.
    let mut soonest: Vec<u64> = excluded.iter().map(|&(_, number)| number).collect();
    let mut followed = rustc_hash::FxHashSet::<LinkId>::default();
    while let Some((rank, number)) = excluded.pop() {
        let queue = &ranks[rank as usize].queue;
        if number >= ends[rank as usize] {
            continue;
        }
        let start = queue.boundary(number);
        let end = std::mem::replace(&mut ends[rank as usize], start);
        for &id in queue.range(start..end).flat_map(|event| &event.links) {
            let partners = &links.get(id).ends;
            if partners.len() > 2 && !followed.insert(id) {
                continue;
            }
            for &(rank, number) in partners {
                let at = rank as usize;
                if (ranks[at].queue.first..ends[at].min(soonest[at])).contains(&number) {
                    soonest[at] = number;
                    excluded.push((rank, number));
                }
            }
        }
    }
    ends
}

/// For each rank, the end of a cut that holds the earlier half of all queued events.
pub(crate) fn earlier_half(ranks: &[Rank]) -> Vec<u64> {
    let exits = |rank: &Rank| -> Vec<i64> {
        let exits = (rank.queue.first..rank.queue.end())
            .filter_map(|number| Some(rank.queue.get(number)?.row.exit));
        // The latest so far, so that a clock that steps back cannot keep the cut small.
        exits
            .scan(i64::MIN, |latest, exit| {
                *latest = exit.max(*latest);
                Some(*latest)
            })
            .collect()
    };
    let mut all: Vec<i64> = ranks.iter().flat_map(exits).collect();
    let middle = all.len() / 2;
    let median = *all.select_nth_unstable(middle).1;
    ranks
        .iter()
        .map(|rank| {
            rank.queue.first + exits(rank).iter().take_while(|&&exit| exit <= median).count() as u64
        })
        .collect()
}

/// The events of a cut, by rank and then in order, and how they are tied.
#[derive(Default)]
pub(crate) struct Cut {
    pub rows: Vec<Row>,
    pub joins_previous: Vec<bool>,
    /// Each message's send and receive.
    pub messages: Vec<(u32, u32)>,
    /// Each collective member, and the next, in a cycle.
    pub members: Vec<(u32, u32)>,
}

impl Cut {
    /// Takes events off the queues. Links to events outside the cut are ignored.
    pub fn take(ranks: &mut [Rank], links: &mut Links, ends: &[u64]) -> Self {
        let mut count = 0;
        let ranges: Vec<(u64, u64, u64)> = (ranks.iter().zip(ends))
            .map(|(rank, &end)| {
                let base = count;
                count += end - rank.queue.first;
                (rank.queue.first, end, base)
            })
            .collect();
        let index = |&(rank, number): &(u32, u64)| {
            let (first, end, base) = ranges[rank as usize];
            (first..end).contains(&number).then(|| (base + number - first) as u32)
        };
        let mut cut = Self { rows: Vec::with_capacity(count as usize), ..Self::default() };
        let mut seen = rustc_hash::FxHashSet::<LinkId>::default();
        for (rank, &(first, end, _)) in ranks.iter_mut().zip(&ranges) {
            for number in first..end {
                let Some(event) = rank.queue.pop() else { break };
                for &id in &event.links {
                    let inside = links.get(id).ends.iter().filter_map(index);
                    match (event.row.kind, &links.get(id).ends[..]) {
                        (EventKind::Receive, [send, _]) => {
                            cut.messages.extend(index(send).zip(Some(cut.rows.len() as u32)))
                        }
                        (EventKind::Collective, _) if seen.insert(id) => {
                            cut.members.extend(inside.clone().zip(inside.cycle().skip(1)))
                        }
                        _ => {}
                    }
                    links.release(id);
                }
                cut.rows.push(event.row);
                cut.joins_previous.push(event.joins_previous && number > first);
            }
        }
        cut
    }

    /// The event before this one on its rank, if that is in the cut.
    pub fn previous(&self, event: usize) -> Option<usize> {
        event.checked_sub(1).filter(|&before| self.rows[before].rank == self.rows[event].rank)
    }
}

/// Edges, grouped by where they start.
pub(crate) struct Adjacency {
    starts: Vec<u32>,
    targets: Vec<u32>,
}

impl Adjacency {
    pub fn new(nodes: usize, edges: impl Iterator<Item = (u32, u32)> + Clone) -> Self {
        let mut starts = vec![0; nodes + 2];
        edges.clone().for_each(|(from, _)| starts[from as usize + 2] += 1);
        (2..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let mut targets = vec![0; starts[nodes + 1] as usize];
        edges.for_each(|(from, to)| {
            targets[starts[from as usize + 1] as usize] = to;
            starts[from as usize + 1] += 1;
        });
        Self { starts, targets }
    }

    pub fn of(&self, node: usize) -> &[u32] {
        &self.targets[self.starts[node] as usize..self.starts[node + 1] as usize]
    }
}
